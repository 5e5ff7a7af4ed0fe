"""The part of `bench/gpu` that needs PyTorch: `python gpu_steps.py FOLDER DEVICE SHAPE WORKLOAD...`."""

import sys
from pathlib import Path

import random_qwen
import torch
from check_step import FULL, LORA, check_step
from step import print_table, time_peer, time_samesight


def main(folder: str, device: str, shape: str, *workloads: str) -> None:
    models = {name: Path(folder, name) for name in ("small", shape)}
    for name, path in models.items():
        random_qwen.write(path, name)

    checks = [("small", tuning, dtype) for tuning in (LORA, FULL) for dtype in ("f32", "bf16")]
    if shape != "small":
        checks.append((shape, LORA, "bf16"))
    agreements = [check_step(models[name], tuning, dtype, device) for name, tuning, dtype in checks]
    if not all(agreements):
        sys.exit("a step's gradient differs from PyTorch's")
    # The timed processes get the whole GPU.
    torch.cuda.empty_cache()

    model = str(models[shape])
    for name in workloads:
        before = time_samesight(name, model, device)
        peer = time_peer("trl", name, model)
        print_table(name, [before, time_samesight(name, model, device)], {"trl": peer})


if __name__ == "__main__":
    main(*sys.argv[1:])

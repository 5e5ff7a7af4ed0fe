"""The gradient of one `samesight train` step against PyTorch's on the same rollouts.

`python check_step.py DEVICE SMALL [LARGE...]` takes folders that `random_qwen.py` wrote. The first gets
LoRA and full tuning in both dtypes, and the others LoRA in bf16.

PyTorch runs every rollout on its own in f32. In bf16, samesight may be twice as far from that as PyTorch's
own bf16 gradient is.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from random_qwen import CONTROLS, VISION_TOKENS
from safetensors.torch import load_file
from step import BINARY
from transformers import AutoModelForImageTextToText, AutoProcessor
from workload import DECODER_PROJECTIONS, GROUP, Workload, train_options, write_records

LORA, FULL = "LoRA", "full"
WORKLOAD = Workload(batch=2, tokens=6, picture=(308, 196), steps=1)
F32_TOLERANCE = 1e-3
# AdamW's first moment, after one update, is this share of the gradient.
FIRST_MOMENT = 0.1
# A reward command that keeps what it is shown.
RECORDER = """
import json, sys
for line in sys.stdin:
    with open(sys.argv[1], "a") as kept:
        kept.write(line)
    print(json.dumps([reply["reward"] for reply in json.loads(line)["replies"]]), flush=True)
"""
Gradient = dict[str, torch.Tensor]


def with_random_adapter(model: Any, folder: Path) -> Path:
    """A new adapter's B is 0, which would leave A without a gradient."""
    adapted = get_peft_model(model, LoraConfig(r=16, lora_alpha=32, target_modules=DECODER_PROJECTIONS))
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.01)
    adapted.save_pretrained(folder / "adapter")
    return folder / "adapter"


def samesight_step(model: Path, flags: list[str], folder: Path) -> tuple[list[Any], Gradient]:
    """Each record with its rewarded replies, and the gradient."""
    heard, run = folder / "heard.jsonl", folder / "run"
    flags += ["--method=random", "--divide-by=none", "--max-grad-norm=1e9", *train_options(WORKLOAD)]
    flags += [f"--reward-command={shlex.join([sys.executable, '-c', RECORDER, str(heard)])}"]
    data = write_records(WORKLOAD, folder)
    subprocess.run(
        [BINARY, "train", data, "--model", model, "--out", run, *flags], stdout=sys.stderr, check=True
    )
    moments = [load_file(file) for file in run.glob("checkpoints/step-1/mean-*.safetensors")]
    gradient = {name: moment / FIRST_MOMENT for part in moments for name, moment in part.items()}
    return [json.loads(line) for line in heard.read_text().splitlines()], gradient


def log_probs(model: Any, inputs: Any, tokens: list[int]) -> torch.Tensor:
    fed = tokens[:-1]
    tails = {"input_ids": fed, "attention_mask": [1] * len(fed), "mm_token_type_ids": [0] * len(fed)}
    longer = {
        name: torch.cat([inputs[name], inputs[name].new_tensor([tail])], 1) for name, tail in tails.items()
    }
    logits = model(**{**inputs, **longer}, logits_to_keep=len(tokens)).logits[0].float()
    # The frames of images are never drawn, and nor are the stops before a reply has its length.
    banned = torch.zeros_like(logits[0])
    banned[[CONTROLS.index(token) for token in [*VISION_TOKENS.values(), "<|im_end|>"]]] = -torch.inf
    return (logits + banned).log_softmax(-1)[range(len(tokens)), tokens]


def pytorch_step(model: Any, processor: Any, heard: list[Any]) -> Gradient:
    model.zero_grad()
    count = sum(len(line["replies"]) for line in heard)
    for line in heard:
        image = Image.open(line["record"]["image"])
        for index, question in enumerate(line["record"]["questions"]):
            content = [{"type": "image"}, {"type": "text", "text": question["question"]}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = processor(text=text, images=[image], return_tensors="pt").to(model.device)
            group = line["replies"][index * GROUP : (index + 1) * GROUP]
            mean = statistics.mean(reply["reward"] for reply in group)
            for reply in group:
                advantage = reply["reward"] - mean
                (-advantage * log_probs(model, inputs, reply["token_ids"]).mean() / count).backward()
    trained = ((name, weight.grad) for name, weight in model.named_parameters() if weight.requires_grad)
    return {name.replace(".default", ""): gradient.float().cpu() for name, gradient in trained}


def relative_error(gradient: Gradient, exact: Gradient) -> float:
    ours, theirs = (torch.cat([named[name].flatten() for name in exact]) for named in (gradient, exact))
    return float((ours - theirs).double().norm() / theirs.double().norm())


def check_step(path: Path, tuning: str, dtype: str, device: str) -> bool:
    # cuDNN would otherwise round the patches' convolution to TF32.
    torch.backends.cudnn.allow_tf32 = False
    processor = AutoProcessor.from_pretrained(path)
    model = AutoModelForImageTextToText.from_pretrained(path, dtype=torch.float32, device_map=device)
    with tempfile.TemporaryDirectory() as name:
        folder, flags = Path(name), [f"--device={device}", f"--dtype={dtype}"]
        if tuning == FULL:
            heard, gradient = samesight_step(path, [*flags, "--full", "--unfreeze=projector,tower"], folder)
        else:
            heard, gradient = samesight_step(with_random_adapter(model, folder), flags, folder)
        exact, allowed = pytorch_step(model, processor, heard), F32_TOLERANCE
        if dtype == "bf16":
            # Not `model.to`, which would round the rotary frequencies too.
            for weight in model.parameters():
                weight.grad, weight.data = None, weight.data.bfloat16()
            allowed = 2 * relative_error(pytorch_step(model, processor, heard), exact)
    error = relative_error(gradient, exact)
    print(f"{path.name} model, {tuning}, {dtype}: the gradient's error is {error:.1e}, allowed {allowed:.1e}")
    return error <= allowed


def main(device: str, small: str, *large: str) -> None:
    checks = [(small, tuning, dtype) for tuning in (LORA, FULL) for dtype in ("f32", "bf16")]
    checks += [(model, LORA, "bf16") for model in large]
    agreements = [check_step(Path(model), tuning, dtype, device) for model, tuning, dtype in checks]
    if not all(agreements):
        sys.exit("a step's gradient differs from PyTorch's")


if __name__ == "__main__":
    main(*sys.argv[1:])

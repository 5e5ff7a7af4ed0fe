"""Time a GRPO step of samesight beside its peers: `python bench/step.py short [trl] [tree]`.

samesight runs before and after each peer, on new images every time, and its slowest run counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from workload import MODEL, WORKLOADS, mean_after_first, train_options, write_records

HERE = Path(__file__).parent
BINARY = os.environ.get("SAMESIGHT_BIN", str(HERE.parent / "target/release/samesight"))
Figures = dict[str, float]


def time_peer(peer: str, *arguments: str) -> Figures:
    printed = subprocess.check_output([sys.executable, HERE / f"{peer}_step.py", *arguments], text=True)
    return dict(json.loads(printed.splitlines()[-1]))


def time_samesight(name: str, model: str, device: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        data, run = write_records(WORKLOADS[name], Path(folder)), Path(folder, "run")
        options = ["--method=random", "--lora-rank=16", f"--device={device}", *train_options(WORKLOADS[name])]
        process = subprocess.Popen(
            [BINARY, "train", data, "--model", model, "--out", run, *options], stdout=sys.stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit("samesight failed")
        steps = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    return {**mean_after_first(steps), "peak_gb": usage.ru_maxrss / 1e6}


def print_table(name: str, runs: list[Figures], peers: dict[str, Figures]) -> None:
    ours = {figure: max(run[figure] for run in runs) for figure in runs[0]}
    print(f"{name:<10} {'s/step':>8} {'ratio':>6} {'rollouts':>9} {'host GB':>8}")
    for side, figures in {"samesight": ours, **peers}.items():
        seconds, rollouts = figures["seconds"], figures.get("sample_seconds", float("nan"))
        ratio = seconds / ours["seconds"]
        print(f"{side:<10} {seconds:8.2f} {ratio:6.1f} {rollouts:9.2f} {figures['peak_gb']:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("peers", nargs="*", default=["trl", "tree"])
    parser.add_argument("--model", default=MODEL, help="only TRL can take another")
    parser.add_argument("--device", default="cpu", help="samesight's; TRL takes any GPU that it sees")
    given = parser.parse_args()
    ours = partial(time_samesight, given.workload, given.model, given.device)
    runs, results = [ours()], {}
    for peer in given.peers:
        results[peer] = time_peer(peer, given.workload, *([given.model] if given.model != MODEL else []))
        runs.append(ours())
    print_table(given.workload, runs, results)


if __name__ == "__main__":
    main()

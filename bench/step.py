"""Time a GRPO step of samesight beside its peers: `python bench/step.py short [trl] [tree]`.

samesight runs before and after each peer, on new images every time, and its slowest run counts.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
BINARY = os.environ.get("SAMESIGHT_BIN", str(HERE.parent / "target/release/samesight"))


def python(script: str, *arguments: str) -> str:
    """The last line that one of this folder's scripts prints."""
    return subprocess.check_output([sys.executable, HERE / script, *arguments], text=True).splitlines()[-1]


def time_samesight(workload: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            [BINARY, *shlex.split(python("workload.py", workload, folder))], stdout=sys.stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit("samesight failed")
        lines = Path(folder, "run/log.jsonl").read_text().splitlines()
    seconds = statistics.mean(json.loads(line)["seconds"] for line in lines[1:])
    return {"seconds": seconds, "peak_gb": usage.ru_maxrss / 1e6}


def main(workload: str, *peers: str) -> None:
    runs, results = [time_samesight(workload)], {}
    for peer in peers or ("trl", "tree"):
        results[peer] = json.loads(python(f"{peer}_step.py", workload))
        runs.append(time_samesight(workload))
    ours = {figure: max(run[figure] for run in runs) for figure in runs[0]}
    print(f"{workload:<10} {'s/step':>8} {'peak GB':>8} {'ratio':>6}")
    for name, result in {"samesight": ours, **results}.items():
        ratio = result["seconds"] / ours["seconds"]
        print(f"{name:<10} {result['seconds']:8.2f} {result['peak_gb']:8.2f} {ratio:6.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Time a GRPO step on several MPI ranks beside one: `python bench/ranks.py [RANKS] [WORKLOAD] [FLAG...]`.

Every rank is bound to one core, and both sides take the same batch. SAMESIGHT_MPI_BIN is a binary built
with `--features mpi`. Further flags, such as `--full`, go to `samesight train`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from workload import MODEL, WORKLOADS, Workload, mean_after_first, train_options, write_records

BINARY = os.environ.get("SAMESIGHT_MPI_BIN", str(Path(__file__).parents[1] / "target/release/samesight"))
REPEATS = 3


def seconds_per_step(ranks: int, workload: Workload, flags: tuple[str, ...]) -> float:
    launcher = ["mpirun", "--allow-run-as-root", "--map-by", "core", "--bind-to", "core", "-n", str(ranks)]
    with tempfile.TemporaryDirectory() as folder:
        data, run = write_records(workload, Path(folder)), Path(folder, "run")
        train = [BINARY, "train", str(data), f"--model={MODEL}", f"--out={run}", "--method=random"]
        subprocess.run(
            [*launcher, *train, "--device=cpu", *train_options(workload), *flags],
            env={**os.environ, "RAYON_NUM_THREADS": "1"},
            stdout=sys.stderr,
            check=True,
        )
        steps = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    return mean_after_first(steps)["seconds"]


def main(count: str = "2", name: str = "short", *flags: str) -> None:
    # Each rank gets the workload's own batch, so one rank takes a batch that is `count` times as large.
    ranks = int(count)
    workload = replace(WORKLOADS[name], batch=WORKLOADS[name].batch * ranks)
    times: dict[int, list[float]] = {1: [], ranks: []}
    for _ in range(REPEATS):
        for side, measured in times.items():
            measured.append(seconds_per_step(side, workload, flags))
    print(f"{name}, {workload.batch} images a step\nranks  s/step  speed-up  runs")
    for side, measured in times.items():
        median = statistics.median(measured)
        runs = " ".join(f"{seconds:.2f}" for seconds in measured)
        print(f"{side:5} {median:7.2f} {statistics.median(times[1]) / median:9.2f}  {runs}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Several MPI ranks against one process, on the tiny model. SAMESIGHT_MPI_BIN is built with `--features mpi`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

BINARY = os.environ.get("SAMESIGHT_MPI_BIN")
pytestmark = pytest.mark.skipif(not BINARY, reason="SAMESIGHT_MPI_BIN does not name a build with MPI")

TINY = Path(__file__).parents[1] / "crates/model/tests/fixtures/llama/model"
MODEL = [f"--model={TINY}", "--dtype=f32", "--device=cpu", "--image-size=32"]
# A random model finds all tokens about as likely, so that rounding alone would now and then tip a draw.
# Top-k leaves it as few choices as a real model has.
TRAIN = ["train", *MODEL, "--method=random", "--group=4", "--max-new-tokens=5", "--lr=1e-3", "--top-k=8"]
TUNINGS = {"lora": ["--lora-rank=4"], "full": ["--full", "--unfreeze=projector,tower"]}
# The records of a batch, by their number of images, and the ranks that share it.
SHARES = {"uneven": ([1, 2, 0, 1, 1], 2), "image-less": ([1, 0], 2), "idle": ([2, 1], 3)}
TOLERANCE = 1e-4
# Keeps what it is shown, and leaves the rewards as they are.
RECORDER = """
import json, os, sys
for line in sys.stdin:
    with open(f"{sys.argv[1]}/{os.getpid()}.jsonl", "a") as kept:
        kept.write(line)
    print(json.dumps([reply["reward"] for reply in json.loads(line)["replies"]]), flush=True)
"""


def command(ranks, *arguments):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks]
    return [str(word) for word in [*(launcher if ranks > 1 else []), Path(BINARY).resolve(), *arguments]]


def run(ranks, *arguments, check=True):
    done = subprocess.run(
        command(ranks, *arguments), capture_output=True, text=True, timeout=120, check=False
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def write_records(folder, image_counts, with_text=False):
    rng = np.random.default_rng(0)
    with open(folder / "data.jsonl", "w") as out:
        for row, count in enumerate(image_counts):
            images = [f"{row}-{index}.png" for index in range(count)]
            for name in images:
                Image.fromarray(rng.integers(0, 256, (32, 24, 3), dtype=np.uint8)).save(folder / name)
            views = {"image": images} if images else {}
            if with_text or not images:
                views["text"] = f"Table {row}"
            questions = [
                {"question": f"What is in part {part}?", "answer": "a"} for part in range(1 + row % 2)
            ]
            print(json.dumps({**views, "questions": questions, "relation": "independent"}), file=out)
    return folder / "data.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def tensors(folder, pattern="*.safetensors"):
    found = {name: array for file in folder.glob(pattern) for name, array in load_file(file).items()}
    assert found, f"{folder} has no {pattern}"
    return found


def weights(out):
    """Without the tower's key biases: their gradient is 0, and AdamW makes steps of its rounding errors."""
    named = tensors(out / "adapter" if (out / "adapter").exists() else out / "model")
    return {name: array for name, array in named.items() if not name.endswith("k_proj.bias")}


def gradients(out):
    """After one update, AdamW's first moment is a tenth of the gradient."""
    return tensors(out / "checkpoints/step-1", "mean-*.safetensors")


def relative_error(ours, reference, origin=None):
    """The length of the difference, over that of `reference - origin`."""
    assert ours.keys() == reference.keys()

    def flat(named):
        return np.concatenate([named[name].ravel() for name in sorted(reference)]).astype(np.float64)

    length = np.linalg.norm(flat(reference) - (flat(origin) if origin else 0))
    assert length > 0
    return np.linalg.norm(flat(ours) - flat(reference)) / length


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("share", SHARES)
def test_ranks_train_as_one_process_does(tmp_path, share, tuning):
    image_counts, ranks = SHARES[share]
    data = write_records(tmp_path, image_counts)
    (tmp_path / "recorder.py").write_text(RECORDER)

    def train(ranks):
        out, heard = tmp_path / f"run-{ranks}", tmp_path / f"heard-{ranks}"
        heard.mkdir()
        options = [*TRAIN, data, *TUNINGS[tuning], f"--batch={len(image_counts)}", "--validation=none"]
        options += [
            f"--reward-command={sys.executable} {tmp_path}/recorder.py {heard}",
            "--resume",
            "--out",
            out,
        ]
        run(ranks, *options, "--steps=1")
        first = gradients(out), weights(out)
        run(ranks, *options, "--steps=3")
        rollouts = sorted(line for file in heard.iterdir() for line in file.read_text().splitlines())
        return rollouts, *first, weights(out)

    (rollouts, gradient, first, last), together = train(1), train(ranks)
    assert len(rollouts) == 3 * len(image_counts)
    assert together[0] == rollouts
    errors = relative_error(together[1], gradient), relative_error(together[3], last, origin=first)
    print(f"{share}, {tuning}: gradients {errors[0]:.1e}, weight changes {errors[1]:.1e}")
    assert max(errors) < TOLERANCE


@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_run_resumes_with_another_number_of_ranks(tmp_path, tuning):
    data = write_records(tmp_path, [1, 0, 2, 1, 1, 1, 1])
    options = [*TRAIN, data, *TUNINGS[tuning], "--batch=3", "--validate-every=1", "--resume", "--out"]
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    run(1, *options, whole, "--steps=4")
    run(2, *options, parts, "--steps=1")
    first = weights(parts)
    for steps, ranks in [(2, 3), (3, 1), (4, 2)]:
        printed = run(ranks, *options, parts, f"--steps={steps}")
    assert printed.stdout.count("Trained 4 steps") == 1 and printed.stderr.count("Resuming") == 1
    assert relative_error(weights(parts), weights(whole), origin=first) < TOLERANCE
    assert lines(parts / "after/predictions.jsonl") == lines(whole / "after/predictions.jsonl")


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        (["eval"], "out/predictions.jsonl"),
        (["data", "describe", "--replace"], "out"),
        (["data", "cycles", "--no-filter", f"--writer={TINY}"], "out"),
    ],
)
def test_replies_are_those_of_one_process(tmp_path, arguments, result):
    data = write_records(tmp_path, [1, 2, 1, 0, 1], with_text=True)
    for ranks in [1, 2]:
        out = tmp_path / f"by-{ranks}" / "out"
        printed = run(ranks, *arguments, data, *MODEL, "--max-new-tokens=2", "--out", out)
        assert printed.stdout.count(str(out)) == 1
    assert lines(tmp_path / "by-2" / result) == lines(tmp_path / "by-1" / result) != []


def test_bad_input_is_reported_once(tmp_path):
    data = write_records(tmp_path, [1, 1])
    (tmp_path / "1-0.png").unlink()
    for arguments, mention in [
        ([*TRAIN, data, "--out", tmp_path / "run"], "row 2"),
        (["data", "check", data], "runs in one process"),
    ]:
        failed = run(2, *arguments, check=False)
        assert failed.returncode == 1 and failed.stderr.count(mention) == 1, failed.stderr


@pytest.mark.parametrize(
    ("target", "sent"),
    [("mpirun", signal.SIGUSR1), (1, signal.SIGTERM), (1, signal.SIGKILL), (0, signal.SIGKILL)],
)
def test_a_signal_or_a_dead_rank_ends_the_job_with_a_whole_checkpoint(tmp_path, target, sent):
    data, out = write_records(tmp_path, [1, 1, 0]), tmp_path / "run"
    every = 1 if sent == signal.SIGKILL else 10**6
    options = [
        *TRAIN,
        data,
        "--batch=3",
        "--validation=none",
        f"--save-every={every}",
        "--resume",
        "--out",
        out,
    ]
    with subprocess.Popen(command(2, *options, f"--steps={10**6}"), stderr=subprocess.DEVNULL) as job:
        try:
            log = out / "log.jsonl"
            while job.poll() is None and not (log.exists() and log.read_text().count("\n") > 2):
                time.sleep(0.01)
            os.kill(job.pid if target == "mpirun" else process_of_rank(job.pid, target), sent)
            assert job.wait(timeout=30) == 128 + sent
        finally:
            job.terminate()
    saved = max(int(path.name.removeprefix("step-")) for path in out.glob("checkpoints/step-*"))
    assert log.read_text().count("\n") - saved <= (sent == signal.SIGKILL)
    assert f"after step {saved}" in run(1, *options, f"--steps={saved + 1}").stderr


def process_of_rank(launcher, rank):
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    mark = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    return next(
        int(pid) for pid in children if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    )

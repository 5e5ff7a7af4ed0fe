"""The Python reward example, and the event files as TensorBoard reads them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = Path(__file__).parents[1]


def log(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def assert_events_equal_the_log(run):
    events = EventAccumulator(str(run), purge_orphaned_data=False).Reload()
    lines = log(run)
    names = {name for line in lines for name in line} - {"step"}
    assert set(events.Tags()["scalars"]) == names
    for name in names:
        logged = [(line["step"], pytest.approx(line[name], rel=1e-6)) for line in lines if name in line]
        assert [(event.step, event.value) for event in events.Scalars(name)] == logged


def test_a_run_with_the_example_reward_is_stopped_killed_and_resumed(binary, samesight, tiny_model, tmp_path):
    samesight("data", "synth", "--kind", "bar", "--count", 6, "--seed", 1, "--out", tmp_path / "data")
    run, steps = tmp_path / "run", 140
    reward = shlex.join([sys.executable, str(ROOT / "examples/reward.py")])
    arguments = ["train", tmp_path / "data", "--model", tiny_model, "--reward-command", reward, "--out", run]
    arguments += f"--steps {steps} --batch 1 --group 2 --max-new-tokens 3 --views image".split()
    arguments += ["--validation", "none", "--save-every", "1000", "--validate-every", "1000", "--resume"]

    def stop_after(count, signal_):
        """Signals the process group, as a terminal does, and returns the messages."""
        job = subprocess.Popen(
            [binary, *arguments], start_new_session=True, stderr=subprocess.PIPE, text=True
        )
        file = run / "log.jsonl"
        while job.poll() is None and not (file.exists() and file.read_text().count("\n") >= count):
            time.sleep(0.002)
        os.killpg(job.pid, signal_)
        return job.communicate()[1]

    messages = stop_after(3, signal.SIGINT)
    assert "KeyboardInterrupt" not in messages and "--reward-command" not in messages
    saved = log(run)
    assert len(saved) < steps
    assert_events_equal_the_log(run)

    stop_after(len(saved) + 3, signal.SIGKILL)
    samesight(*arguments)
    assert log(run)[: len(saved)] == saved, "Ctrl-C saved the step that it met"
    assert [line["step"] for line in log(run)] == list(range(1, steps + 1))
    assert any(line["grad_norm"] > 0 for line in log(run))
    assert_events_equal_the_log(run)

"""Checks of the built binary against Python references and real data."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samesight():
    """Runs the binary and returns the finished process; it must succeed unless `check=False`."""
    binary = os.environ.get("SAMESIGHT_BIN", str(Path(__file__).parents[1] / "target/release/samesight"))

    def run(*args, check=True, **options):
        done = subprocess.run(
            [binary, *map(str, args)], capture_output=True, text=True, check=False, **options
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def assert_parity():
    """Runs the Rust parity test on a folder that `reference.py` wrote."""

    def run(folder):
        test = ["cargo", "test", "--workspace", "--test", "parity", "--", "--ignored", "--nocapture"]
        environment = {**os.environ, "SAMESIGHT_REFERENCE": str(folder)}
        subprocess.run(test, cwd=Path(__file__).parents[1], env=environment, check=True)

    return run


@pytest.fixture(scope="session")
def data():
    if "SAMESIGHT_DATA" not in os.environ:
        pytest.skip("SAMESIGHT_DATA does not name a folder of public data sets")
    return Path(os.environ["SAMESIGHT_DATA"]).resolve()

"""Checks of the built binary against Python references and real data."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def binary():
    return os.environ.get("SAMESIGHT_BIN", str(ROOT / "target/release/samesight"))


@pytest.fixture(scope="session")
def samesight(binary):
    """Runs the binary and returns the finished process; it must succeed unless `check=False`."""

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


@pytest.fixture(scope="session")
def tiny_model():
    return ROOT / "crates/model/tests/fixtures/llama/model"


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH, and CHROMIUM does not name it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)

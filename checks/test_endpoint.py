"""`eval --endpoint` against a real server: `transformers serve` with SmolVLM on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from PIL import Image

COLOURS = ["red", "blue"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """SmolVLM with one tile an image, where its own settings would make seventeen."""
    folder = tmp_path_factory.mktemp("model")
    source = snapshot_download(
        "HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    for file in Path(source).iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_text()) | {"size": {"longest_edge": 512}}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    return folder


@pytest.fixture(scope="module")
def endpoint(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    program = Path(sys.executable).with_name("transformers")
    server = subprocess.Popen(
        [program, "serve", model, "--host", host, "--port", str(port), "--device", "cpu"]
    )
    try:
        deadline = time.monotonic() + 300
        while not is_listening(host, port):
            assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
            time.sleep(0.2)
        yield f"http://{host}:{port}"
    finally:
        server.terminate()
        server.wait()


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@pytest.fixture
def colours(tmp_path):
    lines = []
    for colour in COLOURS:
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
        lines.append(
            json.dumps({"image": f"{colour}.png", "question": "What color is this?", "answer": colour})
        )
    (tmp_path / "data.jsonl").write_text("\n".join(lines))
    return tmp_path / "data.jsonl"


def test_the_served_model_sees_each_image(samesight, model, endpoint, colours, tmp_path):
    samesight("eval", colours, "--model", model, "--endpoint", endpoint, "--out", tmp_path / "out")
    replies = [json.loads(line) for line in (tmp_path / "out/predictions.jsonl").read_text().splitlines()]
    assert [reply["answer"] for reply in replies] == COLOURS
    assert all(reply["prompt_tokens"] > 64 and reply["reply_tokens"] > 0 for reply in replies)


def test_an_unknown_model_ends_the_run(samesight, endpoint, colours, tmp_path):
    done = samesight(
        "eval", colours, "--model", "other", "--endpoint", endpoint, "--out", tmp_path / "out", check=False
    )
    assert done.returncode != 0 and "no model `other`" in done.stderr, done.stderr

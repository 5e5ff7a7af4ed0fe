"""Peak memory of the binary, as the system counts it."""

import json
import shutil
import subprocess
import sys

import torch
from safetensors.torch import load_file, save_file

VOCABULARY, REPLIES, TOKENS = 152_064, 8, 4096
# A process's peak includes that of its parent when it was forked, so a small one has to start it.
PEAK_KB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def with_large_vocabulary(source, folder):
    """The tiny model with Qwen's number of tokens, each of which can be sampled."""
    shutil.copytree(source, folder)
    config = json.loads((folder / "config.json").read_text())
    size = config["text_config"]["vocab_size"]
    config["text_config"].update(vocab_size=VOCABULARY, max_position_embeddings=2 * TOKENS)
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    known = tokenizer["model"]["vocab"]
    known.update({f"w{index}": index for index in range(len(known), VOCABULARY)})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if "embed_tokens" in name or "lm_head" in name]:
        tensors[name] = tensors[name][torch.arange(VOCABULARY) % size]
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_the_logits_of_long_replies_stay_in_a_small_workspace(binary, tiny_model, tmp_path):
    model = with_large_vocabulary(tiny_model, tmp_path / "model")
    (tmp_path / "data.jsonl").write_text('{"text": "a", "question": "Why?"}\n')
    options = f"--method random --steps 1 --batch 1 --group {REPLIES} --validation none --device cpu"
    options += f" --min-new-tokens {TOKENS} --max-new-tokens {TOKENS} --out run"
    train = [binary, "train", "data.jsonl", "--model", model, *options.split()]
    peak_gb = int(subprocess.check_output([sys.executable, "-c", PEAK_KB, *train], cwd=tmp_path)) / 1e6
    line = json.loads((tmp_path / "run/log.jsonl").read_text())
    assert line["reply_tokens"] == TOKENS and line["grad_norm"] > 0
    print(f"peak {peak_gb:.2f} GB")
    # All of the logits would take 20 GB, and those of one reply 2.5 GB.
    assert peak_gb < 1.5

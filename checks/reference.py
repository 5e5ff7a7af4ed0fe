"""What `transformers` and PEFT compute, written down for the Rust parity test.

`python checks/reference.py tiny crates/model/tests/fixtures` rewrites the committed fixtures:
random-weight models and their references. `python checks/reference.py MODEL DIR IMAGE...` writes the
reference for a real model. Every sequence is run on its own, with nothing shared.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tiny_models
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import save_file
from transformers import AutoModelForImageTextToText, AutoProcessor

DECODER_MODULES = r".*(text|language)_model.*\.(q|k|v|o|gate|up|down)_proj"
TEMPERATURE = 0.7
QUESTIONS = ["Is the first bar taller than the second?", "How many bars are there?\nAnswer with a number."]
# Each with its weight in the loss. Some start alike and two are equal, so that the tree merges them.
REPLIES = [
    (" Yes.", 0.5),
    (" Yes, it is.", -1.0),
    (" No.", 0.8),
    (" Yes.", 0.25),
    (" There are 12 bars", -0.3),
]
TEXTS = [*QUESTIONS, *(reply for reply, _ in REPLIES)]
# Each with the modules that its adapter changes. `qwen3` is an Idefics3 with what `llama` lacks: biases,
# per-head norms, a tied head, shards, and an adapter on only some projections and on the tower.
TINY_MODELS: dict[str, tuple[Callable[[Path, list[str]], None], str]] = {
    "llama": (partial(tiny_models.write_idefics3, model_type="llama"), DECODER_MODULES),
    "qwen3": (
        partial(
            tiny_models.write_idefics3,
            model_type="qwen3",
            head_dim=16,
            attention_bias=True,
            tie_word_embeddings=True,
        ),
        r".*\.(q|v|up)_proj",
    ),
    # As is usual for this model, the adapter's targets also match the tower's MLPs.
    "qwen2_5_vl": (tiny_models.write_qwen2_5_vl, r".*\.(q|k|v|o|gate|up|down)_proj"),
    "qwen3_vl": (tiny_models.write_qwen3_vl, DECODER_MODULES),
}


def model_inputs(processor: Any, images: list[Image.Image], text: str) -> Any:
    content = [{"type": "image"} for _ in images] + [{"type": "text", "text": text}]
    prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    return processor(text=prompt, images=images or None, return_tensors="pt")


def continued(inputs: Any, tokens: list[int]) -> dict[str, Any]:
    """`inputs` with more text tokens at their end."""
    tails = {"input_ids": tokens, "attention_mask": [1] * len(tokens), "mm_token_type_ids": [0] * len(tokens)}
    return {
        name: torch.cat([value, torch.tensor([tails[name]])], 1) if name in tails else value
        for name, value in inputs.items()
    }


def unsayable(tokenizer: Any, vocabulary: int) -> list[int]:
    """The ids that samesight never samples: the frames of images, and the head's unused rows."""
    framing = tiny_models.IDEFICS3_FRAMING + tiny_models.QWEN_FRAMING
    frames = [index for token, index in tokenizer.get_added_vocab().items() if token in framing]
    return [*frames, *range(len(tokenizer), vocabulary)]


def run_cases(
    model: Any, processor: Any, cases: list[dict[str, Any]], out: Path, replies: int | None = None
) -> dict[str, torch.Tensor]:
    """Fills in each case, leaves the loss's gradient in `model`, and returns the last replies' logits."""
    tokenizer = processor.tokenizer
    banned = torch.zeros(model.config.text_config.vocab_size)
    banned[unsayable(tokenizer, len(banned))] = -torch.inf
    all_logits = {}
    for index, case in enumerate(cases):
        images = [Image.open(out / file).convert("RGB") for file in case["images"]]
        inputs = model_inputs(processor, images, case["text"])
        case.update(ids=inputs.input_ids[0].tolist(), replies=[])
        if "image_grid_thw" in inputs:
            case["positions"] = model.model.get_rope_index(**inputs)[0][:, 0].T.tolist()
        for text, weight in REPLIES[:replies]:
            ids = tokenizer(text + tokenizer.eos_token, add_special_tokens=False).input_ids
            logits = model(**continued(inputs, ids[:-1]), logits_to_keep=len(ids)).logits[0]
            log_probs = ((logits + banned) / TEMPERATURE).log_softmax(-1)[range(len(ids)), ids]
            (-weight * log_probs.sum()).backward()
            case["replies"].append({"tokens": ids, "weight": weight, "log_probs": log_probs.tolist()})
        all_logits[f"logits.{index}"] = logits.detach().contiguous()
    return all_logits


def write_reference(
    name: str,
    out: Path,
    cases: list[dict[str, Any]],
    targets: str,
    image_size: int | None = None,
    replies: int | None = None,
) -> None:
    """The logits and gradients of `name` with a random adapter. Each case has `images` and a `text`."""
    options = {"size": {"longest_edge": image_size}} if image_size else {}
    processor = AutoProcessor.from_pretrained(name, **options)
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    # This puts the adapter's layers into `model` itself.
    adapted = get_peft_model(model, LoraConfig(r=3, lora_alpha=5, target_modules=targets))
    for parameter_name, parameter in model.named_parameters():
        if "lora_B" in parameter_name:
            torch.nn.init.normal_(parameter, std=0.02)
    adapted.save_pretrained(out / "adapter")
    (out / "adapter/README.md").unlink()

    tensors = run_cases(model, processor, cases, out, replies)
    for parameter_name, parameter in model.named_parameters():
        if "lora_" in parameter_name and parameter_name.split(".")[1] in ("text_model", "language_model"):
            tensors[parameter_name.replace(".default", "")] = parameter.grad
    save_file(tensors, out / "expected.safetensors")
    reference = {"temperature": TEMPERATURE, "image_size": image_size, "cases": cases}
    (out / "cases.json").write_text(json.dumps(reference, separators=(",", ":")))


def write_full_gradients(name: str, out: Path, cases: list[dict[str, Any]]) -> None:
    """The same loss's gradient for every weight of the model without an adapter."""
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    # Here the padding token also starts a prompt, and PyTorch would give its row no gradient.
    model.get_input_embeddings().padding_idx = None
    run_cases(model, AutoProcessor.from_pretrained(name), cases, out)
    save_file({name: weight.grad for name, weight in model.named_parameters()}, out / "full.safetensors")


def write_images(out: Path) -> list[dict[str, Any]]:
    """Returns the cases for a folder in `out`: each question about one image, two and none."""
    rng = np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    for name, size in {"square": (64, 64), "wide": (90, 31), "tall": (25, 41)}.items():
        coarse = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
        coarse.resize(size, Image.Resampling.NEAREST).save(out / f"{name}.png")
    image_sets = [["../square.png"], ["../wide.png", "../tall.png"], []]
    return [{"images": files, "text": question} for files in image_sets for question in QUESTIONS]


def write_tiny(out: Path) -> None:
    for name, (write_model, targets) in TINY_MODELS.items():
        cases, folder = write_images(out), out / name
        write_model(folder / "model", TEXTS)
        write_reference(str(folder / "model"), folder, cases, targets)
        if name != "qwen3":
            write_full_gradients(str(folder / "model"), folder, cases)
        # Cargo runs a crate's tests from the crate's folder.
        config_file = folder / "adapter/adapter_config.json"
        config = json.loads(config_file.read_text())
        config["base_model_name_or_path"] = f"tests/fixtures/{name}/model"
        config_file.write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    torch.manual_seed(0)
    model_name, out_folder, *image_files = sys.argv[1:]
    if model_name == "tiny":
        write_tiny(Path(out_folder))
    else:
        given = [{"images": [str(Path(file).resolve())], "text": QUESTIONS[0]} for file in image_files]
        write_reference(model_name, Path(out_folder), given, DECODER_MODULES)

"""What `transformers` and PEFT compute, written down for the Rust parity test.

`python checks/reference.py tiny crates/model/tests/fixtures` rewrites the committed fixtures: two
random-weight models and their references. `python checks/reference.py MODEL DIR IMAGE...` writes the
reference for a real model. Every sequence is run on its own, with nothing shared.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoModelForImageTextToText,
    AutoProcessor,
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    Idefics3ImageProcessor,
    Idefics3Processor,
    PreTrainedTokenizerFast,
)

DECODER_MODULES = r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"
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
FRAMING = ["<image>", "<fake_token_around_image>", "<global-img>"] + [
    f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)
]
TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role | capitalize }}:"
    "{% if turn.content[0].type == 'text' %} {% endif %}"
    "{% for part in turn.content %}{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def model_inputs(processor: Any, images: list[Image.Image], text: str) -> Any:
    content = [{"type": "image"} for _ in images] + [{"type": "text", "text": text}]
    prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    return processor(text=prompt, images=images or None, return_tensors="pt")


def write_tiny_model(folder: Path, **decoder: Any) -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=["<|im_start|>", "<end_of_utterance>", *FRAMING],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = [" yes no"] * 9 + ["\n\n", "User: Assistant:", *QUESTIONS, *(reply for reply, _ in REPLIES)]
    tokenizer.train_from_iterator(words, trainer)
    wrapped = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<end_of_utterance>", pad_token="<|im_start|>"
    )
    images = Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    Idefics3Processor(images, wrapped, image_seq_len=4, chat_template=TEMPLATE).save_pretrained(folder)

    shape = {"intermediate_size": 48, "num_hidden_layers": 2}
    tied = decoder.get("tie_word_embeddings", False)
    tokens = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1, "vocab_size": len(wrapped)}
    heads = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = Idefics3Config(
        text_config={**shape, **tokens, **heads, "max_position_embeddings": 1024, **decoder},
        vision_config={
            **shape,
            "hidden_size": 16,
            "num_attention_heads": 2,
            "image_size": 32,
            "patch_size": 8,
        },
        image_token_id=wrapped.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
        tie_word_embeddings=tied,
    )
    model = Idefics3ForConditionalGeneration(config)
    # Norms and biases too, which would otherwise start at values that hide a mistake.
    for name, weight in model.named_parameters():
        is_gain = "norm" in name and name.endswith("weight")
        torch.nn.init.normal_(weight, mean=float(is_gain), std=0.15)
    model.save_pretrained(folder, max_shard_size="100KB" if tied else "1GB")


def write_reference(
    name: str, out: Path, image_sets: list[list[str]], targets: str, **processor_options: Any
) -> None:
    processor = AutoProcessor.from_pretrained(name, **processor_options)
    base = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=3, lora_alpha=5, target_modules=targets))
    for parameter_name, parameter in model.named_parameters():
        if "lora_B" in parameter_name:
            torch.nn.init.normal_(parameter, std=0.02)
    model.save_pretrained(out / "adapter")
    (out / "adapter/README.md").unlink()

    banned = torch.zeros(base.config.text_config.vocab_size)
    banned[processor.tokenizer.convert_tokens_to_ids(FRAMING)] = -torch.inf
    cases: list[dict[str, Any]] = []
    tensors = {}
    for files in image_sets:
        images = [Image.open(out / file).convert("RGB") for file in files]
        for question in QUESTIONS:
            inputs = model_inputs(processor, images, question)
            prompt = inputs.input_ids[0]
            with torch.no_grad():
                embedded = base.get_input_embeddings()(prompt)
                if images:
                    features = base.get_image_features(inputs.pixel_values).pooler_output
                    embedded[prompt == base.config.image_token_id] = torch.cat([*features]).flatten(0, -2)
            replies = []
            for text, weight in REPLIES:
                ids = processor.tokenizer(text + "<end_of_utterance>", add_special_tokens=False).input_ids
                reply = torch.tensor(ids)
                sequence = torch.cat([embedded, base.get_input_embeddings()(reply[:-1])])
                logits = model(inputs_embeds=sequence[None], logits_to_keep=len(ids)).logits[0]
                log_probs = ((logits + banned) / TEMPERATURE).log_softmax(-1)[range(len(ids)), reply]
                (-weight * log_probs.sum()).backward()
                replies.append({"tokens": ids, "weight": weight, "log_probs": log_probs.tolist()})
            tensors[f"logits.{len(cases)}"] = logits.detach().contiguous()
            cases.append({"images": files, "text": question, "ids": prompt.tolist(), "replies": replies})

    for parameter_name, parameter in model.named_parameters():
        if "lora_" in parameter_name and "text_model" in parameter_name:
            tensors[parameter_name.removeprefix("base_model.model.").replace(".default", "")] = parameter.grad
    save_file(tensors, out / "expected.safetensors")
    size = processor.image_processor.size["longest_edge"]
    (out / "cases.json").write_text(
        json.dumps({"temperature": TEMPERATURE, "image_size": size, "cases": cases})
    )


def write_tiny(out: Path) -> None:
    rng = np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    for name, size in {"square": (64, 64), "wide": (90, 31), "tall": (25, 41)}.items():
        coarse = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
        coarse.resize(size, Image.Resampling.NEAREST).save(out / f"{name}.png")
    image_sets = [["../square.png"], ["../wide.png", "../tall.png"], []]
    # The second has what the first lacks: biases, per-head norms, a tied head, shards, and an adapter
    # on only some of the decoder's projections and on the tower.
    variants: dict[str, tuple[dict[str, Any], str]] = {
        "llama": ({"model_type": "llama"}, DECODER_MODULES),
        "qwen3": (
            {"model_type": "qwen3", "head_dim": 16, "attention_bias": True, "tie_word_embeddings": True},
            r".*\.(q|v|up)_proj",
        ),
    }
    for name, (decoder, targets) in variants.items():
        write_tiny_model(out / name / "model", **decoder)
        write_reference(str(out / name / "model"), out / name, image_sets, targets)
        # Cargo runs a crate's tests from the crate's folder.
        config_file = out / name / "adapter/adapter_config.json"
        config = json.loads(config_file.read_text())
        config["base_model_name_or_path"] = f"tests/fixtures/{name}/model"
        config_file.write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    torch.manual_seed(0)
    model_name, folder, *image_files = sys.argv[1:]
    if model_name == "tiny":
        write_tiny(Path(folder))
    else:
        sets = [[str(Path(file).resolve())] for file in image_files]
        write_reference(model_name, Path(folder), sets, DECODER_MODULES, size={"longest_edge": 512})

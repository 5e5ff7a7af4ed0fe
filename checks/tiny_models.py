"""Random-weight models of each family, written by `transformers`, small enough to commit."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

IDEFICS3_FRAMING = ["<image>", "<fake_token_around_image>", "<global-img>"] + [
    f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)
]
IDEFICS3_TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role | capitalize }}:"
    "{% if turn.content[0].type == 'text' %} {% endif %}"
    "{% for part in turn.content %}{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
QWEN_FRAMING = ["<|vision_start|>", "<|vision_end|>", "<|vision_pad|>", "<|image_pad|>", "<|video_pad|>"]
QWEN_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def train_tokenizer(texts: list[str], special_tokens: list[str], size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=special_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([" yes no"] * 9 + ["\n\n", "User: Assistant:", *texts], trainer)
    return tokenizer


def randomised(model: Any, spread: float = 0.15) -> Any:
    """Norms and biases too, which would otherwise start at values that hide a mistake."""
    for name, weight in model.named_parameters():
        is_gain = ("norm" in name or "ln_q" in name) and name.endswith("weight")
        torch.nn.init.normal_(weight, mean=float(is_gain), std=spread)
    return model


def write_idefics3(folder: Path, texts: list[str], family: str = "Idefics3", **decoder: Any) -> None:
    """`family` is how the classes' names start: Idefics3 or SmolVLM."""
    trained = train_tokenizer(texts, ["<|im_start|>", "<end_of_utterance>", *IDEFICS3_FRAMING], 384)
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=trained, eos_token="<end_of_utterance>", pad_token="<|im_start|>"
    )
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    parts = [getattr(hf, f"{family}ImageProcessor")(**sizes), tokenizer]
    parts += [hf.SmolVLMVideoProcessor()] if family == "SmolVLM" else []
    processor = getattr(hf, f"{family}Processor")(*parts, image_seq_len=4, chat_template=IDEFICS3_TEMPLATE)
    processor.save_pretrained(folder)

    shape = {"intermediate_size": 48, "num_hidden_layers": 2}
    tied = decoder.get("tie_word_embeddings", False)
    tokens = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1, "vocab_size": len(tokenizer)}
    heads = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    tower = {"hidden_size": 16, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    config = getattr(hf, f"{family}Config")(
        text_config={**shape, **tokens, **heads, "max_position_embeddings": 1024, **decoder},
        vision_config={**shape, **tower},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
        tie_word_embeddings=tied,
    )
    model = randomised(getattr(hf, f"{family}ForConditionalGeneration")(config))
    model.save_pretrained(folder, max_shard_size="100KB" if tied else "1GB")


def write_qwen(folder: Path, texts: list[str], family: str, **settings: Any) -> None:
    """`family` is Qwen2_5_VL or Qwen3VL; `settings` go over the config's."""
    controls = ["<|endoftext|>", "<|im_end|>", *QWEN_FRAMING, "<|im_start|>"]
    trained = json.loads(train_tokenizer(texts, controls, 300).to_str())["model"]
    tokenizer = hf.Qwen2Tokenizer(
        vocab=trained["vocab"],
        merges=[tuple(merge) for merge in trained["merges"]],
        eos_token="<|im_end|>",
        extra_special_tokens=controls[2:],
    )
    # Of the test images, one is over these areas, one under, and one between.
    images = hf.Qwen2VLImageProcessor(size={"shortest_edge": 1200, "longest_edge": 3000}, patch_size=4)
    videos = hf.Qwen3VLVideoProcessor() if family == "Qwen3VL" else hf.Qwen2VLVideoProcessor()
    processor = getattr(hf, f"{family}Processor")(images, tokenizer, videos, chat_template=QWEN_TEMPLATE)
    processor.save_pretrained(folder)

    decoder = {
        # As in the real ones, the output head has rows that no token uses.
        "vocab_size": len(tokenizer) + 4,
        "hidden_size": 24,
        "intermediate_size": 20,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 1024,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    tower = {"depth": 3, "hidden_size": 16, "intermediate_size": 21, "num_heads": 2, "patch_size": 4}
    tokens = {
        f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<|{name}{end}|>")
        for name, end in {"image": "_pad", "video": "_pad", "vision_start": "", "vision_end": ""}.items()
    }
    config = getattr(hf, f"{family}Config")(
        text_config={**decoder, **settings.pop("text_config")},
        vision_config={**tower, "out_hidden_size": decoder["hidden_size"], **settings.pop("vision_config")},
        **tokens,
        **settings,
    )
    model = randomised(getattr(hf, f"{family}ForConditionalGeneration")(config))
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="60KB")


def rotary(sections: list[int]) -> dict[str, Any]:
    # A low base, so that every pair turns noticeably within a short prompt.
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 30.0, "mrope_section": sections}}


def write_qwen2_5_vl(folder: Path, texts: list[str]) -> None:
    # Windows of three tokens, so that those at an image's edges are cut short.
    tower = {"window_size": 24, "fullatt_block_indexes": [1]}
    settings = {"text_config": rotary([1, 2, 3]), "vision_config": tower, "tie_word_embeddings": True}
    write_qwen(folder, texts, "Qwen2_5_VL", **settings)


def write_qwen3_vl(folder: Path, texts: list[str]) -> None:
    tower = {"num_position_embeddings": 25, "deepstack_visual_indexes": [0, 1]}
    write_qwen(
        folder, texts, "Qwen3VL", text_config={"head_dim": 16, **rotary([4, 2, 2])}, vision_config=tower
    )

"""Write a random-weight Qwen2.5-VL in bf16: `python random_qwen.py FOLDER [3b|small]`.

`3b` has the shape of Qwen2.5-VL-3B-Instruct (7.5 GB). `small` has its head sizes and little else.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from workload import QUESTIONS

SHAPES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "3b": (
        {"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36},
        {
            "depth": 32,
            "hidden_size": 1280,
            "intermediate_size": 3420,
            "fullatt_block_indexes": [7, 15, 23, 31],
        },
    ),
    "small": (
        {"vocab_size": 2048, "hidden_size": 512, "intermediate_size": 384, "num_hidden_layers": 2},
        {"depth": 2, "hidden_size": 160, "intermediate_size": 100, "fullatt_block_indexes": [1]},
    ),
}
DECODER_HEAD, TOWER_HEAD = 128, 80
VISION_TOKENS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
CONTROLS = ["<|endoftext|>", "<|im_end|>", "<|im_start|>", *VISION_TOKENS.values()]
SYSTEM = "You are a helpful assistant."
TEMPLATE = (
    f"<|im_start|>system\n{SYSTEM}<|im_end|>\n"
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tokenizer_of(size: int) -> Any:
    """A token for each word of the workload, as in the real one, and made-up words for the rest."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=CONTROLS, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*QUESTIONS, SYSTEM, "system", "user", "assistant"], trainer)
    trained = json.loads(tokenizer.to_str())["model"]
    vocab = trained["vocab"] | {f"Ġw{index}": index for index in range(len(trained["vocab"]), size)}
    merges = [tuple(merge) for merge in trained["merges"]]
    return hf.Qwen2Tokenizer(
        vocab=vocab, merges=merges, eos_token=CONTROLS[1], extra_special_tokens=CONTROLS[2:]
    )


def write(folder: Path, shape: str = "3b") -> None:
    decoder, tower = SHAPES[shape]
    tokenizer = tokenizer_of(decoder["vocab_size"])
    images = hf.Qwen2VLImageProcessor(size={"shortest_edge": 3136, "longest_edge": 12845056})
    processor = hf.Qwen2_5_VLProcessor(images, tokenizer, hf.Qwen2VLVideoProcessor(), chat_template=TEMPLATE)
    processor.save_pretrained(folder)

    hidden = decoder["hidden_size"]
    config = hf.Qwen2_5_VLConfig(
        text_config={
            **decoder,
            "num_attention_heads": hidden // DECODER_HEAD,
            "num_key_value_heads": 2,
            "rms_norm_eps": 1e-6,
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
            "bos_token_id": 0,
            "eos_token_id": 1,
        },
        vision_config={**tower, "num_heads": tower["hidden_size"] // TOWER_HEAD, "out_hidden_size": hidden},
        tie_word_embeddings=True,
        **{name: CONTROLS.index(token) for name, token in VISION_TOKENS.items()},
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder, max_shard_size="4GB")


if __name__ == "__main__":
    write(Path(sys.argv[1]), *sys.argv[2:])

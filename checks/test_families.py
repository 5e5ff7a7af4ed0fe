"""Each model family against `transformers` and PEFT: its published files, and what samesight writes."""

import json
import shutil
from collections import defaultdict

import pytest
import tiny_models
import torch
from peft import PeftModel
from PIL import Image
from reference import (
    DECODER_MODULES,
    QUESTIONS,
    TEXTS,
    model_inputs,
    unsayable,
    write_full_gradients,
    write_images,
    write_reference,
)
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer

PUBLISHED = [
    "Qwen2.5-VL-3B-Instruct",
    "Qwen2.5-VL-7B-Instruct",
    "Qwen3-VL-4B-Instruct",
    "Qwen3-VL-8B-Instruct",
]
INDEX = "model.safetensors.index.json"
WRITERS = {
    "qwen2_5_vl": tiny_models.write_qwen2_5_vl,
    "qwen3_vl": tiny_models.write_qwen3_vl,
    "smolvlm": lambda folder, texts: tiny_models.write_idefics3(folder, texts, "SmolVLM"),
}


def stored_tensors(folder):
    return {name: tensor for file in folder.glob("*.safetensors") for name, tensor in load_file(file).items()}


@pytest.fixture(params=PUBLISHED)
def published(request, data, tmp_path):
    """A published model's folder, but for its weights."""
    source, folder = data / "qwen_configs", tmp_path / "model"
    shutil.copytree(source / request.param, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    for name in ["vocab.json", "merges.txt"]:
        shutil.copyfile(source / "Qwen2.5-VL-7B-Instruct" / name, folder / name)
    AutoTokenizer.from_pretrained(folder).backend_tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def write_shards(folder, tensors):
    """Puts each tensor in the file that the folder's index names."""
    has_index = (folder / INDEX).exists()
    files = json.loads((folder / INDEX).read_text())["weight_map"] if has_index else {}
    shards = defaultdict(dict)
    for name, tensor in tensors.items():
        shards[files.get(name, "model.safetensors")][name] = tensor
    for file in {*files.values(), *shards}:
        save_file(shards[file], folder / file, {"format": "pt"})
    return files


def narrow(folder):
    """Leaves a config its depth, heads' sizes, vocabulary and layout, with few heads and thin MLPs."""
    config = json.loads((folder / "config.json").read_text())
    text, tower = config.get("text_config", config), config["vision_config"]
    width = 16 if "head_dim" in text else text["hidden_size"] // text["num_attention_heads"]
    text.update(hidden_size=width, intermediate_size=8, num_attention_heads=1, num_key_value_heads=1)
    head = tower["hidden_size"] // tower["num_heads"]
    tower.update(hidden_size=head, num_heads=1, intermediate_size=8, out_hidden_size=width)
    (folder / "config.json").write_text(json.dumps(config))


def test_published_files_load_name_for_name(samesight, published, assert_parity, tmp_path):
    # At its true size all is read up to the first tensor.
    write_shards(published, {"other": torch.zeros(1)})
    assert "the weights lack model." in samesight("ask", "--model", published, "Hi", check=False).stderr

    narrow(published)
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(AutoConfig.from_pretrained(published))
    tiny_models.randomised(model, spread=0.05).save_pretrained(tmp_path / "saved")
    tensors = stored_tensors(tmp_path / "saved")
    (published / "model.safetensors").unlink()
    index = write_shards(published, tensors)
    assert not index or index.keys() == tensors.keys()

    write_images(tmp_path)
    Image.open(tmp_path / "wide.png").resize((310, 150)).save(tmp_path / "wide.png")
    cases = [{"images": ["wide.png", "tall.png"], "text": "Größer als 1,024?\n\n多少"}]
    write_reference(str(published), tmp_path, cases, DECODER_MODULES, replies=1)
    assert_parity(tmp_path)


def test_smolvlm2_matches_in_logits_and_every_gradient(assert_parity, tmp_path):
    torch.manual_seed(0)
    cases, folder = write_images(tmp_path), tmp_path / "smolvlm"
    WRITERS["smolvlm"](folder / "model", TEXTS)
    write_reference(str(folder / "model"), folder, cases, DECODER_MODULES)
    write_full_gradients(str(folder / "model"), folder, cases)
    assert_parity(folder)


def train_and_export(samesight, family, folder, *options):
    """Returns the folders of a tiny model, of a few large random steps on it, and of their export."""
    base, charts, run, merged = (folder / name for name in ["base", "charts", "run", "merged"])
    torch.manual_seed(0)
    WRITERS[family](base, TEXTS)
    samesight("data", "synth", "--count", 4, "--kind", "bar", "--out", charts)
    training = ["--method", "random", "--steps", 3, "--batch", 2, "--lr", 1e-2, *options]
    setup = ["--model", base, "--validation", "none", "--views", "image", "--max-new-tokens", 4]
    samesight("train", charts, *training, *setup, "--out", run)
    samesight("export", run, "--out", merged)
    assert stored_tensors(merged).keys() == stored_tensors(base).keys()
    return base, run, merged


def inputs_of(model_folder, images_folder):
    write_images(images_folder)
    image = Image.open(images_folder / "wide.png")
    return model_inputs(AutoProcessor.from_pretrained(model_folder), [image], QUESTIONS[0])


@pytest.mark.parametrize("family", WRITERS)
def test_adapter_and_export_load_in_transformers(samesight, family, tmp_path):
    base, run, merged = train_and_export(samesight, family, tmp_path, "--lora-alpha", 40)
    inputs = inputs_of(merged, tmp_path)
    original = AutoModelForImageTextToText.from_pretrained(base, dtype=torch.float32)
    before = original(**inputs).logits
    after = PeftModel.from_pretrained(original, run / "adapter")(**inputs).logits
    assert (after - before).abs().max() > 0.1
    exported = AutoModelForImageTextToText.from_pretrained(merged)
    assert (exported(**inputs).logits - after).abs().max() < 1e-3


@pytest.mark.parametrize("family", WRITERS)
def test_a_model_trained_in_full_answers_alike_in_transformers(samesight, family, tmp_path):
    base, run, merged = train_and_export(
        samesight, family, tmp_path, "--full", "--unfreeze", "projector,tower"
    )
    before, after = stored_tensors(base), stored_tensors(merged)
    assert [name for name in before if torch.equal(before[name].float(), after[name])] == []

    inputs, exported = inputs_of(merged, tmp_path), AutoModelForImageTextToText.from_pretrained(merged)
    tokenizer = AutoTokenizer.from_pretrained(merged)
    banned = unsayable(tokenizer, exported.config.text_config.vocab_size)
    tokens = exported.generate(**inputs, do_sample=False, max_new_tokens=6, suppress_tokens=banned)
    reply = tokenizer.decode(tokens[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    asking = ["--image", tmp_path / "wide.png", "--instruction", "", "--max-new-tokens", 6, "--dtype", "f32"]
    printed = samesight("ask", "--model", run, *asking, QUESTIONS[0]).stdout
    # `ask` streams, and so never prints a last character that the limit cut in two.
    assert printed.strip().rstrip("\ufffd") == reply.strip().rstrip("\ufffd")

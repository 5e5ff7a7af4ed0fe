"""SmolVLM with its real weights, against `transformers` and PEFT.

With SAMESIGHT_FULL=1 the checks run at the sizes that docs/results.md reports; add `-s` to see the figures.
"""

import json
import os

import pytest
import torch
from peft import PeftModel
from PIL import Image
from reference import DECODER_MODULES, QUESTIONS, model_inputs, write_reference
from transformers import AutoModelForImageTextToText, AutoProcessor

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
OTHER_MODELS = ["HuggingFaceTB/SmolVLM-500M-Instruct", "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"]
INSTRUCTION = "Give a very brief answer."
TOKENS = 12
FULL = "SAMESIGHT_FULL" in os.environ
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
PHOTO_QUESTIONS = [
    "What is the main object in the photo?",
    "How many people are there?",
    "Is this indoors or outdoors?",
    "What colour is most common?",
    "Is there an animal?",
]


def evaluate(samesight, data, out, *options, model=MODEL):
    prompt = ["--instruction", INSTRUCTION, "--max-new-tokens", TOKENS, "--views", "image"]
    samesight("eval", data, "--model", model, "--out", out, *prompt, *options)
    return [json.loads(line) for line in (out / "predictions.jsonl").read_text().splitlines()]


def load(name, dtype):
    return AutoModelForImageTextToText.from_pretrained(name, dtype=DTYPES[dtype])


def processor_at(size, name=MODEL):
    return AutoProcessor.from_pretrained(name, size={"longest_edge": size})


def inputs_for(processor, prediction, folder):
    image = Image.open(folder / prediction["image"]).convert("RGB")
    return model_inputs(processor, [image], f"{prediction['question']}\n{INSTRUCTION}")


def replay(model, processor, prediction, folder):
    """The reply of `transformers` to a prediction's prompt, which must have as many tokens."""
    inputs = inputs_for(processor, prediction, folder).to(model.dtype)
    assert inputs.input_ids.shape[1] == prediction["prompt_tokens"]
    tokens = model.generate(**inputs, do_sample=False, max_new_tokens=TOKENS)[0, inputs.input_ids.shape[1] :]
    return processor.decode(tokens, skip_special_tokens=True).strip()


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def real_records(data):
    """Photos and charts in turn, each image once."""
    photos = sorted((data / "coco/val2017").iterdir())
    charts = {
        row["imgname"]: row["query"]
        for row in json.loads((data / "chartqa/test/test_human.json").read_text())
    }
    records = []
    for index, (photo, (chart, query)) in enumerate(zip(photos, charts.items(), strict=False)):
        records.append({"image": str(photo), "question": PHOTO_QUESTIONS[index % len(PHOTO_QUESTIONS)]})
        records.append({"image": str(data / "chartqa/test/png" / chart), "question": query})
    return records


@pytest.mark.parametrize("name", [MODEL, *OTHER_MODELS] if FULL else [MODEL])
def test_ids_logits_and_gradients(name, real_records, assert_parity, tmp_path):
    torch.manual_seed(0)
    # Pillow's JPEG decoder differs from ours by a level here and there, so both get the pixels as PNG.
    Image.open(real_records[0]["image"]).convert("RGB").save(tmp_path / "pixels.png")
    cases = [{"images": ["pixels.png"], "text": question} for question in QUESTIONS[: 1 + FULL]]
    write_reference(name, tmp_path, cases, DECODER_MODULES, image_size=512, replies=None if FULL else 2)
    assert_parity(tmp_path)


@pytest.mark.parametrize(("dtype", "required"), [("f32", 0.95), ("bf16", 0.9)])
def test_greedy_answers(samesight, real_records, tmp_path, dtype, required):
    whole, tiled = (90, 10) if FULL else (9, 1)
    model, equal = load(MODEL, dtype), []
    for size, records in {512: real_records[:whole], 1024: real_records[whole : whole + tiled]}.items():
        out, processor = tmp_path / str(size), processor_at(size)
        data = write_records(tmp_path / f"{size}.jsonl", records)
        for prediction in evaluate(samesight, data, out, "--dtype", dtype, "--image-size", size):
            equal.append(prediction["response"] == replay(model, processor, prediction, out))
    print(f"\n{dtype}: {sum(equal)} of {len(equal)} replies are equal")
    assert len(equal) == whole + tiled
    # Rounding differs between CPUs, and in the small form one reply is ten points.
    assert sum(equal) >= required * len(equal) - (dtype == "bf16" and not FULL)


@pytest.mark.skipif(not FULL, reason="takes minutes")
def test_chartqa_relaxed_accuracy(samesight, data, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    predictions = evaluate(samesight, data / "chartqa", ours, "--split", "test", "--image-size", 512)
    model, processor = load(MODEL, "bf16"), processor_at(512)
    replayed = [{**row, "response": replay(model, processor, row, ours)} for row in predictions]
    samesight("score", write_records(ours / "replayed.jsonl", replayed), "--out", theirs)
    for metric in ["relaxed_accuracy", "accuracy"]:
        scores = [json.loads((out / "metrics.json").read_text())[metric] for out in (ours, theirs)]
        print(f"\n{metric}: samesight {scores[0]}, transformers {scores[1]}")
        assert abs(scores[0]["value"] - scores[1]["value"]) <= 0.02


def test_adapter_and_export_answer_as_samesight_does(samesight, tmp_path):
    charts, run, merged = tmp_path / "charts", tmp_path / "run", tmp_path / "merged"
    samesight("data", "synth", "--count", 3, "--out", charts)
    # Large random steps, so that the trained model is far from its base.
    training = [
        "--method",
        "random",
        "--steps",
        3,
        "--batch",
        3,
        "--lr",
        1e-3,
        "--lora-alpha",
        40,
        "--temperature",
        2,
    ]
    setup = ["--model", MODEL, "--image-size", 512, "--validation", "none", "--views", "image"]
    samesight("train", charts, *training, *setup, "--max-new-tokens", 4, "--out", run)
    advice = samesight("export", run, "--out", merged).stdout
    assert "512 pixels" in advice

    out = tmp_path / "trained"
    predictions = evaluate(samesight, charts, out, "--dtype", "f32", "--limit", 4, model=run)
    replies = [row["response"] for row in predictions]
    assert [
        row["response"] for row in evaluate(samesight, charts, tmp_path / "e", "--limit", 4, model=merged)
    ] == replies

    processor = AutoProcessor.from_pretrained(merged)
    adapted = PeftModel.from_pretrained(load(MODEL, "f32"), run / "adapter")
    exported = AutoModelForImageTextToText.from_pretrained(merged)
    for model in (adapted, exported):
        assert [replay(model, processor, row, out) for row in predictions] == replies

    inputs = inputs_for(processor, predictions[0], out)
    with torch.no_grad():
        logits = adapted(**inputs).logits[0, -1]
        assert (exported(**inputs).logits[0, -1] - logits).abs().max() < 1e-2
        with adapted.disable_adapter():
            assert (adapted(**inputs).logits[0, -1] - logits).abs().max() > 0.5


def test_bare_images_go_through_cycle_training(samesight, tmp_path):
    samesight("data", "synth", "--count", 8, "--kind", "bar", "--out", tmp_path)
    run = tmp_path / "run"
    options = ["--model", MODEL, "--image-size", 512, "--steps", 2, "--batch", 4]
    samesight("train", tmp_path / "images", "--method", "cycle", *options, "--out", run)
    cycles = [json.loads(line) for line in (run / "cycles/step-0.jsonl").read_text().splitlines()]
    assert cycles and all(cycle["text"] and cycle["questions"][0]["candidate"] for cycle in cycles)
    assert any(json.loads(line)["grad_norm"] > 0 for line in (run / "log.jsonl").read_text().splitlines())

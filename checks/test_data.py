"""The readers against files that `datasets`, `pandas` and Pillow wrote, and against public data."""

import base64
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps


def png(shade):
    buffer = io.BytesIO()
    Image.new("RGB", (4, 3), (shade % 256, shade // 256, 0)).save(buffer, "PNG")
    return buffer.getvalue()


def cell(shade):
    return {"bytes": png(shade), "path": None}


@pytest.fixture
def convert(samesight, tmp_path):
    """Converts data, and returns its records with each image's bytes in place of its path."""

    def run(*args):
        out = tmp_path / "out/records.jsonl"
        samesight("data", "convert", *args, "--out", out, "--overwrite")
        records = [json.loads(line) for line in out.read_text().splitlines()]
        for record in records:
            paths = record.get("image", [])
            record["image"] = [
                (out.parent / p).read_bytes() for p in ([paths] if isinstance(paths, str) else paths)
            ]
        return records

    return run


CHOICE = {"question": "Q?", "choices": ["cat", "dog"], "answer": "dog"}
OPEN = {"question": "Q?", "answer": "3"}
HUB_ROWS = {
    "lmms-lab/ChartQA": ({"type": "human_test", **OPEN}, "chartqa", OPEN),
    "HuggingFaceM4/ChartQA": ({"query": "Q?", "label": ["3"], "human_or_machine": 1}, "chartqa", OPEN),
    "lmms-lab/DocVQA": ({"questionId": "9", "question": "Q?", "answers": ["3"]}, "docvqa", OPEN),
    "lmms-lab/DocVQA, test": (
        {"questionId": "9", "question": "Q?", "answers": None},
        "docvqa",
        {"question": "Q?"},
    ),
    "InfographicVQA": ({"questionId": "9", "question": "Q?", "answers": ["3"], "ocr": "[]"}, "infovqa", OPEN),
    "derek-thomas/ScienceQA": (
        {**CHOICE, "answer": np.int8(1), "hint": "", "subject": "s"},
        "scienceqa",
        CHOICE,
    ),
    "AI4Math/MathVista": (
        {
            "pid": "1",
            **OPEN,
            "image": "images/1.jpg",
            "choices": None,
            "precision": 1.0,
            "answer_type": "float",
        },
        "mathvista",
        {**OPEN, "precision": 1, "answer_type": "float"},
    ),
    "lmms-lab/vstar-bench": (
        {"text": "Q?\n(A) cat\n(B) dog", "question_id": "0", "label": "B"},
        "vstar",
        CHOICE,
    ),
    "HuggingFaceM4/A-OKVQA": (
        {
            "question": "Q?",
            "choices": ["cat", "dog"],
            "correct_choice_idx": np.int8(1),
            "direct_answers": "['dog', \"a dog's\"]",
            "difficult_direct_answer": False,
        },
        "aokvqa",
        {**CHOICE, "direct_answers": ["dog", "a dog's"], "difficult_direct_answer": False},
    ),
}


@pytest.mark.parametrize("name", HUB_ROWS)
def test_hub_data_sets(convert, tmp_path, name):
    row, benchmark, question = HUB_ROWS[name]
    column = "decoded_image" if "image" in row else "image"
    rows = datasets.Dataset.from_list([{**row, column: cell(5)}]).cast_column(column, datasets.Image())
    rows.to_parquet(tmp_path / "rows.parquet")
    [record] = convert(tmp_path / "rows.parquet")
    assert (record["benchmark"], record["questions"], record["image"]) == (benchmark, [question], [png(5)])


def test_shards_with_lists_of_images_and_own_columns(convert, tmp_path):
    def shades(number):
        return range(3 * number, 3 * number + number % 3)

    rows = [{"photos": [cell(s) for s in shades(n)], "prompt": f"Q{n}", "text": "t"} for n in range(300)]
    rows = datasets.Dataset.from_list(rows).cast_column("photos", datasets.List(datasets.Image()))
    folder = tmp_path / "hub/data"
    folder.mkdir(parents=True)
    for shard in range(2):
        rows.shard(2, shard).to_parquet(folder / f"train-0000{shard}-of-00002.parquet", batch_size=100)
    rows.select([0]).to_parquet(folder / "test-00000-of-00001.parquet")
    records = convert(folder.parent, "--split", "train", "--map", "image=photos,question=prompt")
    found = [(record["questions"][0]["question"], record["image"]) for record in records]
    assert found == [(f"Q{n}", [png(s) for s in shades(n)]) for n in range(300)]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", None])
def test_pandas_parquet(convert, tmp_path, compression):
    count = 1100
    frame = pd.DataFrame({"image": [png(n) for n in range(count)], "mask": b"other", "question": "Q?"})
    frame["answer"] = np.array([0.1, np.nan] * (count // 2), dtype="float32")
    frame["when"], frame["took"] = pd.Timestamp("2020-01-02"), pd.Timedelta(seconds=1)
    frame.to_parquet(tmp_path / "rows.parquet", compression=compression)
    records = convert(tmp_path / "rows.parquet", "--limit", count if compression == "snappy" else 40)
    assert [record["image"] for record in records] == [[png(n)] for n in range(len(records))]
    assert [record["questions"][0].get("answer") for record in records[:2]] == ["0.1", None]
    assert "mask" not in records[0]


def test_pandas_vlmevalkit_tsv(convert, tmp_path):
    first, second = (base64.b64encode(png(shade)).decode() for shade in (1, 2))
    rows = [
        {"index": 1, "image": first, "question": 'A "quote"\nand\ta tab', "A": "x", "B": "y", "answer": "B"},
        {"index": 2, "image": 1, "question": "Q?", "answer": ["it's", "b"]},
        {"index": 3, "image": [second, first], "question": "Q?", "answer": 7},
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.tsv", sep="\t", index=False)
    records = convert(tmp_path / "rows.tsv")
    assert [record["image"] for record in records] == [[png(1)], [png(1)], [png(2), png(1)]]
    assert [record["questions"][0]["answer"] for record in records] == ["y", ["it's", "b"], "7"]
    assert records[0]["questions"][0]["question"] == rows[0]["question"]


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="Poppler is not installed")
def test_pdf_pages(samesight, convert, tmp_path):
    def page(number):
        return f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents {number} 0 R/Resources<</Font<</F 7 0 R>>>>>>"

    def stream(content):
        return f"<</Length {len(content)}>>\nstream\n{content}\nendstream"

    objects = ["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R 4 0 R]/Count 2>>", page(5), page(6)]
    objects += [stream("BT /F 12 Tf 20 50 Td (Total 42) Tj ET"), stream("1 0 0 rg 0 0 200 100 re f")]
    objects += ["<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    folder = tmp_path / "documents"
    folder.mkdir()
    (folder / "-bill.pdf").write_text(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
    written, drawn = convert(folder)
    assert (written["id"], written["text"], drawn.get("text")) == ("-bill.pdf#1", "Total 42", None)
    image = Image.open(io.BytesIO(drawn["image"][0]))
    assert (image.size, image.getpixel((9, 9))) == ((1650, 825), (255, 0, 0))

    assert (
        "poppler-utils" in samesight("data", "check", folder, check=False, env={"PATH": str(folder)}).stderr
    )
    (folder / "broken.pdf").write_text("no PDF")
    assert "broken.pdf: pdftotext cannot read it" in samesight("data", "check", folder, check=False).stderr


@pytest.mark.parametrize(
    ("name", "split", "count"),
    [
        ("coco", "train", 130),
        ("tabmwp", "dev", 1000),
        ("scienceqa", "test", 80),
        ("sugarcrepe_pp", "all", 237),
    ],
)
def test_public_data(convert, data, name, split, count):
    assert len(convert(data / name, "--split", split)) == count


def test_chartqa_has_every_question(convert, data):
    rows = [row for file in sorted(data.glob("chartqa/test/*.json")) for row in json.loads(file.read_text())]
    records = convert(data / "chartqa", "--split", "test")
    assert [record["questions"] for record in records] == [
        [{"question": row["query"].strip(), "answer": row["label"].strip()}] for row in rows
    ]


def decoded(files, folder):
    """The pixels that a model is given, by way of `cargo build --example decode_images`."""
    binary = os.environ.get("SAMESIGHT_BIN", Path(__file__).parents[1] / "target/release/samesight")
    subprocess.run([Path(binary).parent / "examples/decode_images", folder, *files], check=True)
    return [np.asarray(Image.open(folder / f"{file.stem}.bmp"), dtype=int) for file in files]


def with_alpha(file):
    image = Image.open(file)
    if image.mode != "I;16":
        return image.convert("RGBA")
    # Pillow would clip 16-bit grey to 255 and lose its transparency.
    grey = np.asarray(image)
    alpha = np.where(grey == image.info.get("transparency", -1), 0, 255)
    return Image.fromarray(np.dstack([np.round(grey / 257)] * 3 + [alpha]).astype("uint8"))


def test_pngsuite_equals_pillow(data, tmp_path):
    files = sorted(data.glob("pngsuite/png/*.png"))
    assert len(files) == 161
    wrong = []
    for file, ours in zip(files, decoded(files, tmp_path), strict=True):
        image = with_alpha(file)
        backgrounds = (Image.new("RGBA", image.size, (grey, grey, grey)) for grey in (255, 128, 0))
        expected = (
            np.asarray(Image.alpha_composite(background, image))[..., :3] for background in backgrounds
        )
        if min(np.abs(ours - pixels).max() for pixels in expected) > 2:
            wrong.append(file.name)
    assert not wrong


def test_exif_orientations_equal_pillow(data, tmp_path):
    files = sorted(data.glob("exif_orientation/*.jpg"))
    assert len(files) == 9
    for file, ours in zip(files, decoded(files, tmp_path), strict=True):
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
        assert np.abs(ours - expected).mean() < 1, file.name

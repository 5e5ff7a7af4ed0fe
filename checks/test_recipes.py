"""The papers' recipes from raw data to the table, with a tiny model in place of Qwen and in two steps."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture
def raw(data, tmp_path):
    """The public sets that are at hand, and a few made-up rows in the layouts of V*Bench and InfoVQA."""
    folder = tmp_path / "raw data"
    (folder / "vstar/direct_attributes").mkdir(parents=True)
    (folder / "infovqa/images").mkdir(parents=True)
    for name in ["coco", "chartqa"]:
        (folder / name).symlink_to(data / name)
    rows = []
    for index, colour in enumerate(["red", "blue", "green", "black"]):
        image = folder / f"vstar/direct_attributes/{index}.png"
        Image.new("RGB", (40, 30), colour).save(image)
        image.with_suffix(".json").write_text(
            json.dumps({"question": "Colour?", "options": [colour, "pink"]})
        )
        shutil.copy(image, folder / "infovqa/images")
        rows.append(
            {"questionId": index, "question": "Colour?", "image_local_name": image.name, "answers": [colour]}
        )
    for split in ["train", "val"]:
        (folder / f"infovqa/infographicsVQA_{split}_v1.0.json").write_text(json.dumps({"data": rows}))
    return folder


@pytest.fixture
def run_recipe(binary, tiny_model, raw, tmp_path):
    def run(name, steps=2, **variables):
        small = {
            "model": f'"{tiny_model}"',
            "steps": steps,
            "batch": 2,
            "image-size": 32,
            "max-new-tokens": 1,
        }
        text = re.sub(rf"(?m)^({'|'.join(small)}) =.*\n", "", (RECIPES / f"{name}.toml").read_text())
        (tmp_path / "recipe.toml").write_text(
            text + "".join(f"{key} = {value}\n" for key, value in small.items())
        )
        script = [RECIPES / f"{name.split('-')[0]}.sh", tmp_path / "recipe.toml", raw, tmp_path / "the out"]
        environment = {**os.environ, "SAMESIGHT_BIN": binary, "LIMIT": "8", "TEST_LIMIT": "4", **variables}
        return subprocess.run(script, env=environment, capture_output=True, text=True, check=False)

    return run


def rows_of(done):
    assert done.returncode == 0, done.stderr
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
    assert all(len(row) == len(rows[0]) and all(row) for row in rows), done.stdout
    return {tuple(row[:2]): row[3:] for row in rows}


def stages(done):
    return [line[3:] for line in done.stderr.splitlines() if line.startswith("== ")]


def test_convlm_runs_to_its_table_and_goes_on_where_it_stopped(run_recipe, tmp_path):
    rows = rows_of(run_recipe("convlm-7b", PROPOSER="rules", METHODS="convlm accuracy group"))
    assert rows["Test set", "Metric"] == ["base", "convlm", "accuracy", "group"]
    assert {("coco", "robust_accuracy"), ("vstar", "vstar_accuracy"), ("infovqa", "anls")} <= rows.keys()

    (tmp_path / "the out/scores/scenes/group/report.html").unlink()
    again = run_recipe("convlm-7b", PROPOSER="rules", METHODS="convlm accuracy group")
    assert rows_of(again) == rows and stages(again) == ["Evaluating group on scenes"]
    assert "other settings" in run_recipe("convlm-7b", steps=3, PROPOSER="rules").stderr


def test_rc2_runs_to_its_table(run_recipe):
    done = run_recipe("rc2-8b", SETS="chartqa infovqa", METHODS="rc2 vote-text")
    assert "there is no" in done.stderr and "mathvista" in done.stderr
    expected = {("chartqa", "text_accuracy"), ("infovqa", "consistency_ratio"), ("vstar", "vstar_accuracy")}
    assert expected <= rows_of(done).keys()

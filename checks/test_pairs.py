"""`data pairs` on real photos and tables."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

LABELS = {"screen": "tv", "remote control": "remote", "hair dryer": "hair drier"}


def derive(samesight, out, *args):
    samesight("data", "pairs", *args, "--out", out)
    pairs = [json.loads(line) for line in out.read_text().splitlines()]
    assert len({pair["id"] for pair in pairs}) == len(pairs)
    for pair in pairs:
        assert [question["answer"] for question in pair["questions"]] in pair["answer_map"]
    return pairs


@pytest.fixture(scope="module")
def coco(samesight, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    splits = ("train2017", "val2017")
    return {
        split: derive(samesight, folder / f"{split}.jsonl", data / "coco", "--split", split)
        for split in splits
    }


def asked(pairs):
    return [(question["question"], question["answer"]) for pair in pairs for question in pair["questions"]]


def test_each_coco_split_gives_hundreds_of_pairs(coco):
    for pairs in coco.values():
        assert 400 <= len(pairs) <= 1200
        assert {pair["category"] for pair in pairs} == {"count", "position", "presence", "size"}


def test_a_blind_model_is_at_chance_on_coco(coco):
    fitted = defaultdict(Counter)
    for question, answer in asked(coco["train2017"]):
        fitted[question][answer] += 1
    tested = [(question, answer) for question, answer in asked(coco["val2017"]) if question in fitted]
    assert len(tested) > 300
    assert (
        sum(fitted[question].most_common(1)[0][0] == answer for question, answer in tested) / len(tested)
        < 0.53
    )
    # Even one that has seen the labels, but for left and right.
    for question, answers in fitted.items():
        assert re.search("left|right", question) or 2 * max(answers.values()) <= answers.total(), question


def boxes_by_photo(path):
    coco = json.loads(path.read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    images = {image["id"]: image for image in coco["images"]}
    boxes = defaultdict(lambda: defaultdict(list))
    for box in coco["annotations"]:
        image, (x, y, w, h) = images[box["image_id"]], box["bbox"]
        width, height = image["width"], image["height"]
        shares = {"x": (x + w / 2) / width, "y": (y + h / 2) / height, "w": w / width, "h": h / height}
        boxes[image["file_name"]][names[box["category_id"]]].append(shares)
    return boxes


def test_coco_answers_follow_from_the_boxes(coco, data):
    rules = {
        r"Is there an? (.+) in the image\?": lambda a: bool(a),
        r"Is it true that there is no (.+) in the image\?": lambda a: not a,
        r"Is the (.+) (?:on|in) the left (?:side|half) of the \w+\?": lambda a: a[0]["x"] < 0.5,
        r"Is the (.+) (?:on|in) the right (?:side|half) of the \w+\?": lambda a: a[0]["x"] > 0.5,
        r"Is the (.+) in the (?:top half|upper part) of the \w+\?": lambda a: a[0]["y"] < 0.5,
        r"Is the (.+) wider than half of the picture\?": lambda a: a[0]["w"] > 0.5,
        r"Is the (.+) shorter than half of the picture\?": lambda a: a[0]["h"] < 0.5,
        r"In the image, is the (.+) to the left of the (.+)\?": lambda a, b: a[0]["x"] < b[0]["x"],
        r"In the image, is the (.+) to the right of the (.+)\?": lambda a, b: a[0]["x"] > b[0]["x"],
    }
    checked = Counter()
    for split, pairs in coco.items():
        boxes = boxes_by_photo(data / f"coco/annotations/instances_{split}.json")
        for pair in pairs:
            photo = boxes[Path(pair["image"]).name]
            for question, answer in asked([pair]):
                for pattern, holds in rules.items():
                    if found := re.fullmatch(pattern, question):
                        named = [photo[LABELS.get(name, name.split(" of ")[-1])] for name in found.groups()]
                        assert answer == ("yes" if holds(*named) else "no"), pair
                        checked[pattern] += 1
    assert checked.keys() == rules.keys()


def test_250_tabmwp_tables_give_1000_questions_in_both_views(samesight, data, tmp_path):
    pairs = derive(samesight, tmp_path / "pairs.jsonl", data / "tabmwp", "--limit", 250)
    answers = Counter(answer for _, answer in asked(pairs))
    assert answers.total() >= 1000
    assert abs(answers["yes"] / (answers["yes"] + answers["no"]) - 0.5) < 0.05
    for pair in pairs:
        assert (
            (tmp_path / pair["image"]).is_file()
            and "benchmark" not in pair
            and "Stem | Leaf" not in pair["text"]
        )
        assert all(answer in ("yes", "no") or answer in pair["text"] for _, answer in asked([pair]))

"""The review page in Chromium. Set SAMESIGHT_SCREENSHOTS to a folder to keep a picture of each."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

MARKUP = """"'></textarea><img src=x onerror="window.injected=1"><b id=injected>{{ 7 * 7 }}&amp;"""


class Review:
    """A file of pairs, its server and the page."""

    def __init__(self, binary, page, folder):
        self.binary, self.page, self.file = binary, page, folder / "pairs.jsonl"
        self.server, self.port = None, "0"

    def open(self, records):
        self.file.write_text("".join(json.dumps(record) + "\n" for record in records))
        self.page.goto(self.start())
        self.press()

    def start(self):
        command = [self.binary, "review", self.file, "--port", self.port]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        address = self.server.stdout.readline().split()[-1]
        self.port = address.rstrip("/").rsplit(":", 1)[1]
        return address

    def kill(self):
        self.server.kill()
        self.server.communicate()

    def press(self, *keys):
        for key in keys:
            self.press()
            self.page.keyboard.press(key)
        self.page.wait_for_selector("body[aria-busy=false]")

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def exported(self):
        lines = (self.file.parent / "reviewed/pairs.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def review(binary, browser, tmp_path, request):
    Image.new("RGB", (400, 300), "green").save(tmp_path / "field.png")
    review = Review(binary, browser.new_page(viewport={"width": 1280, "height": 800}), tmp_path)
    problems = []
    review.page.on("pageerror", problems.append)
    yield review
    if shots := os.environ.get("SAMESIGHT_SCREENSHOTS"):
        review.page.screenshot(path=Path(shots) / f"{request.node.name}.png")
    review.page.close()
    review.kill()
    assert not problems


def pair(number, **fields):
    return {
        "id": f"pair-{number}",
        "image": "field.png",
        "category": ["action", "spatial"][number % 2],
        "questions": [
            {"question": f"Has batter {number} hit the ball?", "answer": "yes"},
            {"question": "Which way is the ball flying?", "choices": ["towards", "away"], "answer": "away"},
        ],
        "answer_map": [["yes", "away"], ["no", "towards"]],
    } | fields


def test_keyboard_decisions_outlast_a_killed_server(review):
    review.open(pair(number) for number in range(1, 7))
    original = review.file.read_bytes()
    review.press("a", "d", "e", "Control+a")
    review.page.keyboard.type("Did a batter connect?")
    review.press("Enter", "d", "u")
    review.shows("#heading", "pair-4")

    review.kill()
    review.press("a")
    review.shows("#message", "not saved")
    review.shows("#heading", "pair-4")
    review.start()
    review.press("a")
    review.shows("#message", "Saved: record 4 accepted")

    review.kill()
    review.page.goto(review.start())
    review.shows("#heading", "pair-5")
    rows = review.page.locator("nav [aria-pressed]")
    counts = ["All4 / 6", "action2 / 3", "spatial2 / 3", "pending2", "accepted2", "edited1", "discarded1"]
    expect(rows).to_have_text(counts)
    review.press("d", "a", "x")
    review.shows("#finished", "All reviewed")
    exported = review.exported()
    assert [record["id"] for record in exported] == ["pair-1", "pair-3", "pair-4", "pair-6"]
    assert exported[1]["questions"][0]["question"] == "Did a batter connect?"
    assert all(record["source"]["reviewed"] for record in exported)
    assert review.file.read_bytes() == original


def test_an_edit_that_breaks_the_map_stays_in_the_form(review):
    review.open([pair(1)])
    review.press("e", "Tab", "Control+a")
    review.page.keyboard.type("no")
    review.press("Enter")
    review.shows("#message", "answer map")
    review.page.get_by_label("Question 2: Answer").first.fill("towards")
    review.press("Enter", "x")
    assert [question["answer"] for question in review.exported()[0]["questions"]] == ["no", "towards"]


def test_filters_and_arrows_reach_earlier_decisions(review):
    review.open(pair(number) for number in range(1, 7))
    review.press("c", "d", "a")
    review.shows("#heading", "pair-6")
    review.press("ArrowLeft", "ArrowLeft")
    review.shows("#heading", "discarded")
    review.press("c", "c", "s", "s")
    review.shows("#heading", "pair-4")
    review.press("d", "u")
    review.shows("#heading", "accepted")


def test_a_records_text_stays_text(review):
    questions = [{"question": MARKUP, "choices": [MARKUP, "other"], "answer": MARKUP}]
    fields = dict.fromkeys(["id", "category", "caption", "text"], MARKUP)
    objects = [{"label": MARKUP, "bbox": [0, 0, 50, 50]}]
    review.open([pair(1, questions=questions, answer_map=[], objects=objects, **fields), pair(2)])
    for selector in ["#heading", "#categories", "#caption", "#text", ".box", ".question", "li.right"]:
        review.shows(selector, MARKUP)
    review.press("e")
    expect(review.page.get_by_label("Question 1", exact=True)).to_have_value(MARKUP)
    review.press("Escape")
    assert review.page.locator("#injected").count() == 0


def test_boxes_follow_an_image_that_was_resized(review):
    review.open([pair(1, width=800, height=600, objects=[{"label": "ball", "bbox": [400, 0, 400, 300]}])])
    whole, box = (review.page.locator(part).bounding_box() for part in ["figure img", ".box"])
    drawn = [box["x"] - whole["x"], box["width"], box["height"]]
    assert drawn == pytest.approx([whole["width"] / 2, whole["width"] / 2, whole["height"] / 2], abs=1)


def test_a_sideways_tiff_is_shown_upright_under_its_boxes(review, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (400, 200)).save(tmp_path / "sideways.tiff", exif=exif)
    review.open([pair(1, image="sideways.tiff", objects=[{"label": "ball", "bbox": [100, 100, 50, 200]}])])
    image = review.page.locator("figure img")
    expect(image).to_have_js_property("naturalHeight", 400)
    whole, box = image.bounding_box(), review.page.locator(".box").bounding_box()
    scale = whole["height"] / 400
    drawn = [box["x"] - whole["x"], box["y"] - whole["y"], box["width"], box["height"]]
    assert [length / scale for length in drawn] == pytest.approx([100, 100, 50, 200], abs=1)

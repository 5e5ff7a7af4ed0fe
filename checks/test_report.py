"""The pages in Chromium. Set SAMESIGHT_SCREENSHOTS to a folder to keep a picture of each."""

import json
import os
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

MARKUP = """"'></script></pre><img src=x onerror="window.injected=1"><b id=injected>{{ 7 * 7 }}&amp;"""
SHOWN = "#gallery .card:visible"


@pytest.fixture
def open_report(browser, request):
    """Opens a folder's report, and afterwards requires that it loaded nothing and raised nothing."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))

    def open_(folder):
        page.goto((folder / "report.html").as_uri())
        if shots := os.environ.get("SAMESIGHT_SCREENSHOTS"):
            page.screenshot(path=Path(shots) / f"{request.node.name}-{folder.name}.png", full_page=True)
        return page

    yield open_
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def charts(samesight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts")
    samesight("data", "synth", "--kind", "bar,line,pie", "--count", 24, "--seed", 1, "--out", folder)
    records = map(json.loads, (folder / "data.jsonl").read_text().splitlines())
    return [record | {"image": str(folder / record["image"])} for record in records]


def test_a_training_page_has_curves_and_rollouts(samesight, open_report, charts, tmp_path):
    model = Path(__file__).parents[1] / "crates/model/tests/fixtures/llama/model"
    marked = [
        record | {"questions": [{"question": MARKUP, "answer": "1"}], "answer_map": []} for record in charts
    ]
    (tmp_path / "data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in marked))
    options = ["--method", "random", "--steps", 4, "--group", 2, "--max-new-tokens", 2]
    samesight("train", tmp_path / "data.jsonl", "--model", model, *options, "--out", tmp_path / "run")
    page = open_report(tmp_path / "run")
    assert page.locator("svg").count() >= 3
    assert MARKUP in page.locator("body").inner_text()
    assert page.evaluate("window.injected") is None


def replies(records, accuracy, views=("image", "text")):
    """Lines from a made-up model that is right with probability `accuracy`."""
    rng = random.Random(0)
    for record in records:
        for view in views:
            for index, question in enumerate(record["questions"]):
                gold = question["answer"]
                others = [row[index] for row in record["answer_map"] if row[index] != gold]
                answer = gold if rng.random() < accuracy else rng.choice(others)
                yield {
                    **{name: record[name] for name in ("id", "image", "category", "answer_map")},
                    "view": view,
                    "question": question["question"],
                    "choices": question.get("choices"),
                    "gold": gold,
                    "response": rng.choices([f"{answer}.", f"The answer is {answer}.", ""], [20, 9, 1])[0],
                    "text_excerpt": record["text"],
                }


def score(samesight, lines, out):
    file = out.with_suffix(".jsonl")
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    samesight("score", file, "--out", out)
    return json.loads((out / "metrics.json").read_text())


def test_evaluation(samesight, charts, open_report, tmp_path):
    metrics = score(samesight, replies(charts, 0.75), tmp_path / "run")
    page = open_report(tmp_path / "run")
    tile = page.locator(".tile", has_text="Robust accuracy")
    expect(tile).to_contain_text(f"{100 * metrics['robust_accuracy']['value']:.1f}%")
    for category in metrics["categories"]:
        expect(page.get_by_role("rowheader", name=category, exact=True)).to_be_visible()

    first = page.locator(SHOWN).first
    expect(first.locator(".question")).to_have_count(2)
    expect(first.locator(".reply .chip")).to_have_count(2)
    page.locator(".filters label", has_text="Views disagree").click()
    expect(first.locator(".view")).to_have_text(["image", "text"])
    expect(first.locator("pre")).not_to_be_empty()
    first.locator("img").click()
    expect(page.locator("dialog img")).to_be_visible()
    assert page.locator("dialog img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 200
    page.keyboard.press("Escape")

    category = first.get_attribute("data-category")
    page.get_by_label("Category").select_option(category)
    shown = page.locator(SHOWN).evaluate_all("cards => cards.map(card => ({...card.dataset}))")
    assert shown and all(card == {"group": "Views disagree", "category": category} for card in shown)
    page.get_by_label("Search").fill("no such words")
    expect(page.locator(SHOWN)).to_have_count(0)

    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_label("Search").fill("")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_comparison(samesight, charts, open_report, tmp_path):
    for name, accuracy in [("base", 0.6), ("tuned", 0.9), ("control", 0.65)]:
        score(samesight, replies(charts, accuracy, ["image"]), tmp_path / name)
    samesight("compare", "base", "tuned", "--out", "two", cwd=tmp_path)
    changes = json.loads((tmp_path / "two/comparison.json").read_text())["conditions"][1]
    page = open_report(tmp_path / "two")
    expect(page.locator(".filters label")).to_contain_text(
        ["All", f"Fixed {changes['fixed']}", f"Broke {changes['broke']}"]
    )
    expect(page.locator(SHOWN).first.locator(".when")).to_have_text(["before", "after"] * 2)

    samesight("compare", "base", "control", "seeds=tuned,control", "--out", "many", cwd=tmp_path)
    page = open_report(tmp_path / "many")
    expect(page.locator("table").first).to_contain_text("seeds (2 runs)")
    expect(page.locator(".filters")).to_contain_text("Fixed in control")


def test_markup_stays_text(samesight, open_report, tmp_path):
    fields = dict.fromkeys(["id", "question", "gold", "category", "text_excerpt", "image"], MARKUP)
    lines = [fields | {"view": view, "response": view + MARKUP} for view in ("image", "text")]
    score(samesight, lines, tmp_path / "run")
    page = open_report(tmp_path / "run")
    page.get_by_label("Category").select_option(MARKUP)
    card = page.locator(SHOWN)
    expect(card.locator("samp")).to_have_text(["image" + MARKUP, "text" + MARKUP])
    for part in ("pre", ".question", ".card-head small"):
        expect(card.locator(part).first).to_contain_text(MARKUP)
    assert page.evaluate("window.injected") is None


def test_ten_thousand_records(samesight, charts, open_report, tmp_path):
    records = [charts[index % len(charts)] | {"id": f"r{index}"} for index in range(10_000)]
    metrics = score(samesight, replies(records, 0.6, ["image"]), tmp_path / "run")
    assert metrics["counts"]["records"] == 10_000
    assert (tmp_path / "run/report.html").stat().st_size < 5_000_000
    page = open_report(tmp_path / "run")
    expect(page.locator("#gallery")).to_contain_text("This page holds a random")
    before = page.locator(SHOWN).count()
    page.get_by_role("button", name="Show more").click()
    assert before < page.locator(SHOWN).count() == page.locator(f"{SHOWN} img").count()

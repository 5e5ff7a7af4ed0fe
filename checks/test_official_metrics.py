"""The official metrics equal those of `lmms-eval`, reply by reply.

Install it with `--no-deps`, beside loguru, sacrebleu, Levenshtein and PyYAML: the scoring functions
are loaded from their files, without the model runners that the package's `__init__` files import.
"""

import importlib.metadata
import json
import random
import runpy
import sys
from unittest import mock

import pytest

REPLIES_EACH = 1000
WORDS = ["Yes", "no", "Spain", "New York", "Straße", "İzmir", "ΟΔΟΣ", "東京", "J. R. Smith", "a  b", "[1, 2]"]
NUMBERS = [
    "0",
    "0.0",
    "3",
    "-7",
    "42",
    "42%",
    "0.42",
    "2020",
    "1,200",
    "1200",
    "1e3",
    "1_000",
    ".5",
    "nan",
    "inf",
]
CHOICES = ["cat", "dog", "bird", "fish", "red car", "blue"]
LETTER_FORMS = [
    "{l}", "{lower}", "{l}.", "{lower}.", "({l})", "{l}) {text}", "{l}. {text}", "Answer: {l}", "{text}", "{l}{l}",
    "The answer is {l}", "Option {l} fits", "It is {l}", "I pick [{l}]", "**{l}**", "Not {l}.", "", "Unsure",
]  # fmt: skip


def load(path):
    """The names that a file of the package defines. Its decorators only register them."""
    registry = mock.Mock(
        **{f"register_{kind}": lambda *_, **__: lambda f: f for kind in ["metric", "aggregation"]}
    )
    absent = {"lmms_eval.api.registry": registry, "lmms_eval.llm_judge": mock.Mock()}
    file = importlib.metadata.distribution("lmms-eval").locate_file(f"lmms_eval/{path}")
    with pytest.MonkeyPatch.context() as patch:
        for name, module in absent.items():
            patch.setitem(sys.modules, name, module)
        return runpy.run_path(str(file))


def varied(rng, gold):
    at = rng.randrange(len(gold))
    near = [gold[:at] + gold[at + 1 :], gold[:at] + "x" + gold[at:], gold[:at], gold.replace(" ", " \t ")]
    dressed = [
        gold,
        gold.upper(),
        gold.lower(),
        f" {gold}\n",
        f"{gold}.",
        f"{gold}%",
        f"{gold} %",
        f"It is {gold}",
    ]
    scaled = []
    if gold.lstrip("-").replace(".", "").isdigit():
        scaled = [str(float(gold) * factor) for factor in [0.949, 0.95, 0.97, 1.05, 1.051, 100, -1]]
    return rng.choice([*near, *dressed, *scaled, rng.choice(WORDS + NUMBERS)])


def lettered(rng):
    """A line with choices, the right one's index, and the letter that the reply was made from."""
    choices = rng.sample(CHOICES, rng.randint(2, 4))
    right, said = rng.randrange(len(choices)), rng.randrange(len(choices))
    letter = "ABCD"[said]
    reply = rng.choice(LETTER_FORMS).format(l=letter, lower=letter.lower(), text=choices[said])
    return {"choices": choices, "gold": choices[right], "response": reply}, right, letter


def chartqa(rng, package):
    gold = rng.choice(WORDS + NUMBERS)
    reply = varied(rng, gold)
    scores = package["chartqa_process_results"]({"type": "human_test", "answer": gold}, [reply.strip()])
    return {"gold": gold, "response": reply}, scores["relaxed_overall"]


def docvqa(rng, package):
    gold = rng.sample(WORDS + NUMBERS, rng.randint(1, 3))
    reply = varied(rng, rng.choice(gold))
    return {"gold": gold, "response": reply}, package["anls"](gold, [reply.strip()])["anls"]


def scienceqa(rng, package):
    line, right, _ = lettered(rng)
    document = {"choices": line["choices"], "answer": right}
    return line, package["sqa_process_results"](document, [line["response"]])["exact_match"]


def vstar(rng, package):
    line, right, _ = lettered(rng)
    document = {"label": "ABCD"[right], "text": "", "question_id": 0}
    return line, package["vstar_process_results"](document, [line["response"]])["vstar_overall_acc"]["score"]


def mathvista(rng, package):
    """The package has a language model extract answers; in its place stands what the reply was made from."""
    if rng.random() < 0.4:
        line, _, letter = lettered(rng)
        gives_none = line["response"] in ["", "Unsure", letter * 2, f"Not {letter}."]
        said = "" if gives_none else letter
        fields = {"question_type": "multi_choice", "answer_type": "text", "precision": 0}
    else:
        value, precision = rng.randint(-3000, 3000) / 1000, rng.choice([0, 1, 2])
        said = f"{value + rng.choice([0, 0, 0.004, 0.05, 0.5]):.3f}"
        reply = rng.choice(["{}", " {}\n", "The answer is {}.", "It is {} cm", "\\boxed{{{}}}"]).format(said)
        line = {"gold": str(round(value, precision) if precision else int(value)), "response": reply}
        answer_type = "float" if precision else "integer"
        fields = {"question_type": "free_form", "answer_type": answer_type, "precision": precision}
    evaluator = package["MathVistaEvaluator"]()
    evaluator.get_chat_response = lambda *_, **__: said
    choices = line.get("choices", [])
    extracted = evaluator.extract_answer(line["response"].strip(), fields | {"choices": choices, "query": ""})
    prediction = evaluator.normalize_extracted_answer(extracted, choices, **fields)
    return line | {"benchmark_fields": fields}, evaluator.safe_equal(prediction, line["gold"])


@pytest.mark.parametrize(
    ("benchmark", "metric", "make", "path"),
    [
        ("chartqa", "relaxed_accuracy", chartqa, "tasks/chartqa/utils.py"),
        ("docvqa", "anls", docvqa, "api/metrics.py"),
        ("infovqa", "anls", docvqa, "api/metrics.py"),
        ("scienceqa", "exact_match", scienceqa, "tasks/scienceqa/utils.py"),
        ("vstar", "vstar_accuracy", vstar, "tasks/vstar_bench/utils.py"),
        ("mathvista", "mathvista_accuracy", mathvista, "tasks/mathvista/mathvista_evals.py"),
    ],
)
def test_scores_equal_the_package(samesight, tmp_path, benchmark, metric, make, path):
    rng, package = random.Random(benchmark), load(path)
    cases = [make(rng, package) for _ in range(REPLIES_EACH)]
    shared = {"question": "What is the value?", "benchmark": benchmark}
    lines = [json.dumps(shared | line | {"id": str(index)}) for index, (line, _) in enumerate(cases)]
    (tmp_path / "replies.jsonl").write_text("\n".join(lines))

    samesight("score", tmp_path / "replies.jsonl", "--out", tmp_path / "out")

    scored = map(json.loads, (tmp_path / "out/predictions.jsonl").read_bytes().splitlines())
    ours = {int(line["id"]): line["official"][metric] for line in scored}
    assert [case for index, case in enumerate(cases) if abs(ours[index] - case[1]) > 1e-12] == []
    assert 0.05 < sum(ours.values()) / REPLIES_EACH < 0.9, "the replies should be a mix of right and wrong"

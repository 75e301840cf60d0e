"""Refilling a range."""

import math

import pytest

from spanfill.engine.edits.refill import NothingBetter, refill
from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import ModelChoice, Score
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.text.edits import apply_edits
from tests.scripted import ScriptedDenoiser

PYTHON = language_for_id("python")


def infiller(denoiser):
    return Infiller(lambda: denoiser, Settings()) if denoiser else None


def refills(denoiser, marked, language="python", message=""):
    before, old, after = marked.split("|")
    text, span = before + old + after, (len(before), len(before + old))
    fixes = refill(text, language_for_id(language), *span, infiller(denoiser), message)
    assert not any(fix.safe for fix in fixes)
    return [apply_edits(text, fix.edits) for fix in fixes]


def believing(chances):
    """It writes all of the texts, and gives any other next to no chance."""
    return ScriptedDenoiser(*chances, score=lambda canvas, text: math.log(chances.get(text, 1e-6)))


def test_refills_are_verified():
    denoiser = ScriptedDenoiser("a +", "", "a + b", "(a * b")
    assert refills(denoiser, "def f(a, b):\n    return |a - b|\n") == ["def f(a, b):\n    return a + b\n"]
    assert refills(ScriptedDenoiser("a +"), "def f(a, b):\n    return |a - b|\n") == []


@pytest.mark.parametrize(
    "chances",
    [
        {"size += step": 0.9, "size += 1": 0.08},
        {"size += step": 0.02, "size += 1": 0.6},
        {"size+=step": 0.6, "size += 1": 0.3},
        {"size += step": 0.9},
        {"size += 1": 0.01},
        {"continue": 0.2},
    ],
    ids=["it wins", "it is close", "it is respaced", "it is alone", "a long shot", "an unsure rewrite"],
)
def test_the_present_text_stays_unless_it_is_clearly_beaten(chances):
    with pytest.raises(NothingBetter, match="would write the same"):
        refills(believing(chances), "for step in steps:\n    |size += step|\n")


@pytest.mark.parametrize(("new", "chance"), [("size += step", 0.4), ("print(step)", 0.5)])
def test_a_clear_winner_is_offered_under_its_name(new, chance):
    text = "for step in steps:\n    size -= step\n"
    (fix,) = refill(text, PYTHON, text.index("size"), len(text), infiller(believing({new: chance})))
    assert fix.title == f"Replace `size -= step` with `{new}`"


def test_one_unlikely_word_among_many_lines_is_written_again():
    def score(requests, cancelled):
        def of(text):
            at = text.find("-")
            return Score(-900.0, ((0, 1, -1.0), (at - 1, at + 1, -9.0))) if at > 0 else Score(-890.0)

        return [[of(text) for text in request.texts] for request in requests]

    denoiser = ScriptedDenoiser(lambda request: ["+"] if request.canvas.tail == " 2" else ["pass"])
    denoiser.score = score
    marked = "if x:\r\n\t|a = 1\r\n\tb = a - 2\r\n\tc = 3|\r\n"
    assert refills(denoiser, marked) == [marked.replace("|", "").replace("-", "+")]


def test_a_similar_name_does_not_oust_one_that_nobody_objects_to():
    with pytest.raises(NothingBetter):
        refills(believing({"item": 0.4, "items": 0.3}), "for item in items:\n    print(|item|)\n")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("lines", "filling"), [(2, "a = 1"), (3, "pass"), (5, "a = 1\n\nb = 2")])
def test_lines_do_not_collapse(lines, filling, ending):
    selected = ending.join(f"{name} = 1" for name in "abcde"[:lines])
    with pytest.raises(NothingBetter):
        refills(believing({filling: 0.99}), f"|{selected}|{ending}")


def test_a_model_that_cannot_score_is_taken_at_its_word():
    def endpoint(*fillings):
        return ScriptedDenoiser(*fillings, score=lambda canvas, text: -1.0)

    assert refills(endpoint("a + b"), "c = |a - b|\n") == ["c = a + b\n"]
    with pytest.raises(NothingBetter):
        refills(endpoint("a - b", "a + b"), "c = |a - b|\n")


def test_a_refill_keeps_the_selection_s_edges_and_the_file_s_whitespace():
    denoiser = ScriptedDenoiser("if a:\n        c()")
    found = refills(denoiser, "def f(a):\r\n|\tif a:\r\n\t\tb()\r\n|\treturn a\r\n")
    assert found == ["def f(a):\r\n\tif a:\r\n\t\tc()\r\n\treturn a\r\n"]


def test_prose_is_refilled():
    assert refills(ScriptedDenoiser("mat ("), "The cat sat on the |hat|.", "markdown") == [
        "The cat sat on the mat (."
    ]


@pytest.mark.parametrize("marked", ["total = 1\nprint(|totl|)\n", "total = 1\nprint(to||tl)\n"])
@pytest.mark.parametrize("denoiser", [None, ScriptedDenoiser(("1", 0.001))])
def test_a_misspelled_name_gets_the_similar_one_first(denoiser, marked):
    assert refills(denoiser, marked, message="Undefined name `totl`")[0] == "total = 1\nprint(total)\n"


def test_the_other_tool_s_own_suggestion_is_offered():
    message = "Property 'lenght' does not exist on type 'string'. Did you mean 'length'?"
    assert refills(None, "f(a.|lenght|);\n", "typescript", message) == ["f(a.length);\n"]


@pytest.mark.parametrize(("start", "stop", "cause"), [(0, 3000, "at most 2,000"), (5, 9000, "not within")])
def test_bad_ranges(start, stop, cause):
    with pytest.raises(InputError, match=cause):
        refill("a = 1\n" * 1000, PYTHON, start, stop, infiller(ScriptedDenoiser()))


@pytest.mark.model
def test_the_real_model_refills():
    from spanfill.engine.models.supply.loader import load_denoiser

    denoiser = load_denoiser(ModelChoice("modernbert-base"))
    text = "import numpy as np\n\n\ndef mean(values):\n    return np.sum(values) / len(values)\n"
    wrong = text.replace("len(values)", "len(xs)")
    fixes = refill(wrong, PYTHON, wrong.index("xs"), wrong.index("xs") + 2, infiller(denoiser))
    assert text in [apply_edits(wrong, fix.edits) for fix in fixes]
    summing = "def add_up(values):\n    total = 0\n    for value in values:\n        |{}|\n    return total\n"
    with pytest.raises(NothingBetter):
        refills(denoiser, summing.format("total += value"))
    mended = summing.format("total += value").replace("|", "")
    assert refills(denoiser, summing.format("total -= value"))[0] == mended

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.gate import confidence_of, probability_for
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.repeats import likeliest_repeat
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Candidate, ModelInfo
from tests.scripted import ScriptedDenoiser

OPENING = "    lock.acquire()\n    shelf = open_shelf(path)\n"
FIRST = f"def first(path):\n{OPENING}    shelf.verify(path, strict=True)\n    return shelf\n"
FILLER = "".join(f"value_{number} = {number}\n" for number in range(30))
UNSURE = ("close()", 0.1)


def file_with(line, between=FILLER):
    return f"{FIRST}{between}def second(path):\n{OPENING}{line}\n    return shelf\n"


def complete(denoiser, marked, **options):
    return Completer(denoiser, Settings()).complete(Hole(*marked.split("‸"), "python", **options))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("    shelf.‸", "verify(path, strict=True)"),
        ("    shelf.verify(‸)", "path, strict=True"),
        ("    sh‸", "elf.verify(path, strict=True)"),
    ],
)
def test_a_line_out_of_the_models_view_is_repeated(line, expected):
    denoiser = ScriptedDenoiser(UNSURE)
    done = complete(denoiser, file_with(line))
    assert (done.text, done.show) == (expected, True)
    assert denoiser.requests[0].drafts == (expected,)


@pytest.mark.parametrize(("ending", "indent"), [("\r\n", "    "), ("\r", "\t"), ("\n", "\t")])
def test_a_repeat_keeps_the_files_whitespace(ending, indent):
    marked = file_with("‸").replace("\n", ending).replace("    ", indent)
    denoiser = ScriptedDenoiser(("    close()", 0.01))
    assert likeliest_repeat(*marked.split("‸")).text == "    shelf.verify(path, strict=True)"
    assert complete(denoiser, marked.replace("‸", f"{indent}shelf.‸")).text == "verify(path, strict=True)"


def test_the_source_whose_neighbours_match_wins_over_a_nearer_one():
    marked = file_with("    shelf.‸", f"{FILLER}def other(shelf):\n    shelf.clear()\n")
    assert likeliest_repeat(*marked.split("‸")).text == "verify(path, strict=True)"


def test_a_line_that_the_model_saw_and_passed_over_counts_for_less():
    far, near = (complete(ScriptedDenoiser(), file_with("    shelf.‸", gap)) for gap in (FILLER, ""))
    assert near.confidence < far.confidence


@pytest.mark.parametrize(
    ("filling", "expected"),
    [
        (("close()", 0.99), "close()"),
        (("", 0.7), ""),
        (
            Candidate("verify(path, strict=True)\n    return 1", -0.5, (-0.1,)),
            "verify(path, strict=True)\n    return 1",
        ),
    ],
    ids=["is surer", "wants nothing", "says more"],
)
def test_the_model_has_its_way_where_it(filling, expected):
    assert complete(ScriptedDenoiser(filling), file_with("    shelf.‸")).text == expected


def test_a_finished_line_is_not_lengthened():
    marked = file_with(
        "    shelf.verify(path, strict=True)‸", f"{FILLER}shelf.verify(path, strict=True).log()\n"
    )
    assert likeliest_repeat(*marked.split("‸")).text == ""


def test_a_repeat_obeys_the_parser_and_the_token_limit():
    assert complete(ScriptedDenoiser(UNSURE), file_with("    shelf.‸"), max_tokens=4).text == "close()"
    broken = file_with("    shelf.‸").replace("strict=True", "strict==,")
    assert complete(ScriptedDenoiser(UNSURE), broken).text == "close()"


def test_a_repeats_confidence_does_not_depend_on_the_models_calibration():
    plain, calibrated = ScriptedDenoiser(), ScriptedDenoiser()
    calibrated.info = ModelInfo("scripted", "cpu", "float32", {"slope": 1.2, "intercept": 0.7})
    one, other = (complete(denoiser, file_with("    shelf.‸")) for denoiser in (plain, calibrated))
    assert one.show
    assert one.confidence == pytest.approx(other.confidence)


def test_the_gate_can_be_inverted():
    calibration = {"slope": 0.8, "intercept": -0.4}
    assert confidence_of(math.log(probability_for(0.6, calibration)), calibration) == pytest.approx(0.6)


PIECES = st.lists(
    st.sampled_from(["a = f(b)", "a = f(", ")", " ", "\t", "\n", "\r\n", "\r", "é", "\ufeff", "\ud800"])
)


@given(PIECES, PIECES)
def test_any_text_gives_one_printable_line_of_the_file_and_a_chance(before, after):
    prefix, suffix = "".join(before), "".join(after)
    repeat = likeliest_repeat(prefix, suffix)
    assert 0 <= repeat.chance < 1
    assert repeat.text.expandtabs().isprintable()
    assert repeat.text.strip() in f"{prefix}\n{suffix}"

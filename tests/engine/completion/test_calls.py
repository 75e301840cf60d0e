import math

import pytest

from spanfill.engine.completion.calls import call_candidates, guess_call
from spanfill.engine.completion.gate import LEAST_USEFUL_PROBABILITY, SHOW_FROM
from spanfill.engine.models.interface import Candidate
from spanfill.engine.syntax.languages import language_for_id

DEFINITIONS = """def zorvel(ledger, rate, strict=False):
def zorbak(rate):
class Tank:
def __init__(self, rate):
def drain(self, rate: dict[str, int], *more):
def lack(rate, other):"""


def guess(text, definitions=DEFINITIONS, language="python"):
    return guess_call(definitions, *text.split("‸"), language_for_id(language))


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("x = zorvel(‸)", "old_ledger, rate"),
        ("x = zorvel(‸", "old_ledger, rate)"),
        ("x = zorvel(old_ledger, ‸)", "rate"),
        ("print(zorv‸)", "el(old_ledger, rate)"),
        ("x = Tan‸", "k(rate)"),
        ("tank.drain(‸)", "rate"),
        ("x = zor‸", ""),
        ("x = ‸", ""),
        ("x = lack(‸)", ""),
        ("x = zorvel(1, ‸)", ""),
        ("x = zorvel(‸a, b)", ""),
        ("x = zorvel(old_ledger, rate‸)", ""),
        ("print(zorv‸", ""),
        ("# zorv‸", ""),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_guesses(line, wanted, ending):
    text = "def a(other):\n    pass\n"
    text += f"def f(rate):\n    old_ledger = g()  # other\n    if rate:\n        {line}\n"
    assert guess(text.replace("\n", ending)) == wanted


@pytest.mark.parametrize(("from_model", "shown"), [("rate", True), ("1", False)])
def test_a_guess_is_sure_enough_to_show_only_if_the_model_agrees(from_model, shown):
    (candidate,) = call_candidates("rate", "def f(rate):\n    zorbak(", [Candidate(from_model, -3.0)])
    assert (candidate.text, math.exp(candidate.log_probability) >= SHOW_FROM) == ("rate", shown)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("x = ‸\n    return x\ndef g(rate):", "zorvel(old_ledger, rate)"),
        ("return ‸", "zorvel(old_ledger, rate)"),
        ("x = ‸\n    return rate", ""),
        ("print(old_ledger)\n    x = ‸", ""),
        ("‸", ""),
        ("if size == ‸", ""),
    ],
)
def test_with_no_name_typed_only_variables_that_nothing_reads_are_passed(body, wanted):
    assert guess(f"def f(rate, size, old_ledger):\n    {body}\n") == wanted


def test_a_guess_with_no_name_typed_is_never_sure():
    call = "zorvel(ledger, rate)"
    (candidate,) = call_candidates(call, "def f(rate, ledger):\n    x = ", [Candidate(call, -9.0)])
    assert math.exp(candidate.log_probability) < LEAST_USEFUL_PROBABILITY


def test_no_guess_between_two_variables_or_for_recursion():
    assert guess("def f(old_rate, new_rate):\n    zorbak(‸)") == ""
    assert guess("def zorbak(rate):\n    zorbak(‸)") == ""


@pytest.mark.parametrize(
    ("language", "signature", "start", "wanted"),
    [
        ("java", "int vunk(Map<A, B> b, int a) {", "void f(int a) {\n  M b = g();\n", "k(b, a);"),
        ("c", "int vunk(struct b *, int);", "void f(int a) {\n  int b;\n", ""),
        ("go", "func (s *S) vunk(b, a int) error {", "func f(a, b int) {\n", "k(b, a)"),
        ("typescript", "export const vunk = async (b: B, a: A) => {", "function f(a, b) {\n", "k(b, a)"),
    ],
)
def test_other_languages(language, signature, start, wanted):
    assert guess(f"{start}  vun‸\n}}", signature, language) == wanted

import pytest

from spanfill.engine.completion.calls import call_candidates, guess_call
from spanfill.engine.completion.gate import SHOW_FROM, confidence_of
from spanfill.engine.completion.hole import Hole
from spanfill.engine.models.interface import Candidate
from spanfill.engine.syntax.languages import language_for_id

DEFINITIONS = """def zorvel(ledger, rate, strict=False):
def zorbak(rate):
class Tank:
def __init__(self, rate):
def drain(self, rate: dict[str, int], *more):
def lack(rate, other):"""


def guess(text, definitions=DEFINITIONS, language="python"):
    return guess_call(Hole(*text.split("‸"), language, definitions=definitions), language_for_id(language))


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


@pytest.mark.parametrize("calibration", [{}, {"slope": 1.1, "intercept": 0.7}, {"intercept": -1.0}])
@pytest.mark.parametrize(("from_model", "shown"), [("rate", True), ("1", False)])
def test_with_any_calibration_a_guess_is_shown_only_if_the_model_agrees(from_model, shown, calibration):
    (candidate,) = call_candidates("rate", [Candidate(from_model, -3.0)], calibration)
    assert (confidence_of(candidate.log_probability, calibration) >= SHOW_FROM) == shown


def test_strings_and_comments_hold_no_variables_parameters_or_brackets():
    assert guess("def f():\n    '''\n    the rate\n    '''  #rate\n    zorbak(‸)") == ""
    assert guess("def f(rate):\n    join(‸)", 'def join(rate, sep=", x"):') == "rate"
    assert guess("def f(rate):\n    x = '(' + zorbak(‸)") == "rate"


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


def test_after_a_modules_dot_the_function_whose_parameters_are_in_scope_is_guessed():
    functions = "def refund(ticket):\ndef levy(order):\ndef reset():"
    assert guess("import tariffs\ndef f(order):\n    return tariffs.‸", functions) == "levy(order)"
    assert guess("import tariffs\ndef f(order, ticket):\n    return tariffs.‸", functions) == ""
    assert guess("def f(order, tariffs):\n    return tariffs.‸", functions) == ""

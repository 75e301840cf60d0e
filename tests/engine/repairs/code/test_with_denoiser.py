"""What the denoiser adds to repair."""

import sys

import pytest

from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import ModelChoice
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.text.edits import apply_edits
from tests.scripted import ScriptedDenoiser

PYTHON = language_for_id("python")


def repairer(denoiser):
    return Repairer(lambda: denoiser, Settings())


def preferring(wanted):
    return lambda canvas, text: -1.0 if wanted in canvas.typed + text + canvas.tail else -30.0


def test_a_plain_fault_needs_no_model():
    engine = Repairer(lambda: pytest.fail("the model was asked for"), Settings())
    assert engine.repair("def f(a)\n    return a\n", PYTHON).text == "def f(a):\n    return a\n"


@pytest.mark.parametrize("wanted", ["a + b", "a - b"])
def test_the_model_chooses_among_verified_edits(wanted):
    engine = repairer(ScriptedDenoiser(score=preferring(wanted)))
    text = "def f(a, b):\n    return {}\n"
    assert engine.repair(text.format("a  b"), PYTHON, unsafe=True).text == text.format(wanted)


def test_a_name_that_the_model_makes_up_is_unsafe():
    engine = repairer(ScriptedDenoiser("numpy", "import (", score=preferring("numpy")))
    repair = engine.repair("import  as np\n", PYTHON)
    assert not repair.fixes
    assert apply_edits(repair.text, repair.withheld[0].edits) == "import numpy as np\n"


def test_a_refill_may_not_delete_the_line():
    text = "x = 1\nThis is the part where we explain what all of the code above is for\n"
    assert repairer(ScriptedDenoiser("", "pass", "None")).repair(text, PYTHON, unsafe=True).text == text


@pytest.mark.model
def test_the_real_model_repairs():
    from spanfill.engine.models.supply.loader import load_denoiser

    denoiser = load_denoiser(ModelChoice("modernbert-base"))
    engine = repairer(denoiser)
    text = "import numpy as np\n\n\ndef mean(values):\n    return np.sum(values) / len(values)\n"
    # The file names no module, so only the model can. Which one it picks varies with the adapter.
    with_a_module = [text.replace("numpy", name) for name in ("numpy", *sys.stdlib_module_names)]
    assert engine.repair(text.replace("numpy", ""), PYTHON, unsafe=True).text in with_a_module

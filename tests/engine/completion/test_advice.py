"""What the partner's opinions do to a completion."""

import pytest

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.errors import ModelError
from spanfill.engine.files.settings import Settings
from tests.scripted import PartneredDenoiser

GUESSES = ("a", 0.3), ("b", 0.2)


def complete(denoiser, **options):
    return Completer(denoiser, Settings(time_limit_ms=0)).complete(
        Hole("x = ", "\ny = x\n", "python", **options)
    )


@pytest.mark.parametrize(
    ("opinions", "own", "best"),
    [
        ({"a": (-2, -20), "b": (-2, -5), "c": (-2, -20)}, "c", "b"),
        ({"a": (-15, -20), "b": (-15, -20), "c": (-0.1, -5)}, "c", "c"),
        ({"a": (-9, -20), "b": (-15, -20), "c +": (-0.1, -5)}, "c +", "a"),
    ],
)
def test_the_partner_judges_and_proposes_and_its_line_is_verified(opinions, own, best):
    assert complete(PartneredDenoiser(*GUESSES, opinions=opinions, own=own), explicit=True).text == best


@pytest.mark.parametrize(
    ("quick", "options", "consulted"),
    [
        (False, {}, False),
        (False, {"patient": True}, True),
        (False, {"explicit": True, "patient": False}, False),
        (True, {}, True),
    ],
)
def test_a_keystroke_never_waits_for_a_slow_partner(quick, options, consulted):
    denoiser = PartneredDenoiser(*GUESSES, opinions={"a": (-1, -1), "b": (-1, -1)}, own="a", quick=quick)
    complete(denoiser, **options)
    assert bool(denoiser.consulted) == consulted


def test_the_denoisers_answer_stands_if_the_partner_fails():
    def fail(*_):
        raise ModelError("out of memory")

    denoiser = PartneredDenoiser(*GUESSES, opinions={}, own="")
    denoiser.consult = fail
    assert complete(denoiser, explicit=True).text == "a"

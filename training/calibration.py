"""Fits the gate on held-out code, so that a confidence is the chance of matching the author's text."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy

from spanfill.engine.completion.gate import log_odds
from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import Denoiser, never
from spanfill.engine.syntax.languages import language_for_id
from spanfill.training.corpus import Corpus
from spanfill.training.examples import draw_row
from spanfill.training.holes import ParsedFile, cut_hole

_LINES, _LEAST_PROBABILITY = 4, 0.05  # of a filling that counts in the fit
_PRIOR = numpy.array([1.0, 0.0])  # slope and intercept of a model that needs no correction
_PRIOR_STRENGTH, _NEWTON_STEPS = 4.0, 200  # chosen, not fitted; the first keeps a fit on few holes near it


class Guess(NamedTuple):
    odds: float | None  # None if the model found no filling
    is_right: bool


def guess(denoiser: Denoiser, hole: Hole, answer: str) -> Guess:
    infiller = Infiller(lambda: denoiser, Settings(context_tokens=384))
    mask = Mask(hole.prefix, "", hole.suffix, language_for_id(hole.language))
    (found,) = infiller.fill([mask], never, max_lines=_LINES, min_probability=_LEAST_PROBABILITY)
    if (best := next((one for one in found if one.text), None)) is None:
        return Guess(None, False)
    return Guess(log_odds(best.log_probability), is_start_of(mask.in_file(best.text), answer))


def calibrate(guesses: Sequence[Guess]) -> dict[str, float]:
    odds = [one.odds for one in guesses if one.odds is not None]
    matches = [one.is_right for one in guesses if one.odds is not None]
    slope, intercept = fit_logistic(odds, matches)
    return {"slope": round(slope, 3), "intercept": round(intercept, 3), "holes": len(odds)}


def held_out_holes(corpus: Corpus, seed: str) -> Iterator[tuple[Hole, str]]:
    """Holes of every kind, as an editor asks unprompted, with the text that was cut out."""
    rng = random.Random(seed)
    while True:
        file = ParsedFile(corpus.draw(rng))
        if (row := draw_row(file, rng)) is not None:
            cut = cut_hole(file, row, rng)
            prefix = "\n".join([*file.lines[: cut.rows.start], cut.typed])
            suffix = "\n".join([cut.tail, *file.lines[cut.rows.stop :]])
            yield Hole(prefix, suffix, file.language.id), cut.answer


def is_start_of(text: str, answer: str) -> bool:
    """In whole lines."""
    return f"{answer.rstrip()}\n".startswith(f"{text}\n")


def fit_logistic(inputs: Sequence[float], outcomes: Sequence[bool]) -> tuple[float, float]:
    """Slope and intercept, by Newton's method with the bound on the curvature that makes it converge."""
    features = numpy.column_stack((inputs, numpy.ones(len(inputs))))  # [holes, 2]
    curvature = features.T @ features / 4 + _PRIOR_STRENGTH * numpy.eye(2)
    weights = _PRIOR.copy()
    for _ in range(_NEWTON_STEPS):
        errors = (1 + numpy.tanh(features @ weights / 2)) / 2 - numpy.array(outcomes)
        weights -= numpy.linalg.solve(curvature, features.T @ errors + _PRIOR_STRENGTH * (weights - _PRIOR))
    return float(weights[0]), float(weights[1])

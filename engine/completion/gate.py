"""Turns a model's probability into a confidence, and decides what is shown unasked."""

import math
from collections.abc import Mapping

from spanfill.engine.models.interface import Candidate

# Chosen, not fitted. The slope and the intercept are fitted, and come with the adapter.
SHOW_FROM = 0.4  # of matching the author's text exactly; an equivalent line counts as a miss there
LEAST_USEFUL_PROBABILITY = 0.05  # no calibration lifts anything less likely over SHOW_FROM
_LEAST_SLOPE = 0.2  # a fit on very few holes can come out flat
_ONE_SPELLING = 0.9  # of a text's probability; the rest may lie with the same text in other tokens


def log_odds(log_probability: float) -> float:
    probability = min(max(math.exp(log_probability), 1e-6), 0.999)
    return math.log(probability / (1 - probability))


def confidence_of(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Platt scaling. A model that was never calibrated is taken at its word."""
    score = calibration.get("slope", 1.0) * log_odds(log_probability) + calibration.get("intercept", 0.0)
    return (1 + math.tanh(score / 2)) / 2


def probability_for(confidence: float, calibration: Mapping[str, float]) -> float:
    """The inverse of `confidence_of`."""
    slope = max(calibration.get("slope", 1.0), _LEAST_SLOPE)
    score = (log_odds(math.log(confidence)) - calibration.get("intercept", 0.0)) / slope
    return (1 + math.tanh(score / 2)) / 2


def candidate_with(confidence: float, text: str, calibration: Mapping[str, float]) -> Candidate:
    """For a guess of ours, whose chance is already known and must not be calibrated again."""
    return Candidate(text, math.log(probability_for(confidence, calibration)))


def least_shown_probability(calibration: Mapping[str, float]) -> float:
    """A filling only gets less likely as it grows, so an unasked search can give one up below this."""
    if calibration.get("slope", 0.0) <= 0:  # not fitted yet, and the fit needs the unlikely fillings too
        return LEAST_USEFUL_PROBABILITY
    return _ONE_SPELLING * probability_for(SHOW_FROM, calibration)

"""Turns all that is known of a suggestion into a confidence, and decides what is shown unasked."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spanfill.engine.models.interface import Candidate

# Of matching the author's text exactly; an equivalent line counts as a miss there.
SHOW_FROM = 0.4  # chosen, not fitted
# From the table that `training.gating` prints. Lower ones save few more keys, and are wrong more often.
START_FROM = 0.85
WHOLE_BEFORE_START = 0.75  # from here a whole span is shown though its start is surer
# Chosen, not fitted. The slope and the intercept are fitted, and come with the adapter.
LEAST_USEFUL_PROBABILITY = 0.05  # no calibration lifts anything less likely over SHOW_FROM
_LEAST_SLOPE = 0.2  # a fit on very few holes can come out flat
_ONE_SPELLING = 0.9  # of a text's probability; the rest may lie with the same text in other tokens


class Grounds(NamedTuple):
    """For one suggestion. Those of the partner are 0 if it was not consulted."""

    constant: float = 1.0
    odds: float = 0.0  # the log odds of the denoiser, with the vote in them
    length: float = 0.0  # the logarithm of its characters
    starts_line: float = 0.0
    is_start: float = 0.0
    start_odds: float = 0.0  # `odds` again, for a start
    consulted: float = 0.0
    consulted_odds: float = 0.0  # `odds` again
    share_odds: float = 0.0  # the log odds of its share of the candidates' merit
    partners_chance: float = 0.0


class Merits(NamedTuple):
    """For one candidate that the partner has judged. The first three are log probabilities."""

    denoiser: float
    partner: float  # damped
    lead_in: float
    unproposed: float  # by the denoiser
    partners_own: float


# From `python -m spanfill.training.gating`.
GATE = Grounds(-0.24, 0.99, 0.14, -0.49, -0.25, -0.04, -0.83, -0.63, 0.29, 1.95)
MERIT = Merits(1.04, 0.61, 0.23, -0.05, 0.11)
UNVOTED_MERIT = Merits(0.62, 0.99, 0.84, 0.13, 0.25)  # without the vote the denoiser is weaker


def weighed(weights: Sequence[float], values: Sequence[float]) -> float:
    return float(sum(map(operator.mul, weights, values)))


def gated(grounds: Grounds) -> float:
    return _chance(weighed(GATE, grounds))


def log_odds(log_probability: float) -> float:
    probability = min(max(math.exp(log_probability), 1e-6), 0.999)
    return math.log(probability / (1 - probability))


def calibrated_odds(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Platt scaling. A model that was never calibrated is taken at its word."""
    return calibration.get("slope", 1.0) * log_odds(log_probability) + calibration.get("intercept", 0.0)


def confidence_of(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Where neither the vote nor the partner had a say."""
    return _chance(calibrated_odds(log_probability, calibration))


def probability_for(confidence: float, calibration: Mapping[str, float]) -> float:
    """The inverse of `confidence_of`."""
    slope = max(calibration.get("slope", 1.0), _LEAST_SLOPE)
    return _chance((log_odds(math.log(confidence)) - calibration.get("intercept", 0.0)) / slope)


def candidate_with(confidence: float, text: str, calibration: Mapping[str, float]) -> Candidate:
    """For a guess of ours, whose chance is already known and must not be calibrated again."""
    return Candidate(text, math.log(probability_for(confidence, calibration)))


def least_shown_probability(calibration: Mapping[str, float]) -> float:
    """A filling only gets less likely as it grows, so an unasked search can give one up below this."""
    if calibration.get("slope", 0.0) <= 0:  # not fitted yet, and the fit needs the unlikely fillings too
        return LEAST_USEFUL_PROBABILITY
    return _ONE_SPELLING * probability_for(SHOW_FROM, calibration)


def _chance(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2

"""Turns a model's probability into a confidence, and decides what is shown unasked."""

import math
from collections.abc import Mapping

SHOW_FROM = 0.4  # of matching the author's text exactly; an equivalent line counts as a miss there
LEAST_USEFUL_PROBABILITY = 0.05  # no calibration lifts anything less likely over SHOW_FROM


def log_odds(log_probability: float) -> float:
    probability = min(max(math.exp(log_probability), 1e-6), 0.999)
    return math.log(probability / (1 - probability))


def confidence_of(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Platt scaling. A model that was never calibrated is taken at its word."""
    score = calibration.get("slope", 1.0) * log_odds(log_probability) + calibration.get("intercept", 0.0)
    return (1 + math.tanh(score / 2)) / 2

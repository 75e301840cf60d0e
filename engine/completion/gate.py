"""The one gate: turns what the models and the repository say of a text into the chance that it is right."""

import itertools
import math
import operator
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from spanfill.engine.models.interface import Candidate

# A confidence is the chance of matching the author's text exactly. An equivalent line counts as a miss.
SHOW_FROM = 0.4  # for a whole line
_LEAST_PROBABILITY, _MOST_PROBABILITY = 1e-3, 0.999
_LEAST_LOG_PROBABILITY = -5.0
_USUAL_LINE = 40  # characters


@dataclass(frozen=True)
class Evidence:
    """All that is known at one key. Texts start at the cursor, and have the canvas's whitespace."""

    typed: str  # the cursor's line so far
    denoiser: Candidate | None  # each model's likeliest text, with its marks
    partner: Candidate | None = None
    voted: str = ""  # the rest of the line that the repository agrees on
    nothing_missing: float = 0.0  # the denoiser's probability that the code is finished as it stands
    calibration: Mapping[str, float] = field(
        default_factory=dict
    )  # of the denoiser, and the gate's correction
    is_bare: bool = False  # the project has only a few lines to vote

    @property
    def is_denoisers_alone(self) -> bool:
        """Then the adapter's calibration holds, since the gate was fitted in real projects."""
        return self.is_bare and self.partner is None

    @property
    def is_finished(self) -> bool:
        return self.nothing_missing > 0.5


class Features(NamedTuple):
    """Of one line, or of its start. The odds are log odds, and the partner's features are 0 without one."""

    constant: float
    odds: float  # of the denoiser, with the vote in them
    has_partner: float
    odds_beside_partner: float  # `odds` again
    partners_odds: float
    lower_odds: float  # of the two models
    partner_disagrees: float
    partner_stopped: float  # before the text's end, though it agreed so far
    unseen_by_partner: float  # the logarithm of the characters that it did not write
    length: float  # the logarithm of its characters
    is_voted: float  # the repository's line has all of it


# From `python -m spanfill.training.gating`.
WEIGHTS = Features(-0.11, 0.77, 1.59, -0.84, 0.16, 0.56, -3.35, 1.9, -0.99, -0.35, 0.51)
LATER_LINES = (0.7, 0.25)  # the weights of the two values of `later_lines`


class _Support(NamedTuple):
    """What one model's text says of another text."""

    log_probability: float = 0.0  # of the start that they share
    disagrees: float = 0.0  # the probability that the model gives its own next token, where they part
    unseen: int = 0  # characters of the other text after that start


def confidence(evidence: Evidence, text: str) -> float:
    if evidence.is_denoisers_alone:
        return confidence_of(_support(evidence.denoiser, text).log_probability, evidence.calibration)
    first_line = text.partition("\n")[0]
    first = _chance(sum(map(operator.mul, WEIGHTS, features(evidence, first_line))))
    later = math.exp(sum(map(operator.mul, LATER_LINES, later_lines(evidence, text))))
    return _corrected(first * later, evidence)


def _corrected(chance: float, evidence: Evidence) -> float:
    """`spanfill eval --calibrate` shifts the log odds for the user's own models."""
    factor = math.exp(evidence.calibration.get("shift_partnered" if evidence.partner else "shift_alone", 0.0))
    return chance * factor / (1 + chance * (factor - 1))


def later_lines(evidence: Evidence, text: str) -> tuple[float, float]:
    """Their log probability after the first line, to the model that wrote them, and a cost for their size.

    A model is too sure of a long copy, since the user's next line is often the one that differs.
    """
    first_line, line_break, later = text.partition("\n")
    paths = (path for path in (evidence.partner, evidence.denoiser) if path and path.text.startswith(text))
    path = next(paths, None) if line_break else None
    value = _support(path, text).log_probability - _support(path, first_line).log_probability
    return value, -size_of(later) / _USUAL_LINE


def size_of(text: str) -> int:
    """The keys that it takes to type, given that the editor indents."""
    return sum(len(line.strip()) for line in text.split("\n"))


def features(evidence: Evidence, text: str) -> Features:
    own, theirs = _support(evidence.denoiser, text), _support(evidence.partner, text)
    has_partner = evidence.partner is not None
    odds = calibrated_odds(own.log_probability, evidence.calibration)
    partners_odds = has_partner * log_odds(theirs.log_probability)
    return Features(
        constant=1.0,
        odds=odds,
        has_partner=has_partner,
        odds_beside_partner=has_partner * odds,
        partners_odds=partners_odds,
        lower_odds=has_partner * min(odds, partners_odds),
        partner_disagrees=theirs.disagrees,
        partner_stopped=bool(theirs.unseen and not theirs.disagrees),
        unseen_by_partner=math.log1p(theirs.unseen),
        length=math.log(len(text.strip()) or 1),
        is_voted=evidence.voted.startswith(text),
    )


def _support(path: Candidate | None, text: str) -> _Support:
    if path is None:
        return _Support()
    shared = len(os.path.commonprefix([path.text, text]))
    marks = ((0, 0.0), *path.marks, (len(path.text) + 1, path.log_probability))
    if shared == len(text):
        return _Support(max(next(value for size, value in marks if size >= shared), _LEAST_LOG_PROBABILITY))
    (size, value), (_, after) = next(pair for pair in itertools.pairwise(marks) if pair[1][0] > shared)
    disagrees = math.exp(min(0.0, after - value)) if shared < len(path.text) else 0.0
    return _Support(max(value, _LEAST_LOG_PROBABILITY), disagrees, len(text) - size)


def log_odds(log_probability: float) -> float:
    probability = min(max(math.exp(log_probability), _LEAST_PROBABILITY), _MOST_PROBABILITY)
    return math.log(probability / (1 - probability))


def calibrated_odds(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Platt scaling. The slope and the intercept come with the adapter; without them nothing changes."""
    return calibration.get("slope", 1.0) * log_odds(log_probability) + calibration.get("intercept", 0.0)


def confidence_of(log_probability: float, calibration: Mapping[str, float]) -> float:
    """Where neither the vote nor the partner had a say."""
    return _chance(calibrated_odds(log_probability, calibration))


def _chance(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2

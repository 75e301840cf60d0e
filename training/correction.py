"""Corrects the gate for other models than it was fitted with: a slope and an intercept on its log odds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spanfill.engine.completion import gate
from spanfill.engine.completion.offer import cuts_of
from spanfill.engine.errors import InputError
from spanfill.training.calibration import fit_logistic
from spanfill.training.gating import KEY_WEIGHT, Recording, truth_at

LEAST_COMMITS = 4
_CASES = ("alone", "partnered")
_NAMES = {f"{case}_{part}" for case in _CASES for part in ("slope", "intercept")}


class _Example(NamedTuple):
    case: str
    odds: float
    is_right: bool
    weight: float


class Trial(NamedTuple):
    correction: dict[str, float]  # fitted on all commits
    held_out: list[Recording]  # in the given order, each with a correction that was fitted on other commits
    loss_before: float
    loss_after: float  # of `held_out`


def try_correction(recordings: Sequence[Recording]) -> Trial:
    """The commits are dealt into two halves. Each is judged with the fit on the other."""
    commits = list(dict.fromkeys(block.commit for block, _ in recordings))
    if len(commits) < LEAST_COMMITS:
        raise InputError(
            f"calibrating needs hunks of {LEAST_COMMITS} commits, and got {len(commits)}: give more --minutes"
        )
    halves = [commits.index(block.commit) % 2 for block, _ in recordings]
    dealt = list(zip(recordings, halves, strict=True))
    fitted = [_fit([one for one, half in dealt if half != judged]) for judged in (0, 1)]
    held_out = [_with(fitted[half], one) for one, half in dealt]
    return Trial(_fit(recordings), held_out, _loss(recordings), _loss(held_out))


def _fit(recordings: Sequence[Recording]) -> dict[str, float]:
    examples, correction = _examples([_with({}, one) for one in recordings]), dict[str, float]()
    for case in _CASES:
        own = [one[1:] for one in examples if one.case == case]
        if own:
            slope, intercept = fit_logistic(*zip(*own, strict=True))
            correction |= {f"{case}_slope": round(slope, 3), f"{case}_intercept": round(intercept, 3)}
    return correction


def _loss(recordings: Sequence[Recording]) -> float:
    """The mean surprise at whether a text was right, in nats."""
    examples = _examples(recordings)
    total = sum(
        one.weight * math.log1p(math.exp(-one.odds if one.is_right else one.odds)) for one in examples
    )
    return total / (sum(one.weight for one in examples) or 1)


def _examples(recordings: Sequence[Recording]) -> list[_Example]:
    """Each text that could have been offered."""
    found = []
    for block, recorded in recordings:
        for offset, evidence in recorded.items():
            cuts = {} if evidence.is_denoisers_alone else cuts_of(evidence)  # no correction applies there
            truth = truth_at(block, offset)
            for text in cuts:
                odds = gate.log_odds(math.log(gate.confidence(evidence, text) or math.ulp(0)))
                weight = (KEY_WEIGHT if evidence.typed.strip() else 1) / len(cuts) ** 0.5
                found.append(_Example(_CASES[bool(evidence.partner)], odds, truth.startswith(text), weight))
    return found


def _with(correction: Mapping[str, float], recording: Recording) -> Recording:
    """In place of the correction that was in use."""
    block, recorded = recording
    return block, {
        offset: replace(
            one, calibration={**{k: v for k, v in one.calibration.items() if k not in _NAMES}, **correction}
        )
        for offset, one in recorded.items()
    }

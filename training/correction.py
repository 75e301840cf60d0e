"""Corrects the gate for other models than it was fitted with, by a shift of its log odds.

The shift is chosen by typing hunks again. A fit of the likelihood made suggestions wrong more often.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spanfill.engine.errors import InputError
from spanfill.engine.models.interface import Denoiser
from spanfill.engine.replay.figures import FIGURES, difference, estimate
from spanfill.engine.replay.typist import TypingCounts
from spanfill.training.gating import Recording, typed_again

# Chosen, not fitted.
_LEAST_COMMITS = 4
_SHIFTS = (-0.3, 0.3, -0.6, 0.6, -1.0, -1.5, -2.5, -4.0)  # in a tie, the earlier wins
_AIM, _ENOUGH = 0.75, 0.72  # shares of suggestions that are right


class Trial(NamedTuple):
    correction: dict[str, float]  # chosen on all commits
    held_out: list[TypingCounts]  # of each hunk, with a correction that was chosen on other commits
    is_better: bool


def try_correction(
    recordings: Sequence[Recording], in_use: Sequence[TypingCounts], denoiser: Denoiser
) -> Trial:
    """The commits are dealt into two halves. Each is judged with the best correction for the other."""
    commits = list(dict.fromkeys(block.commit for block, _ in recordings))
    if len(commits) < _LEAST_COMMITS:
        raise InputError(
            f"calibrating needs {_LEAST_COMMITS} commits, and got {len(commits)}: give more --minutes"
        )
    halves = [commits.index(block.commit) % 2 for block, _ in recordings]
    only_the_partner = [(0.0, shift) for shift in _SHIFTS if denoiser.info.partner]
    pairs = [(0.0, 0.0), *only_the_partner, *zip(_SHIFTS, _SHIFTS, strict=True)]
    corrections = [{"shift_alone": alone, "shift_partnered": partnered} for alone, partnered in pairs]
    tallies = [
        [typed_again(*_with(correction, one), denoiser) for one in recordings] for correction in corrections
    ]

    def best(without: int | None) -> int:
        seen = ([one for one, half in zip(row, halves, strict=True) if half != without] for row in tallies)
        merits = [_merit(row, _AIM) for row in seen]
        return merits.index(max(merits))

    held_out = [tallies[best(without=half)][hunk] for hunk, half in enumerate(halves)]
    return Trial(corrections[best(None)], held_out, is_improvement(held_out, in_use))


def is_improvement(new: Sequence[TypingCounts], old: Sequence[TypingCounts]) -> bool:
    """The figure that decides has to gain beyond chance."""
    merit, old_merit = _merit(new, _ENOUGH), _merit(old, _ENOUGH)
    keys, right = FIGURES[:2]
    gain = difference(keys if merit[0] == old_merit[0] else right, new, old)
    return merit > old_merit and (gain is None or gain.is_beyond_chance)


def _merit(tallies: Sequence[TypingCounts], enough: float) -> tuple[float, float]:
    """First that enough suggestions are right, and then the keys that they save."""
    keys, right = (estimate(figure, tallies) for figure in FIGURES[:2])
    return min(right.share if right else 1.0, enough), keys.share if keys else 0.0


def _with(correction: Mapping[str, float], recording: Recording) -> Recording:
    block, recorded = recording
    return block, {
        at: replace(one, calibration={**one.calibration, **correction}) for at, one in recorded.items()
    }

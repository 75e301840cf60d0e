"""Turns the tallies of many blocks into shares, each with its uncertainty."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spanfill.engine.replay.typist import TypingCounts

_Z = 1.96  # standard deviations in a 95% interval
_LEAST_COMPARED = 5  # blocks


class Figure(NamedTuple):
    key: str  # in JSON
    label: str
    part: Callable[[TypingCounts], int]
    whole: Callable[[TypingCounts], int]


class Estimate(NamedTuple):
    share: float
    margin: float | None  # half the width of its 95% interval; None if too few blocks count

    @property
    def is_beyond_chance(self) -> bool:
        """For a difference."""
        return self.margin is not None and abs(self.share) > self.margin

    def __str__(self) -> str:
        return f"{self.share:.1%}" + ("" if self.margin is None else f" ±{100 * self.margin:.1f}")


FIGURES = (
    Figure("keys_saved", "Keys saved", lambda t: t.characters - t.keys, lambda t: t.characters),
    Figure("right", "Suggestions that are right", lambda t: t.right_offers, lambda t: t.offers),
    Figure("in_whole_lines", "Characters in whole lines", lambda t: t.in_whole_lines, lambda t: t.characters),
    Figure("in_blocks", "Characters in blocks", lambda t: t.in_blocks, lambda t: t.characters),
    Figure("blocks_right", "Blocks that are right", lambda t: t.right_block_offers, lambda t: t.block_offers),
    Figure(
        "keys_saved_in_time",
        "Keys saved in time",
        lambda t: t.saved_in_time or 0,
        lambda t: 0 if t.saved_in_time is None else t.characters,
    ),
)


def estimate(figure: Figure, tallies: Sequence[TypingCounts]) -> Estimate | None:
    """The keys of one block are much alike, so the uncertainty comes from how blocks differ."""
    count = sum(bool(figure.whole(tally)) for tally in tallies)
    if not count:
        return None
    share, pulls = _share(figure, tallies)
    return Estimate(share, _Z * math.hypot(*pulls) * math.sqrt(count / (count - 1)) if count > 1 else None)


def difference(
    figure: Figure, tallies: Sequence[TypingCounts], baseline: Sequence[TypingCounts]
) -> Estimate | None:
    """Both are of the same blocks, so what makes a block hard for both cancels out."""
    count = min(sum(bool(figure.whole(tally)) for tally in side) for side in (tallies, baseline))
    if not count:
        return None
    (share, pulls), (other, others_pulls) = _share(figure, tallies), _share(figure, baseline)
    if count < _LEAST_COMPARED:
        return Estimate(share - other, None)
    students_t = _Z + 2.4 / (count - 1) + 3 / (count - 1) ** 2  # within 1% from five blocks on
    error = math.dist(pulls, others_pulls) * math.sqrt(count / (count - 1))
    return Estimate(share - other, students_t * error)


def _share(figure: Figure, tallies: Sequence[TypingCounts]) -> tuple[float, list[float]]:
    """With how far each block pulls it."""
    total = sum(map(figure.whole, tallies))
    share = sum(map(figure.part, tallies)) / total
    return share, [(figure.part(tally) - share * figure.whole(tally)) / total for tally in tallies]

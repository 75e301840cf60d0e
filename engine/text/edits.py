"""The one type of edit, and how offsets move through edits. Offsets count characters."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    start: int
    stop: int
    text: str

    def moved(self, distance: int) -> "Edit":
        return Edit(self.start + distance, self.stop + distance, self.text)


def insertion(offset: int, text: str) -> Edit:
    return Edit(offset, offset, text)


def narrowed(text: str, start: int, stop: int, new: str) -> Edit:
    """The edit that puts `new` in place of `text[start:stop]`, less what they share at either end."""
    head, tail = shared_ends(text[start:stop], new)
    return Edit(start + head, stop - tail, new[head : len(new) - tail])


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for edit in in_order(edits):
        pieces += [text[done : edit.start], edit.text]
        done = edit.stop
    return "".join([*pieces, text[done:]])


class OffsetMap:
    """Between a text and what some edits, which do not overlap, make of it."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.edits = in_order(edits)
        self._growth = [0, *itertools.accumulate(len(e.text) - (e.stop - e.start) for e in self.edits)]
        self._old_stops = [edit.stop for edit in self.edits]
        self._new_stops = [
            stop + growth for stop, growth in zip(self._old_stops, self._growth[1:], strict=True)
        ]

    def forward(self, offset: int) -> int:
        """Where the character at `offset` is afterwards; if it is replaced, where its replacement ends."""
        at = bisect.bisect_right(self._old_stops, offset)
        is_replaced = at < len(self.edits) and self.edits[at].start <= offset
        return self._new_stops[at] if is_replaced else offset + self._growth[at]

    def backward(self, offset: int) -> int:
        """Where the character that is at `offset` afterwards was; if it is new, where its edit starts."""
        at = bisect.bisect_right(self._new_stops, offset)
        old = offset - self._growth[at]
        return min(old, self.edits[at].start) if at < len(self.edits) else old

    def overlaps(self, start: int, stop: int) -> bool:
        """Whether an edit changes this range of the old text, or inserts inside it."""
        at = bisect.bisect_right(self._old_stops, start)
        return at < len(self.edits) and self.edits[at].start < stop

    def placed_near(self, start: int, stop: int) -> Iterator[tuple[Edit, int, int]]:
        """The edits that touch this range of the new text, each with its own range there."""
        for at in range(bisect.bisect_left(self._new_stops, start), len(self.edits)):
            if (placed := self._new_stops[at] - len(self.edits[at].text)) > stop:
                break
            yield self.edits[at], placed, self._new_stops[at]


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    for at, (a, b) in enumerate(zip(one, other, strict=False)):
        if a != b:
            return at
    return min(len(one), len(other))


def shared_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    """How many items agree at the start, and then at the end."""
    head = shared_start(one, other)
    return head, shared_start(one[head:][::-1], other[head:][::-1])


def in_order(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    return tuple(sorted(edits, key=lambda edit: (edit.start, edit.stop)))

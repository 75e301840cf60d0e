"""Finds where the cursor's line, as far as it is written, occurs in this file and in the workspace."""

import functools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.similar_block import renamed_line
from spanfill.engine.index.passage import passage_of
from spanfill.engine.index.text_table import BARRIER, LONGEST_MATCH, TextTable
from spanfill.engine.index.texts import Shelf, sorted_table
from spanfill.engine.models.fitted import Floats, fitted_network
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.text.lines import line_end, line_start, lines_after, lines_before
from spanfill.engine.text.whitespace import to_plain

# Chosen, not fitted. All count characters.
_ABOVE, _BELOW = 36_000, 24_000  # of the cursor's own file
_LAST_LINES = 600
_SHORTEST_MATCH = 2
_COMPARED = 16  # at the start of two lines
# In lone functions of the tuning repositories, shorter matches than these cost more lines than they won.
_THIN = 2_000  # characters of a file that has no other beside it
_THIN_MATCH, _THIN_LINE = 24, 8  # any match; and one that takes in all of the line so far
_LINE = re.compile(rb"[^\n\0]*")
FEATURES = 12
_JUST_ABOVE = -500  # characters; where a copy is taken to stand


class Match(NamedTuple):
    rest: bytes  # of its line, with the line break unless a barrier comes first
    length: int  # of the match, which may reach back across lines
    text: bytes  # of its table
    stop: int  # where `rest` ends in that
    trust: float  # multiplies its votes; 1 unless it is a renamed copy


class _Place(NamedTuple):
    """Where a match ends."""

    text: bytes
    end: int
    length: int
    scope: int  # 0 for this file, 1 for those beside it, 2 for the rest
    distance: int = 0  # from the cursor, in this file; above is negative
    trust: float = 1.0


class MatchFinder:
    def __init__(self, hole: Hole) -> None:
        prefix, suffix, elsewhere = hole.prefix, hole.suffix, hole.elsewhere or ()
        start, end = line_start(prefix), line_end(suffix)
        table = _table(lines_before(prefix, start, _ABOVE), lines_after(suffix, end, _BELOW))
        self._shelves = [Shelf(table, numpy.ones(3, bool)), *elsewhere]
        self._language = language_for_id(hole.language)
        has_others = any(shelf.counts[: len(shelf.table.starts) - 1].any() for shelf in elsewhere)
        self.is_thin = not has_others and bool(table.starts[2] - table.starts[0] < _THIN)
        self.is_bare = sum(shelf.table.starts[-1] - shelf.table.starts[0] for shelf in self._shelves) < _THIN
        self._cursor = int(table.starts[1])
        self._above = bytes(table.passage(0)[-_LAST_LINES:])
        self.below = bytes(table.passage(1)[1 : 3 * LONGEST_MATCH]).split(b"\n")[:-1]
        self._typed = to_plain(prefix[max(start, len(prefix) - 2 * LONGEST_MATCH) :]).lstrip("\ufeff")
        self.tail = to_plain(suffix[: min(end, LONGEST_MATCH)]).rstrip().encode()
        self.is_asked = hole.explicit
        self.sources = table, *elsewhere, self._language, self.tail, self.is_asked

    def written(self, filling: str) -> bytes:
        """The text up to the end of `filling`, as the tables have it."""
        *lines, last = (self._typed + filling).split("\n")
        return self._above + passage_of("\n".join(lines))[1:] + last.lstrip().encode()

    def after(self, written: bytes) -> tuple[list[Match], Floats]:
        """The matches, and the evidence for each as [matches, FEATURES]."""
        *_, previous, line = (b"\n" + written).split(b"\n")
        previous_start, next_start = _number(previous), _number(b"".join(self.below[:1]))
        found, evidence = [], []
        shared = (math.log1p(len(line)) / 3, line[-1:].isalnum(), bool(self.tail))
        for text, end, length, scope, distance, trust in (
            *self._exact(written, line),
            *self._renamed(written),
        ):
            stop = _LINE.match(text, end).end()  # type: ignore[union-attr]  # it matches anywhere
            stop += text[stop] != BARRIER[0]
            if stop == end:
                continue
            start = text.rfind(b"\n", 0, end)
            before = text.rfind(b"\n", 0, max(0, start)) + 1
            found.append(Match(text[end:stop], length, text, stop, trust))
            evidence.append(
                (
                    length,
                    length > len(line),
                    max(0, length - len(line) - 1),
                    abs(distance),
                    scope == 0,
                    scope == 1,
                    distance > 0,
                    _likeness(previous_start, text[before : min(start, before + _COMPARED)]),
                    _likeness(next_start, text[stop : stop + _COMPARED].partition(b"\n")[0]),
                    *shared,
                )
            )
        rows = numpy.array(evidence, float).reshape(-1, FEATURES)
        rows[:, (0, 2, 3)] = numpy.log1p(rows[:, (0, 2, 3)]) / (3, 3, 8)
        return found, rows

    def weighed(self, written: bytes) -> tuple[list[Match], Floats]:
        """Each match votes in a few ways, with a weight in each that follows from its evidence."""
        found, evidence = self.after(written)
        trusts = numpy.array([match.trust for match in found])
        return found, numpy.exp(fitted_network("matches")(evidence)) * trusts[:, None]

    def _exact(self, written: bytes, line: bytes) -> Iterator[_Place]:
        shortest = _SHORTEST_MATCH
        if self.is_thin:
            shortest = min(_THIN_MATCH, len(line) + 1) if len(line) >= _THIN_LINE else _THIN_MATCH
        for scope, shelf in enumerate(self._shelves):
            ends, lengths = shelf.table.find(written)
            kept = (lengths >= shortest) & shelf.counts[shelf.table.passages_at(ends)]
            for end, length in zip(ends[kept].tolist(), lengths[kept].tolist(), strict=True):
                yield _Place(shelf.table.text, end, length, scope, 0 if scope else end - self._cursor)

    def _renamed(self, written: bytes) -> Iterator[_Place]:
        """The similar block's line votes as if it stood just above the cursor."""
        *above, typed = written.decode(errors="ignore").split("\n")[1:] or [""]
        tables = tuple(shelf.table for shelf in self._shelves[:2])
        copy = None if self.is_thin else renamed_line(tables, above, typed, self._language)
        if copy and copy.text.startswith(typed):
            start = b"\n" + typed.encode()
            text = b"\n" + copy.text.encode() + b"\n" + BARRIER
            yield _Place(text, len(start), len(start), 0, _JUST_ABOVE, copy.likeness**2)


@functools.lru_cache(maxsize=4)
def _table(*texts: str) -> TextTable:
    return sorted_table([passage_of(text) for text in texts])


def _number(line: bytes) -> int:
    return int.from_bytes(line[:_COMPARED].ljust(_COMPARED, b"\n"))


def _likeness(start: int, line: bytes) -> float:
    """The share of the first bytes that are the same before any differs."""
    return 1 - (start ^ _number(line)).bit_length() / (8 * _COMPARED)

"""A document's recent changes, line by line. They are the same however the editor delivered them."""

import difflib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from spanfill.engine.edits.next_edit.differences import likeness
from spanfill.engine.text.edits import shared_ends

# The limits are chosen, not fitted.
MAX_LINE = 500  # characters; a longer line is neither learnt from nor edited
_MAX_CHANGES = 200  # a rename is known only while the change that began it is kept
_MAX_HUNK = 40  # lines that one edit may rewrite; more is the work of a formatter or a checkout
_MAX_DIFFED = 2_000  # lines from the first to the last that one edit touches
_SAME_LINE = 0.3  # the likeness from which a new line counts as a version of an old one
_clock = itertools.count(1)


@dataclass(frozen=True)
class Change:
    """`old` is empty for a line that was added, and `new` for one that was deleted.

    In the history each is one line. In an offer each may be several, joined by LF.
    """

    row: int
    old: str
    new: str
    time: int = field(default=0, compare=False)  # orders the changes of all documents


@dataclass(frozen=True)
class Hunk:
    row: int
    old: tuple[str, ...]
    new: tuple[str, ...]

    def row_after(self, row: int) -> int:
        """Where a line of the old text is afterwards."""
        if row >= self.row + len(self.old):
            return row + len(self.new) - len(self.old)
        if row < self.row:
            return row
        kept = (
            change.row for change in self.changes if change.old == self.old[row - self.row] and change.new
        )
        return next(kept, min(row, self.row + max(len(self.new) - 1, 0)))

    @functools.cached_property
    def changes(self) -> tuple[Change, ...]:
        return tuple(_aligned(self))


@dataclass(frozen=True)
class _Run:
    """What the keys typed in one place add up to so far."""

    hunk: Hunk
    cursor: int  # the row of the last key
    time: int


class EditHistory:
    def __init__(self) -> None:
        self._finished: list[Change] = []
        self._runs: list[_Run] = []  # one for each cursor

    @property
    def changes(self) -> tuple[Change, ...]:
        """The oldest first. A change that was undone is not among them."""
        return tuple(_settled(self._finished, self._runs))

    def record(self, hunks: Sequence[Hunk]) -> None:
        """Takes the `hunks_between` the texts before and after one edit."""
        if not hunks:
            return
        if sum(len(hunk.old) for hunk in hunks if hunk.new) > _MAX_HUNK:
            self._finished, self._runs = [], []
            return
        continued = {hunk: next((run for run in self._runs if _goes_on(run, hunk)), None) for hunk in hunks}
        self._finished = _settled(self._finished, [r for r in self._runs if r not in continued.values()])
        self._runs, time = [], next(_clock)
        taken = set()
        for hunk in reversed(hunks):
            run = continued[hunk]
            whole = _joined(run.hunk, hunk) if run and run not in taken else hunk
            taken.add(run)
            growth = len(hunk.new) - len(hunk.old)
            below = [
                _Run(replace(r.hunk, row=r.hunk.row + growth), r.cursor + growth, time) for r in self._runs
            ]
            self._runs = [_Run(whole, hunk.row + max(len(hunk.new) - 1, 0), time), *below]
            self._finished = [replace(change, row=hunk.row_after(change.row)) for change in self._finished]

    def finish(self) -> None:
        """Makes the next key start a change of its own, even on the same line."""
        self._finished, self._runs = _settled(self._finished, self._runs), []


def hunks_between(row: int, old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """From the top down, with the rows of the old text. Both stretches of lines start at `row`."""
    head, tail = shared_ends(old, new)
    row, old, new = row + head, old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) <= 1 and max(len(old), len(new)) <= _MAX_HUNK:
        return [Hunk(row, tuple(old), tuple(new))] if old or new else []
    if len(old) == len(new):  # several cursors, far apart
        pairs = (Hunk(row + at, (a,), (b,)) for at, (a, b) in enumerate(zip(old, new, strict=True)) if a != b)
        few = list(itertools.islice(pairs, _MAX_HUNK + 1))
        if len(few) <= _MAX_HUNK and not {hunk.old for hunk in few} & {hunk.new for hunk in few}:
            return few
    if max(len(old), len(new)) > _MAX_DIFFED:
        return [Hunk(row, tuple(old), tuple(new))]
    blocks = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [Hunk(row + a, tuple(old[a:b]), tuple(new[c:d])) for tag, a, b, c, d in blocks if tag != "equal"]


def _goes_on(run: _Run, hunk: Hunk) -> bool:
    before = run.hunk
    if len(before.new) > _MAX_HUNK:
        return hunk.row == before.row and hunk.old == before.new  # a long paste is taken back
    if not hunk.old:
        return run.cursor <= hunk.row <= run.cursor + bool(before.new)
    is_of_a_copy = not before.old and hunk.old == before.new and hunk.row + len(hunk.old) == before.row
    return bool(before.new) and (is_of_a_copy or hunk.row <= run.cursor < hunk.row + len(hunk.old))


def _joined(first: Hunk, then: Hunk) -> Hunk:
    """The two overlap or touch."""
    lead = first.row - then.row
    old = then.old[: max(lead, 0)] + first.old + then.old[lead + len(first.new) :]
    new = first.new[: max(-lead, 0)] + then.new + first.new[len(then.old) - lead :]
    return Hunk(min(first.row, then.row), old, new)


def _settled(finished: list[Change], runs: Sequence[_Run]) -> list[Change]:
    changes = finished
    for run in runs:
        lines = dict(enumerate(run.hunk.new, run.hunk.row))
        for change in run.hunk.changes:
            # Keys that join lines and part them again leave an earlier change on the wrong one.
            strays = [c for c in changes if c.new and c.new == change.old != lines.get(c.row, c.new)]
            changes = [replace(c, row=change.row) if c in strays else c for c in changes]
            if change.old != change.new:
                changes = _followed_by(changes, replace(change, time=run.time))
    return changes[-_MAX_CHANGES:]


def _followed_by(changes: list[Change], last: Change) -> list[Change]:
    """An earlier change of the same line now leads to its new text, and is gone if that is its old one."""
    earlier = [change for change in changes if (change.row, change.new) == (last.row, last.old)]
    if undone := [at for at, change in enumerate(changes) if change in earlier and change.old == last.new]:
        later = {change for change in changes[undone[-1] :] if change in earlier}
        kept = (replace(c, new=last.new) if c in earlier else c for c in changes if c not in later)
        return [change for change in kept if change.old != change.new]
    return [*(replace(c, new=last.new) if c in earlier and c.new else c for c in changes), last]


def _aligned(hunk: Hunk) -> Iterator[Change]:
    """Pairs each new line with the old one that it came from. Blank lines count as absent."""
    old = [line for line in hunk.old[: 2 * _MAX_HUNK] if line.strip()]
    new = [(row, line) for row, line in enumerate(hunk.new[: 2 * _MAX_HUNK], hunk.row) if line.strip()]
    if any(len(line) > MAX_LINE for line in (*old, *(line for _, line in new))):
        return
    is_in_place = len(old) == len(new) and not set(old) & {line for _, line in new}
    sources = {at: at for at in range(len(new) * is_in_place)}  # by the new line
    pairs = () if is_in_place else itertools.product(range(len(old)), range(len(new)))
    alike = {(at, to): likeness(old[at], new[to][1]) + (old[at] == new[to][1]) for at, to in pairs}
    for at, to in sorted(alike, key=alike.__getitem__, reverse=True):
        if alike[at, to] >= _SAME_LINE and to not in sources and at not in sources.values():
            sources[to] = at
    yield from (Change(hunk.row, line, "") for at, line in enumerate(old) if at not in sources.values())
    yield from (
        Change(row, old[sources[to]] if to in sources else "", line) for to, (row, line) in enumerate(new)
    )

"""A text under repair: fixes made one after another, kept as edits of the original."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spanfill.engine.repairs.result import Fix, FixKind, apply_all, edits_of
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits, in_order


@dataclass(frozen=True)
class Revision:
    original: str
    text: str
    fixes: tuple[Fix, ...] = ()

    @classmethod
    def of(cls, original: str, fixes: Iterable[Fix] = ()) -> "Revision":
        fixes = tuple(fixes)
        return cls(original, apply_all(original, fixes), fixes)

    def then(self, fix: Fix) -> "Revision":
        """Adds a fix whose offsets are in `text`. It absorbs any earlier fix that it touches."""
        owner = {edit: index for index, old in enumerate(self.fixes) for edit in old.edits}
        offsets = self.offsets()
        placed = [(start, stop, edit) for edit, start, stop in offsets.placed_near(0, len(self.text))]
        spans = sorted([*placed, *((e.start, e.stop, None) for e in fix.edits)], key=lambda span: span[:2])
        fresh = iter(fix.edits)
        merged: list[Edit] = []
        untouched: list[Edit] = []
        absorbed: set[int] = set()
        shift = 0  # how much longer `text` is than the original, up to here
        for low, high, run in _runs(spans):
            old = [edit for edit in run if edit]
            new = [next(fresh).moved(-low) for edit in run if edit is None]
            start = low - shift
            shift += sum(len(edit.text) - (edit.stop - edit.start) for edit in old)
            if new:
                merged.append(Edit(start, high - shift, apply_edits(self.text[low:high], new)))
                absorbed.update(owner[edit] for edit in old)
            else:
                untouched += old
        edits = in_order([*merged, *(edit for edit in untouched if owner[edit] in absorbed)])
        whole = replace(joined([*(self.fixes[index] for index in sorted(absorbed)), fix]), edits=edits)
        kept = [old for index, old in enumerate(self.fixes) if index not in absorbed]
        fixes = tuple(sorted([*kept, whole], key=lambda one: one.edits[0].start))
        return Revision(self.original, apply_edits(self.text, fix.edits), fixes)

    def without(self, fix: Fix) -> "Revision":
        return Revision.of(self.original, (other for other in self.fixes if other is not fix))

    def offsets(self) -> OffsetMap:
        """Between the original and `text`."""
        return OffsetMap(edits_of(self.fixes))


def joined(fixes: Sequence[Fix]) -> Fix:
    """One fix that does the work of several of one text."""
    return Fix(
        "; ".join(dict.fromkeys(fix.title for fix in fixes)),
        in_order(edits_of(fixes)),
        max((fix.kind for fix in fixes), key=list(FixKind).index),
        tuple(reason for fix in fixes for reason in fix.unsafe_reasons),
        min(fix.confidence for fix in fixes),
        tuple(subject for fix in fixes for subject in fix.subjects),
    )


def _runs(spans: Iterable[tuple[int, int, Edit | None]]) -> Iterator[tuple[int, int, list[Edit | None]]]:
    """Groups ranges, which are in order, with those that they touch."""
    run: list[Edit | None] = []
    low = high = 0
    for start, stop, edit in spans:
        if run and start > high:
            yield low, high, run
            run = []
        low, high = low if run else start, max(high, stop)
        run.append(edit)
    if run:
        yield low, high, run

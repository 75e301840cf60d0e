"""A text under repair: fixes made one after another, kept as edits of the original."""

from collections.abc import Iterable
from dataclasses import dataclass

from spanfill.engine.repairs.result import Doubt, Fix
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits


@dataclass(frozen=True)
class Revision:
    original: str
    text: str
    fixes: tuple[Fix, ...] = ()

    @classmethod
    def of(cls, original: str, fixes: Iterable[Fix] = ()) -> "Revision":
        fixes = tuple(fixes)
        return cls(original, apply_edits(original, (edit for fix in fixes for edit in fix.edits)), fixes)

    def then(self, fix: Fix) -> "Revision":
        """Adds a fix whose offsets are in `text`. It absorbs any earlier fix that it touches."""
        owned = [(edit, index) for index, old in enumerate(self.fixes) for edit in old.edits]
        owned.sort(key=lambda pair: (pair[0].start, pair[0].stop))
        absorbed: set[int] = set()
        text, new = self.text, len(self.fixes)
        for edit in reversed(fix.edits):
            before, after = [], []
            shift_before = shift = 0  # how much longer `text` is than the original, up to here
            low, high = edit.start, edit.stop
            for old, index in owned:
                start = old.start + shift
                if start > edit.stop:
                    after.append((old, index))
                    continue
                shift += len(old.text) - (old.stop - old.start)
                if start + len(old.text) < edit.start:
                    before.append((old, index))
                    shift_before = shift
                else:
                    absorbed.add(index)
                    low, high = min(low, start), max(high, start + len(old.text))
            content = text[low : edit.start] + edit.text + text[edit.stop : high]
            owned = [*before, (Edit(low - shift_before, high - shift, content), new), *after]
            text = apply_edits(text, [edit])
        parts = [*(self.fixes[index] for index in sorted(absorbed - {new})), fix]
        merged = Fix(
            "; ".join(dict.fromkeys(part.title for part in parts)),
            tuple(edit for edit, index in owned if index == new or index in absorbed),
            all(part.safe for part in parts),
            min(part.confidence for part in parts),
            tuple(subject for part in parts for subject in part.subjects),
            next((doubt for doubt in Doubt if any(part.doubt is doubt for part in parts)), None),
            all(part.unwraps for part in parts),
        )
        kept = [old for index, old in enumerate(self.fixes) if index not in absorbed]
        return Revision(self.original, text, tuple(sorted([*kept, merged], key=lambda f: f.edits[0].start)))

    def without(self, fix: Fix) -> "Revision":
        return Revision.of(self.original, (other for other in self.fixes if other is not fix))

    def offsets(self) -> OffsetMap:
        """Between the original and `text`."""
        return OffsetMap(edit for fix in self.fixes for edit in fix.edits)

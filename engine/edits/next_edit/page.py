"""What the predictor is given of a document, and what it gives back."""

from dataclasses import dataclass, field

from spanfill.engine.edits.next_edit.differences import tokens_of
from spanfill.engine.edits.next_edit.feedback import Refusals
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit, narrowed


@dataclass(frozen=True, eq=False)
class Page:
    """A document, or a stretch of a long one. All rows are the document's."""

    text: str  # with LF line ends
    language: Language
    changes: tuple[Change, ...] = ()
    refusals: Refusals = field(default_factory=Refusals)
    first_row: int = 0


@dataclass(frozen=True)
class NextEdit:
    change: Change
    confidence: float
    everywhere: tuple[Change, ...] = ()  # the same change at all its sites in the page, this one included


def within_line(change: Change) -> Edit:
    """The whole tokens that differ, with offsets in the old line."""
    edit, old = narrowed(change.old, 0, len(change.old), change.new), change.old
    start, stop, growth = edit.start, edit.stop, len(change.new) - len(old)
    for line, shift in ((old, 0), (change.new, growth)):
        tokens = tokens_of(line)
        for first, last in zip(tokens.starts, tokens.stops, strict=True):
            start = first if first < start < last else start
            stop = last - shift if first < stop + shift < last else stop
    return Edit(start, stop, change.new[start : stop + growth])

"""What the predictor is given of a document, and the rules that it makes from the recent edits."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal, NamedTuple

from spanfill.engine.edits.next_edit.feedback import Refusals
from spanfill.engine.edits.next_edit.history import MAX_LINE, Change
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.symbols import Symbols, read_symbols
from spanfill.engine.text.edits import Edit, apply_edits, shared_ends
from spanfill.engine.text.lines import LineIndex

MASK = "\0"  # in a site's text, it stands for what the model is to write
WORD = re.compile(r"\w+")
RuleKind = Literal["rename", "swap", "analogy", "call", "use", "indent", "line"]
Evidence = dict[str, float]


@dataclass(frozen=True, eq=False)
class Page:
    """A document, or a stretch of a long one. Rows are the document's, and offsets are in `text`."""

    text: str  # with LF line ends
    language: Language
    changes: tuple[Change, ...] = ()
    refusals: Refusals = field(default_factory=Refusals)
    first_row: int = 0
    path: PurePath = field(default_factory=PurePath)
    max_sites: int = 40  # the nearest rows that one rule looks at; chosen, not fitted

    @functools.cached_property
    def symbols(self) -> Symbols:
        return read_symbols(self.text, self.language)

    @functools.cached_property
    def lines(self) -> dict[int, str]:
        """By row, without those that are blank, too long to edit, or hold a byte that is not text."""
        rows = enumerate(self.text.split("\n"), self.first_row)
        return {
            row: line for row, line in rows if len(line) <= MAX_LINE and line.strip() and "\0" not in line
        }

    @functools.cached_property
    def words(self) -> dict[str, list[int]]:
        """The rows that have each word."""
        rows: dict[str, list[int]] = {}
        for row, line in self.lines.items():
            for word in words_of(line):
                rows.setdefault(word, []).append(row)
        return rows

    def line(self, row: int) -> str:
        return self.lines.get(row, "")

    def rows_with(self, word: str) -> list[int]:
        return self.words.get(word, [])

    def nearest(self, rows: Iterable[int], here: int) -> list[int]:
        """As many as one rule looks at. Work goes down a file, so a row above counts as twice as far."""
        return sorted(rows, key=lambda row: max(row - here, 2 * (here - row)))[: self.max_sites]

    def start_of(self, row: int) -> int:
        return self._index.offset(max(row - self.first_row, 0), 0)

    def row_of(self, offset: int) -> int:
        return self._index.row(offset) + self.first_row

    def still_has(self, change: Change) -> bool:
        return not change.new or self.line(change.row) == change.new

    def edit_for(self, change: Change) -> Edit:
        start = self.start_of(change.row)
        stop = min(start + len(change.old) + (not change.new), len(self.text))
        return Edit(start, stop, change.new if change.old else f"{change.new}\n")

    def change_for(self, edits: Sequence[Edit]) -> Change | None:
        """The whole lines that the edits change. None if there are none, or one of them may not be edited."""
        row, last = self.row_of(min(e.start for e in edits)), self.row_of(max(e.stop for e in edits))
        start = self.start_of(row)
        text = self.text[start : self._index.bounds(last - self.first_row)[1]]
        old, new = text.split("\n"), apply_edits(text, (edit.moved(-start) for edit in edits)).split("\n")
        head, tail = shared_ends(old, new)
        old, new, row = old[head : len(old) - tail], new[head : len(new) - tail], row + head
        is_editable = all(at in self.lines for at in range(row, row + len(old)))
        return Change(row, "\n".join(old), "\n".join(new)) if is_editable and old != new else None

    @functools.cached_property
    def _index(self) -> LineIndex:
        return LineIndex(self.text)


class RecentEdit(NamedTuple):
    change: Change
    page: Page
    age: int  # how many changes have been made since


@dataclass(frozen=True)
class EditSite:
    row: int
    edits: tuple[Edit, ...]
    fit: float = 0.0  # how like the example's its surroundings are, against the rule's other sites
    evidence: Evidence = field(default_factory=dict)
    is_required: bool = False  # the code is wrong or inconsistent without it, so the gate is not asked


@dataclass(frozen=True)
class EditRule:
    """A change that was learnt from the user, and the places where it could be made again."""

    kind: RuleKind
    examples: list[RecentEdit]  # those that it explains, the latest first
    sites: list[EditSite]
    name: str = ""  # what the examples changed, or changed something beside
    unsure: int = 0  # further places that may be sites, such as members of objects of unknown type

    @property
    def identity(self) -> tuple[RuleKind, str, Change]:
        return self.kind, self.name, self.examples[0].change


@functools.lru_cache(maxsize=8192)
def words_of(line: str) -> frozenset[str]:
    return frozenset(WORD.findall(re.sub(r"\\[nrt]", " ", line)))

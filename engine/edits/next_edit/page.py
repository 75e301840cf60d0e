"""What the predictor is given of a document."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from spanfill.engine.edits.next_edit.feedback import Refusals
from spanfill.engine.edits.next_edit.history import MAX_LINE, Change
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit
from spanfill.engine.text.lines import LineIndex

WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")


@dataclass(frozen=True, eq=False)
class Page:
    """A document, or a stretch of a long one. All rows are the document's."""

    text: str  # with LF line ends
    language: Language
    changes: tuple[Change, ...] = ()
    refusals: Refusals = field(default_factory=Refusals)
    first_row: int = 0
    max_sites: int = 40  # the nearest rows that one rule looks at; chosen, not fitted
    bindings: dict[str, list[int]] = field(default_factory=dict, init=False)  # kept by `binding_rows`

    @functools.cached_property
    def lines(self) -> dict[int, str]:
        """By row, without those that are blank or too long to edit."""
        rows = enumerate(self.text.split("\n"), self.first_row)
        return {
            row: line for row, line in rows if len(line) <= MAX_LINE and line.strip() and "\0" not in line
        }

    @functools.cached_property
    def words(self) -> dict[str, list[int]]:
        """The rows that have each."""
        rows: dict[str, list[int]] = {}
        for row, line in self.lines.items():
            for word in words_of(line):
                rows.setdefault(word, []).append(row)
        return rows

    @functools.cached_property
    def width(self) -> int:
        """The length that all but one line in a hundred keep within."""
        lengths = sorted(map(len, self.lines.values()))
        return lengths[len(lengths) * 99 // 100] if lengths else 0

    def rows_reading(self, text: str) -> list[int]:
        """Those that have this text and no more, apart from their indentation."""
        rows = min(map(self.rows_with, words_of(text)), key=len, default=[])
        return [row for row in rows if self.lines[row].strip() == text]

    def nearest(self, rows: Iterable[int], here: int) -> list[int]:
        """As many as one rule looks at. Work goes down a file, so a row above counts as twice as far."""
        return sorted(rows, key=lambda row: max(row - here, 2 * (here - row)))[: self.max_sites]

    def line(self, row: int) -> str:
        return self.lines.get(row, "")

    def rows_with(self, word: str) -> list[int]:
        return self.words.get(word, [])

    def edit_for(self, change: Change) -> Edit:
        start = self._index.starts[change.row - self.first_row]
        return Edit(start, start + len(change.old), change.new if change.old else f"{change.new}\n")

    def around(self, change: Change) -> tuple[str, str]:
        """The text before and after the new line."""
        edit = self.edit_for(change)
        return self.text[: edit.start], edit.text[len(change.new) :] + self.text[edit.stop :]

    @functools.cached_property
    def _index(self) -> LineIndex:
        return LineIndex(self.text)


@functools.lru_cache(maxsize=8192)
def words_of(line: str) -> frozenset[str]:
    return frozenset(WORD.findall(_ESCAPE.sub(" ", line)))

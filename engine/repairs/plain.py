"""The text as repair reads it: no byte order mark, and LF line ends."""

import bisect
import functools
import re
from dataclasses import replace

from spanfill.engine.repairs.result import Edit, Fix, Problem
from spanfill.engine.syntax.grammars import without_unparsable
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import line_ending


class PlainText:
    def __init__(self, original: str, language: Language) -> None:
        self.original = original
        self._mark = int(original.startswith("\ufeff"))
        text = without_unparsable(original[self._mark :]).replace("\r\n", "\n")
        # Most grammars read a lone CR as a character like any other.
        self.text = text.replace("\r", "\n") if language.id == "python" or "\n" not in text else text

    @functools.cached_property
    def _shortened(self) -> list[int]:
        """Where `text` has an LF that stands for a CRLF."""
        pairs = enumerate(re.finditer("\r\n", self.original))
        return [found.start() - self._mark - count for count, found in pairs]

    def offset_of(self, original_offset: int) -> int:
        return bisect.bisect_left(range(len(self.text)), original_offset, key=self.original_offset)

    def original_offset(self, offset: int) -> int:
        return offset + self._mark + bisect.bisect_left(self._shortened, offset)

    def original_problem(self, problem: Problem) -> Problem:
        return replace(
            problem, start=self.original_offset(problem.start), stop=self.original_offset(problem.stop)
        )

    def original_fix(self, fix: Fix) -> Fix:
        return replace(fix, edits=tuple(map(self._original_edit, fix.edits)))

    def _original_edit(self, edit: Edit) -> Edit:
        start = self.original_offset(edit.start)
        ending = line_ending(self.original[start:], self.original) if "\n" in edit.text else "\n"
        return Edit(start, self.original_offset(edit.stop), edit.text.replace("\n", ending))


def line_bounds(text: str, offset: int) -> tuple[int, int]:
    """Of the line that holds `offset`, without its line break."""
    stop = text.find("\n", offset)
    return text.rfind("\n", 0, offset) + 1, len(text) if stop < 0 else stop


def lines_around(text: str, start: int, stop: int, above: int, below: int) -> tuple[int, int]:
    """The lines from `start` to `stop`, and so many more that are not blank."""
    start, stop = line_bounds(text, start)[0], line_bounds(text, stop)[1]
    for _ in range(above):
        while start and text[start - 1].isspace():
            start -= 1
        start = line_bounds(text, start)[0]
    for _ in range(below):
        while stop < len(text) and text[stop].isspace():
            stop += 1
        stop = line_bounds(text, stop)[1]
    return start, stop

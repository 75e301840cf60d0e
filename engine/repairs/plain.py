"""The text as repair reads it: no byte order mark, and LF line ends."""

import functools
import re
from dataclasses import replace

from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit, OffsetMap
from spanfill.engine.text.lines import line_ending
from spanfill.engine.text.whitespace import without_unparsable

_REACH = 500  # characters in which the end of an edit's own line is looked for


class PlainText:
    def __init__(self, original: str, language: Language) -> None:
        self.original = original
        text = without_unparsable(original.removeprefix("\ufeff")).replace("\r\n", "\n")
        # Most grammars read a lone CR as a character like any other.
        self.text = text.replace("\r", "\n") if language.id == "python" or "\n" not in text else text

    @functools.cached_property
    def _map(self) -> OffsetMap:
        dropped = re.finditer("\\A\ufeff|\r(\n)", self.original)
        return OffsetMap(Edit(*found.span(), found[1] or "") for found in dropped)

    def offset_of(self, original_offset: int) -> int:
        return self._map.forward(original_offset) - self.original.startswith("\r\n", original_offset)

    def original_offset(self, offset: int) -> int:
        return self._map.backward(offset)

    def original_problem(self, problem: Problem) -> Problem:
        return replace(
            problem, start=self.original_offset(problem.start), stop=self.original_offset(problem.stop)
        )

    def original_fix(self, fix: Fix) -> Fix:
        return replace(fix, edits=tuple(map(self.original_edit, fix.edits)))

    def original_edit(self, edit: Edit) -> Edit:
        start = self.original_offset(edit.start)
        ending = "\n"
        if "\n" in edit.text and "\r" not in edit.text:
            ending = line_ending(self.original[start : start + _REACH].rstrip("\r"), self._first_ending)
        return Edit(start, self.original_offset(edit.stop), edit.text.replace("\n", ending))

    @functools.cached_property
    def _first_ending(self) -> str:
        return line_ending(self.original)

"""A part of a file that is code in some language, and the way from that code back to the file."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.repairs.view import View
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit, OffsetMap, narrowed
from spanfill.engine.text.lines import LINE, line_end, line_ending


@dataclass
class CodeRegion(View):
    start: int  # in the container
    outer: str  # the code as the container spells it
    language: Language
    decoding: tuple[Edit, ...] = ()  # the edits that take escapes and margins off
    stand_ins: tuple[Edit, ...] = ()  # such as `pass` for a magic; no fix may touch these
    margin: str = ""  # what the container has ahead of each line of code
    escape: Callable[[str], str] = str  # spells new code as the container needs it
    name: str = ""  # such as "cell 2", where the file's lines are not the code's
    filename: str = ""  # such as tsconfig.json in a fence's title; it tells the dialect
    may_be_cut_off: bool = False  # otherwise its last line is whole, even with no line break
    in_docs: bool = False  # if so, the code may be a fragment on purpose
    unchecked: str = ""  # why the code cannot be judged, if it turns out not to be valid

    def __post_init__(self) -> None:
        super().__init__(self.outer, (*self.decoding, *self.stand_ins))

    @functools.cached_property
    def code(self) -> str:
        """What is diagnosed. A cell's last line has no line break, and would seem to be cut off."""
        is_open = self.text and not self.text.endswith(("\n", "\r")) and not self.may_be_cut_off
        return self.text + line_ending(self.text) if is_open else self.text

    def outer_offset(self, offset: int) -> int:
        return super().outer_offset(min(offset, len(self.text)))

    def container_problem(self, problem: Problem) -> Problem:
        spelt = self.outer_problem(problem)
        return replace(spelt, start=self.start + spelt.start, stop=self.start + spelt.stop, region=self.name)

    def container_fixes(self, fixes: Iterable[Fix]) -> list[Fix]:
        """Without those that touch a stand-in. The caller checks that the container then reads as meant."""
        sealed = OffsetMap(self.stand_ins)
        spelt = map(self.outer_fix, fixes)
        return [
            f.moved(self.start) for f in spelt if not any(sealed.overlaps(e.start, e.stop) for e in f.edits)
        ]

    def outer_edit(self, edit: Edit) -> Edit:
        """With the container's escapes and margins."""
        start, stop, text = edit.start, edit.stop, edit.text
        if (added_break := self.code[len(self.text) :]) and stop == len(self.code):
            text = (added_break * (start == stop) + text).removesuffix(added_break)
            start, stop = min(start, len(self.text)), len(self.text)
        # A line that is only edited keeps its own margin. Whole lines come and go with theirs.
        is_last = stop == len(self.text)
        at_margin = self._starts_line(start) and (start > 0 or self.outer_offset(0) > 0)
        if text:
            is_whole = text.endswith("\n") and self._starts_line(stop) and (stop > 0 or at_margin)
        else:
            is_whole = at_margin and (self._starts_line(stop) or is_last)
        is_empty = start == line_end(self.text, start)  # such a line may have no margin yet
        renews_margin = at_margin and (is_whole or is_empty)
        spelt = self.margin.join(map(self.escape, LINE.findall(text)))
        if renews_margin and (text or not is_whole):
            spelt = self.margin + spelt
        if text.endswith("\n") and not is_whole and not is_last:
            spelt += self.margin
        low = self._before_margin(start) if renews_margin else self.outer_offset(start)
        high = self._before_margin(stop) if is_whole else self.outer_offset(stop)
        return narrowed(self.outer, low, high, spelt)

    def _starts_line(self, offset: int) -> bool:
        return offset == 0 or self.text[offset - 1] == "\n"

    def _before_margin(self, offset: int) -> int:
        removed = (edit for edit, at, stop in self.offsets.placed_near(offset, offset) if at == stop)
        return next((edit.start for edit in removed), self.outer_offset(offset))

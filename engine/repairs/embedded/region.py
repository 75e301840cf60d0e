"""A part of a file that is code in some language, and the way from that code back to the file."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits, narrowed
from spanfill.engine.text.lines import line_end, line_ending

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Region:
    start: int  # in the container
    spelling: str  # the code as the container holds it
    language: Language
    decoding: tuple[Edit, ...] = ()  # from the spelling to the code: escapes and margins
    stand_ins: tuple[Edit, ...] = ()  # more of it, for what is not the language's own and no fix may touch
    margin: str = ""  # what the container has ahead of each line of code
    escape: Callable[[str], str] = str
    name: str = ""  # such as "cell 2", where the file's lines are not the code's
    filename: str = ""  # if it tells a dialect better than the container's does
    may_be_cut_off: bool = False  # otherwise its last line is whole, even with no line break
    in_docs: bool = False  # so it may be a fragment on purpose
    unchecked: str = ""  # why the code cannot be judged, if it turns out not to be valid

    @functools.cached_property
    def code(self) -> str:
        return self._decoded + self._final_break

    def container_problem(self, problem: Problem) -> Problem:
        start, stop = (self.start + self._spelt_at(at) for at in (problem.start, problem.stop))
        return replace(problem, start=start, stop=stop, region=self.name)

    def container_fix(self, fix: Fix) -> Fix | None:
        """None if it touches a stand-in. The caller has yet to see that the container reads as intended."""
        edits = [self._spelt(edit) for edit in fix.edits]
        if any(self._sealed.overlaps(edit.start, edit.stop) for edit in edits):
            return None
        return replace(fix, edits=tuple(edit.moved(self.start) for edit in edits))

    def _spelt(self, edit: Edit) -> Edit:
        start, stop, text = edit.start, edit.stop, edit.text
        if self._final_break and stop == len(self.code):  # the container has no such line break
            text = (self._final_break * (start == stop) + text).removesuffix(self._final_break)
            start, stop = min(start, len(self._decoded)), len(self._decoded)
        # A line that is only edited keeps its own margin. Whole lines come and go with theirs.
        is_last = stop == len(self._decoded)
        at_margin = self._starts_line(start) and (start > 0 or self._spelt_at(0) > 0)
        if text:
            is_whole = text.endswith("\n") and self._starts_line(stop) and (stop > 0 or at_margin)
        else:
            is_whole = at_margin and (self._starts_line(stop) or is_last)
        is_empty = start == line_end(self._decoded, start)  # such a line may have no margin yet
        renews_margin = at_margin and (is_whole or is_empty)
        spelt = self.margin.join(map(self.escape, _LINE.findall(text)))
        if renews_margin and (text or not is_whole):
            spelt = self.margin + spelt
        if text.endswith("\n") and not is_whole and not is_last:
            spelt += self.margin
        low = self._before_margin(start) if renews_margin else self._spelt_at(start)
        high = self._before_margin(stop) if is_whole else self._spelt_at(stop)
        return narrowed(self.spelling, low, high, spelt)

    def _starts_line(self, offset: int) -> bool:
        return offset == 0 or self._decoded[offset - 1] == "\n"

    def _spelt_at(self, offset: int) -> int:
        return self._map.backward(min(offset, len(self._decoded)))

    def _before_margin(self, offset: int) -> int:
        removed = (edit for edit, at, stop in self._map.placed_near(offset, offset) if at == stop)
        return next((edit.start for edit in removed), self._spelt_at(offset))

    @functools.cached_property
    def _decoded(self) -> str:
        return apply_edits(self.spelling, (*self.decoding, *self.stand_ins))

    @functools.cached_property
    def _final_break(self) -> str:
        is_open = self._decoded and not self._decoded.endswith(("\n", "\r")) and not self.may_be_cut_off
        return line_ending(self._decoded) if is_open else ""

    @functools.cached_property
    def _map(self) -> OffsetMap:
        return OffsetMap((*self.decoding, *self.stand_ins))

    @functools.cached_property
    def _sealed(self) -> OffsetMap:
        return OffsetMap(self.stand_ins)

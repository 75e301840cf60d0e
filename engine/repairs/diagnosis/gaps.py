"""Lets a search mend the sure problems of a text that also has syntax which the grammar lacks."""

from dataclasses import replace

from spanfill.engine.repairs.diagnosis.checker import Reading
from spanfill.engine.repairs.diagnosis.tree_checker import TreeChecker
from spanfill.engine.repairs.result import Problem
from spanfill.engine.text.lines import line_bounds


def past_gaps(reading: Reading) -> Reading | None:
    """With the grammar's other faults overlooked. None if it has none, or a tool tells them apart already."""
    text, grammar = reading.text, reading.checker
    sure = [line_bounds(text, problem.start) for problem in reading.problems if problem.sure]
    if not isinstance(grammar, TreeChecker) or not sure:
        return None
    faults = grammar.faults(text)
    gaps = [f for f in faults if not any(f.start <= stop + 1 and start <= f.stop for start, stop in sure)]
    if not gaps or len(gaps) == len(faults):
        return None
    checker = _OverlookingChecker(grammar, {_place(text, gap) for gap in gaps})
    return replace(reading, checker=checker, one_fix_only=len(sure) == 1)


class _OverlookingChecker:
    def __init__(self, grammar: TreeChecker, gaps: set[tuple[str, str]]) -> None:
        self._grammar, self._gaps, self.overhead = grammar, gaps, grammar.overhead

    def faults(self, text: str) -> list[Problem]:
        return [fault for fault in self._grammar.faults(text) if _place(text, fault) not in self._gaps]

    def stuck_at(self, text: str, fault: Problem) -> int:
        """The parser's log has only the first place, which may be a gap."""
        stuck = self._grammar.stuck_at(text, fault)
        return stuck if stuck >= line_bounds(text, fault.start)[0] else fault.start


def _place(text: str, fault: Problem) -> tuple[str, str]:
    """A gap is known again by its lines, which an edit elsewhere leaves as they are."""
    lines = text[line_bounds(text, fault.start)[0] : line_bounds(text, fault.stop)[1]]
    return lines, text[fault.start : fault.stop]

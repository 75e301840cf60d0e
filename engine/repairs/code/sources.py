"""Mends the syntax of one source file. The fixes are verified and graded, but have yet to pass the guard."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.code.search import CodeSearch
from spanfill.engine.repairs.diagnose import diagnose_bare
from spanfill.engine.repairs.diagnosis.checker import Checker, Reading
from spanfill.engine.repairs.diagnosis.gaps import past_gaps
from spanfill.engine.repairs.diagnosis.grammars import allows_safe_fixes
from spanfill.engine.repairs.diagnosis.python import uncover
from spanfill.engine.repairs.diagnosis.source import read_code
from spanfill.engine.repairs.part import PartialRepair
from spanfill.engine.repairs.result import Fix, Problem, UnsafeReason, all_or_nothing, apply_all
from spanfill.engine.repairs.view import PlainText
from spanfill.engine.syntax.languages import Language

_ALTERNATIVES = 4  # as many as a menu of quick fixes can bear
_MIN_CONFIDENCE = 0.02  # of an alternative that is not the first; chosen, not fitted


class SourceFile:
    """Raises Unchecked. Problems that are not sure are left alone, unless the caller says `trust_grammar`."""

    def __init__(
        self,
        text: str,
        language: Language,
        filename: str,
        trust_grammar: bool,
        infiller: Infiller | None,
        cancelled: IsCancelled,
    ) -> None:
        self._plain = PlainText(text, language)
        self._diagnose = functools.partial(diagnose_bare, language=language, filename=filename)
        self._search = functools.partial(CodeSearch, infiller=infiller, cancelled=cancelled)
        reading = read_code(self._plain, language, filename)
        found = reading.problems if reading else ()
        self._problems = tuple(map(self._plain.outer_problem, found))
        self._reading = reading if trust_grammar or any(problem.sure for problem in found) else None

    def mend(self, wants_guesses: bool) -> PartialRepair:
        """Wholly or not at all: a fix counts as verified only once the whole file parses, but for gaps."""
        for reading in self._readings():
            if fixes := self._in_original(self._search(reading).repair(wants_guesses)):
                after = self._diagnose(apply_all(self._plain.outer, fixes))
                if not after.problems and not after.skipped:
                    return PartialRepair(self._problems, fixes)
                # What the grammar still rejects may be a gap in it, or a fault too.
                if reading is not self._reading and not any(problem.sure for problem in after.problems):
                    unconfirmed = (fix.unsafe_for(UnsafeReason.UNCONFIRMED) for fix in fixes)
                    return PartialRepair(self._problems, tuple(unconfirmed))
        return PartialRepair(self._problems)

    def _readings(self) -> Iterator[Reading]:
        """By the whole grammar, and then with its gaps overlooked."""
        if self._reading:
            yield self._reading
            yield from filter(None, [past_gaps(self._reading)])

    def parses(self, text: str) -> bool:
        """Whether another form of the text is free of its problems. The quick parser is asked first."""
        if self._checker and self._checker.faults(text):
            return False
        found = self._diagnose(text)
        return not found.skipped and not any(problem.sure for problem in found.problems)

    @functools.cached_property
    def _checker(self) -> Checker | None:
        """The quick parser. None for a script with notebook magics, which that parser would always reject."""
        reading = self._reading
        return (
            (past_gaps(reading) or reading).checker if reading and reading.text == self._plain.text else None
        )

    def alternatives(self, problem: Problem) -> list[Fix]:
        if not (reading := self._reading):
            return []
        reading = past_gaps(reading) or reading
        text, offset = reading.text, self._plain.inner_offset(problem.start)
        is_python, is_alone = reading.language.is_python, len(reading.problems) == 1
        if is_python and not is_alone:
            text = uncover(text, reading.language, offset)
        search = self._search(replace(reading, text=text))
        fixes = search.alternatives(None if is_python or is_alone else offset, _ALTERNATIVES)
        fixes = [fix for fix in fixes if _same_at(fix, text, reading.text)]
        likely = [fix for fix in fixes if fix is fixes[0] or fix.confidence >= _MIN_CONFIDENCE]
        return [fix for one in likely for fix in self._in_original([one])]

    def _in_original(self, fixes: list[Fix]) -> tuple[Fix, ...]:
        """Empty if an edit would reach into a notebook magic."""
        assert self._reading
        if not all(_same_at(fix, self._plain.text, self._reading.text) for fix in fixes):
            return ()
        is_confirmed = allows_safe_fixes(self._reading.language) and all(p.sure for p in self._problems)
        reason = None if is_confirmed else UnsafeReason.UNCONFIRMED
        return all_or_nothing(self._plain.outer_fix(fix.unsafe_for(reason)) for fix in fixes)


def _same_at(fix: Fix, one: str, other: str) -> bool:
    spans = (slice(edit.start, max(edit.stop, edit.start + 1)) for edit in fix.edits)
    return all(one[span] == other[span] for span in spans)

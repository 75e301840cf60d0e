"""The one entry to repair, for editors and batch runs alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spanfill.engine.edits.refill import masked_range, refill
from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import Denoiser, IsCancelled, never
from spanfill.engine.repairs.code.consultant import Consultant
from spanfill.engine.repairs.code.search import Search
from spanfill.engine.repairs.code.steps import compose
from spanfill.engine.repairs.data.documents import diagnose_data, is_data, mend_data
from spanfill.engine.repairs.diagnosis.checker import Reading
from spanfill.engine.repairs.diagnosis.grammars import allows_safe_fixes
from spanfill.engine.repairs.diagnosis.problems import diagnose, read_code
from spanfill.engine.repairs.diagnosis.python import uncover
from spanfill.engine.repairs.guard import guarded
from spanfill.engine.repairs.part import Mending
from spanfill.engine.repairs.plain import PlainText
from spanfill.engine.repairs.result import Doubt, Fix, Problem, Repair
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import apply_edits

_ALTERNATIVES = 4
_MIN_CONFIDENCE = 0.02  # of an alternative that is not the first


class Repairer:
    """Thread-safe. `get_denoiser` is called only when a model is needed; None repairs without one.

    Each method raises Cancelled, and the ModelError of a model that cannot be had.
    """

    def __init__(self, get_denoiser: Callable[[], Denoiser] | None, settings: Settings) -> None:
        self.infiller = Infiller(get_denoiser, settings) if get_denoiser else None

    def repair(
        self,
        text: str,
        language: Language,
        *,
        filename: str = "",
        unsafe: bool = False,
        schema: Any = None,
        strict: bool = False,
        trust_grammar: bool = False,
        cancelled: IsCancelled = never,
    ) -> Repair:
        """Code is repaired wholly or not at all: a fix counts as verified only once the whole file parses.

        Problems that are not sure are left alone, unless something else bears them out: `trust_grammar`.
        `schema` and `strict` are for data files, as in `diagnose_data`.
        """
        if is_data(language):
            parts, skipped = mend_data(
                text, language, filename, schema, strict, unsafe, self.infiller, cancelled
            )
        else:
            parts, skipped = self._mend_code(text, language, filename, trust_grammar, cancelled)
        problems = tuple(problem for part in parts for problem in part.problems)
        offered = [fix for part in parts for fix in _released(text, language, part)]
        fixes = tuple(fix for fix in offered if fix.safe or unsafe)
        withheld = tuple(fix for fix in offered if not (fix.safe or unsafe))
        repaired, remaining = apply_edits(text, (edit for fix in fixes for edit in fix.edits)), problems
        if fixes:
            is_code = not is_data(language)
            remaining = (
                ()
                if is_code
                else diagnose_data(
                    repaired, language, filename=filename, schema=schema, strict=strict
                ).problems
            )
        return Repair(repaired, problems, fixes, withheld, remaining, skipped)

    def fixes_for(
        self,
        text: str,
        language: Language,
        problem: Problem,
        *,
        filename: str = "",
        trust_grammar: bool = False,
        cancelled: IsCancelled = never,
    ) -> list[Fix]:
        """Alternatives for one of the problems that `diagnose` found, the best first. Others may remain."""
        if is_data(language):
            whole = self.repair(text, language, filename=filename, unsafe=True, cancelled=cancelled).fixes
            return sorted(whole, key=lambda fix: min(abs(edit.start - problem.start) for edit in fix.edits))[
                :1
            ]
        plain = PlainText(text, language)
        try:
            reading = read_code(plain, language, filename)
            if reading is None or not (trust_grammar or any(found.sure for found in reading.problems)):
                return []
            fixes = self._alternatives(reading, plain.offset_of(problem.start), cancelled)
        except InputError:
            return []
        kept = [fix for fix in fixes if fix is fixes[0] or fix.confidence >= _MIN_CONFIDENCE]
        parts = (Mending((), _in_original(plain, reading, [fix])) for fix in kept)
        return [fix for part in parts for fix in _released(text, language, part)]

    def refill(
        self,
        text: str,
        language: Language,
        start: int,
        stop: int,
        *,
        message: str = "",
        cancelled: IsCancelled = never,
    ) -> list[Fix]:
        """Other fillings of a range of code or prose. `message` is another tool's complaint about it."""
        span = masked_range(text, start, stop)
        return refill(text, language, span, message, self.infiller, cancelled)

    def _mend_code(
        self, text: str, language: Language, filename: str, trust_grammar: bool, cancelled: IsCancelled
    ) -> tuple[list[Mending], str]:
        plain = PlainText(text, language)
        try:
            if (reading := read_code(plain, language, filename)) is None:
                return [], ""
            is_broken = trust_grammar or any(problem.sure for problem in reading.problems)
            steps = self._search(reading, cancelled).repair() if is_broken else []
        except InputError as error:
            return [], str(error)
        fixes = _in_original(plain, reading, compose(reading.text, steps))
        repaired = apply_edits(text, (edit for fix in fixes for edit in fix.edits))
        is_verified = fixes and _is_clean(repaired, language, filename)
        return [
            Mending(tuple(map(plain.original_problem, reading.problems)), fixes if is_verified else ())
        ], ""

    def _alternatives(self, reading: Reading, offset: int, cancelled: IsCancelled) -> list[Fix]:
        text = reading.text
        if reading.language.id == "python" and len(reading.problems) > 1:
            text = uncover(text, reading.language, offset)
        search = self._search(replace(reading, text=text), cancelled)
        only = reading.language.id == "python" or len(reading.problems) == 1
        fixes = search.alternatives(None if only else offset, _ALTERNATIVES)
        untouched = [
            f for f in fixes if all(text[e.start : e.stop] == reading.text[e.start : e.stop] for e in f.edits)
        ]
        return [fix for step in untouched for fix in compose(text, [step])]

    def _search(self, reading: Reading, cancelled: IsCancelled) -> Search:
        consultant = Consultant(self.infiller) if self.infiller else None
        return Search(reading, consultant, cancelled)


def _released(text: str, language: Language, part: Mending) -> list[Fix]:
    """The one way out of the engine for a syntax fix."""
    fixes = guarded(text[part.start : part.stop], language, part.moved(-part.start).fixes)
    return [fix.moved(part.start) for fix in fixes]


def _in_original(plain: PlainText, reading: Reading, fixes: list[Fix]) -> tuple[Fix, ...]:
    """One doubt about any of the fixes is a doubt about all."""
    if not _spares_blanked(plain, reading, fixes):
        return ()
    doubts = [fix.doubt for fix in fixes]
    if not allows_safe_fixes(reading.language) or not all(problem.sure for problem in reading.problems):
        doubts.append(Doubt.UNCONFIRMED)
    return tuple(plain.original_fix(fix.doubted(*doubts)) for fix in fixes)


def _spares_blanked(plain: PlainText, reading: Reading, fixes: list[Fix]) -> bool:
    """No edit may reach into a notebook magic."""
    spans = [slice(edit.start, max(edit.stop, edit.start + 1)) for fix in fixes for edit in fix.edits]
    return all(plain.text[span] == reading.text[span] for span in spans)


def _is_clean(text: str, language: Language, filename: str) -> bool:
    diagnosis = diagnose(text, language, filename=filename)
    return not diagnosis.problems and not diagnosis.skipped

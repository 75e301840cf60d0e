"""The one entry to repair, for editors and batch runs alike."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spanfill.engine.errors import Unchecked
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import Denoiser, IsCancelled, never, stop_if
from spanfill.engine.repairs.code.sources import SourceFile
from spanfill.engine.repairs.diagnose import diagnose_bare, may_unwrap
from spanfill.engine.repairs.documents import DataFile
from spanfill.engine.repairs.guard import guarded
from spanfill.engine.repairs.losses.history import NO_HISTORY, FileHistory
from spanfill.engine.repairs.losses.readings import Readings
from spanfill.engine.repairs.part import PartialRepair
from spanfill.engine.repairs.pasted.paste import Paste, find_paste
from spanfill.engine.repairs.result import Fix, FixKind, Problem, Repair, allowed, apply_all
from spanfill.engine.repairs.revision import joined
from spanfill.engine.syntax.languages import Language


class Repairer:
    """Thread-safe. `get_denoiser` is called only when a model is needed; None repairs without one.

    Each method raises Cancelled, and the ModelError of a model that cannot be had.
    """

    def __init__(self, get_denoiser: Callable[[], Denoiser] | None, settings: Settings) -> None:
        self.infiller = Infiller(get_denoiser, settings) if get_denoiser else None
        self.also_safe = settings.extend_safe_fixes  # the kinds that are applied even if unsafe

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
        history: FileHistory = NO_HISTORY,
        cancelled: IsCancelled = never,
    ) -> Repair:
        """`schema` and `strict` are for data files, and `trust_grammar` for code that is surely broken."""
        kinds = tuple(FixKind) if unsafe else self.also_safe
        paste = _paste_in(text, language, filename, strict, cancelled)
        inside, from_model = (paste.removal.text, paste.is_answer) if paste else (text, False)
        guesses = (FixKind.SCHEMA if language.is_data else FixKind.SYNTAX_GUESS) in kinds
        parses: Callable[[str], bool] = DataFile(language, filename).parses
        try:
            if paste and not paste.inside:
                parts = []
            elif language.is_data:
                data = DataFile(
                    language, filename, schema, strict, from_model, guesses, self.infiller, cancelled
                )
                parts = data.mend(inside)
            else:
                source = SourceFile(inside, language, filename, trust_grammar, self.infiller, cancelled)
                parts, parses = [source.mend(guesses)], source.parses
        except Unchecked as error:
            if not (paste and may_unwrap(error.cause, language)):
                return Repair.unchecked(text, error)
            parts = []
        parts = [replace(part, fixes=tuple(_released(inside, language, part))) for part in parts]
        if any(part.problems for part in parts):
            infiller = None if strict else self.infiller  # a model's own answer has no lost line
            parts = Readings(inside, language, parses, history, infiller, cancelled).weighed(parts)
        parts = [paste.repair_with(parts)] if paste else parts
        problems = tuple(problem for part in parts for problem in part.problems)
        fixes = tuple(fix for part in parts for fix in allowed(part.fixes, kinds))
        applied = set(fixes)
        withheld = tuple(fix for part in parts for fix in part.fixes if fix not in applied)
        repaired = apply_all(text, fixes)
        remaining = () if fixes else problems
        if fixes and language.is_data:  # some records, or a schema's demands, may be left
            remaining = diagnose_bare(repaired, language, filename, schema=schema, strict=strict).problems
        alternatives = tuple(fix for part in parts for fix in part.alternatives)
        return Repair(repaired, problems, fixes, withheld, remaining, alternatives=alternatives)

    def fixes_for(
        self,
        text: str,
        language: Language,
        problem: Problem,
        *,
        filename: str = "",
        trust_grammar: bool = False,
        history: FileHistory = NO_HISTORY,
        cancelled: IsCancelled = never,
    ) -> list[Fix]:
        """Alternatives for one of the problems that `diagnose` found, the best first. Others may remain."""
        repair_whole = functools.partial(
            self.repair, text, language, filename=filename, unsafe=True, history=history
        )
        if paste := _paste_in(text, language, filename, False, cancelled):
            repair = repair_whole(trust_grammar=trust_grammar, cancelled=cancelled)
            # With a fault inside that has no fix, taking the paste off is still the first step.
            alone = paste.removal.fixes if paste.inside and problem in paste.problems else ()
            return [joined(fixes)] if (fixes := repair.fixes or alone) else []
        if language.is_data:
            whole = repair_whole(cancelled=cancelled)
            nearest = sorted(whole.fixes, key=lambda f: min(abs(e.start - problem.start) for e in f.edits))
            return [*nearest[:1], *whole.alternatives]
        try:
            source = SourceFile(text, language, filename, trust_grammar, self.infiller, cancelled)
            found = source.alternatives(problem)
        except Unchecked:
            return []
        readings = Readings(text, language, source.parses, history, self.infiller, cancelled)
        own = [readings.graded(fix) for one in found for fix in guarded(text, language, [one])]
        return readings.ranked(problem, own) if problem.sure else own


def _paste_in(
    text: str, language: Language, filename: str, strict: bool, cancelled: IsCancelled
) -> Paste | None:
    def as_it_is(reading: str) -> Repair:
        stop_if(cancelled)
        return diagnose_bare(reading, language, filename, strict=strict)

    return find_paste(text, language, as_it_is)


def _released(text: str, language: Language, part: PartialRepair) -> list[Fix]:
    """The one way out of the engine for a syntax fix."""
    fixes = guarded(text[part.start : part.stop], language, part.moved(-part.start).fixes)
    return [fix.moved(part.start) for fix in fixes]

"""The one entry to repair, for editors and batch runs alike."""

from collections.abc import Callable
from typing import Any

from spanfill.engine.errors import Unchecked
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import Denoiser, IsCancelled, never
from spanfill.engine.repairs.code.sources import SourceFile
from spanfill.engine.repairs.data.documents import diagnose_data, is_data, mend_data
from spanfill.engine.repairs.guard import guarded
from spanfill.engine.repairs.part import Mending
from spanfill.engine.repairs.result import Fix, Problem, Repair
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import apply_edits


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
        """`schema` and `strict` are for data files, and `trust_grammar` for code that is surely broken."""
        try:
            if is_data(language):
                parts = mend_data(text, language, filename, schema, strict, unsafe, self.infiller, cancelled)
            else:
                parts = [SourceFile(text, language, filename, trust_grammar).mend(self.infiller, cancelled)]
        except Unchecked as error:
            return Repair.unchecked(text, error)
        problems = tuple(problem for part in parts for problem in part.problems)
        offered = [fix for part in parts for fix in _released(text, language, part)]
        fixes = tuple(fix for fix in offered if fix.safe or unsafe)
        withheld = tuple(fix for fix in offered if not (fix.safe or unsafe))
        repaired = apply_edits(text, (edit for fix in fixes for edit in fix.edits))
        remaining = () if fixes else problems
        if fixes and is_data(language):  # some records, or a schema's demands, may be left
            remaining = diagnose_data(
                repaired, language, filename=filename, schema=schema, strict=strict
            ).problems
        return Repair(repaired, problems, fixes, withheld, remaining)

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
            nearest = sorted(whole, key=lambda fix: min(abs(e.start - problem.start) for e in fix.edits))
            return nearest[:1]
        try:
            source = SourceFile(text, language, filename, trust_grammar)
            parts = source.alternatives(problem, self.infiller, cancelled)
        except Unchecked:
            return []
        return [fix for part in parts for fix in _released(text, language, part)]


def _released(text: str, language: Language, part: Mending) -> list[Fix]:
    """The one way out of the engine for a syntax fix."""
    fixes = guarded(text[part.start : part.stop], language, part.moved(-part.start).fixes)
    return [fix.moved(part.start) for fix in fixes]

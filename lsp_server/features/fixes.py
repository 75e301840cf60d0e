"""Works out the edit behind a code action. This is where an action costs model time."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from spanfill.engine.edits.refill import NothingBetter, refill
from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, IsCancelled
from spanfill.engine.repairs.result import Fix, Problem, edits_of
from spanfill.engine.text.edits import in_order
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.features.diagnostics import MAX_CHECKED_CHARACTERS, Diagnostics
from spanfill.lsp_server.session import Session, in_thread
from spanfill.lsp_server.text import UNDECODABLE

if TYPE_CHECKING:
    from spanfill.engine.index.workspace import WorkspaceIndex
    from spanfill.engine.repairs.losses.history import FileHistory
    from spanfill.engine.repairs.repairer import Repairer

ActionTask = Literal["syntax", "diagnostic", "selection", "all"]
_SYNTAX_FIX_WAIT_SECONDS = 1  # for a model that is loading: editors give up on a slow action
_SAVING_SECONDS = 1  # an editor holds the save until it has the answer
_NAMING_SECONDS = 0.15  # VS Code drops a menu that is still waiting 0.25 s after the cursor has moved


@dataclass(frozen=True)
class ActionPlan:
    """What a listed action will do. It travels to the editor and back as the action's `data`."""

    task: ActionTask
    uri: str
    snapshot: str
    start: int = 0
    stop: int = 0
    message: str = ""
    quiet: bool = False  # nobody asked: the editor runs it on saving
    is_hurried: bool = False  # the editor may be holding a save for it
    fix: Fix | None = None  # the one that its title names, if that was known on listing


@dataclass(frozen=True)
class Resolution:
    fix: Fix | None = None
    remark: str = ""  # for the user: why there is no fix, or what it leaves undone


async def plain_fixes(
    session: Session, document: Document, history: "FileHistory", problems: Sequence[Problem]
) -> dict[Problem, Fix]:
    """The safe fixes that are found at once and without the model."""
    settings, found = session.configuration.policy(document).settings, {}

    def work(cancelled: IsCancelled) -> None:
        for problem in problems:
            fix = _fix_one(_repairer(None, settings), document, history, problem, cancelled).fix
            if fix and fix.safe:
                found[problem] = fix

    if problems:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(in_thread(session.repair_threads, work), _NAMING_SECONDS)
    return dict(found)


def warm_up(session: Session, document: Document) -> None:
    """Loads the repairer and the language's tables, which takes longer than a menu may wait."""
    repairer = functools.partial(_repairer, None, session.configuration.policy(document).settings)
    session.repair_threads.submit(lambda: repairer().repair("f(a b)\nc\n", document.language))


async def carry_out(
    session: Session, diagnostics: Diagnostics, document: Document, plan: ActionPlan
) -> Resolution:
    try:
        async with asyncio.timeout(_SAVING_SECONDS if plan.is_hurried else None):
            return await _carry_out(session, diagnostics, document, plan)
    except TimeoutError:
        return Resolution(remark="no safe fix was found in time; try the quick fix on each error")


async def _carry_out(
    session: Session, diagnostics: Diagnostics, document: Document, plan: ActionPlan
) -> Resolution:
    await session.configured.wait()
    policy = session.configuration.policy(document)
    if policy.off:
        return Resolution(remark=policy.off)
    if plan.fix:
        return Resolution(plan.fix)
    problems = [] if plan.task == "selection" else await diagnostics.problems(document)
    # Another tool's diagnostic may be about a syntax error, which calls for a repair and not a refill.
    problem = _nearest(document, problems, plan)
    if (plan.task == "all" and not problems) or (plan.task == "syntax" and not problem):
        skipped = diagnostics.why_unchecked(document)
        return Resolution(
            remark=f"this file is not checked: {skipped}" if skipped else "no syntax error was found"
        )
    needs_model = plan.task != "all" and problem is None
    index, history = session.project.index_for(document), diagnostics.history(document)

    def work(get_denoiser: Callable[[], Denoiser] | None, cancelled: IsCancelled) -> Resolution:
        repairer = _repairer(get_denoiser, policy.settings)
        if plan.task == "all":
            return _fix_all(repairer, document, history, cancelled)
        if problem:
            return _fix_one(repairer, document, history, problem, cancelled)
        return _refilled(repairer, document, plan, index, cancelled)

    async def attempt(get_denoiser: Callable[[], Denoiser] | None) -> Resolution:
        try:
            with session.model.working():
                return await in_thread(session.repair_threads, functools.partial(work, get_denoiser))
        except (InputError, NothingBetter) as error:
            return Resolution(remark=str(error))

    if plan.is_hurried:  # the model alone never makes a fix safe, and could use up the time
        return await attempt(None)
    try:
        wait_seconds = None if needs_model else _SYNTAX_FIX_WAIT_SECONDS
        return await attempt(await session.model.for_repair(needs_model, wait_seconds))
    except ModelError as error:  # most syntax errors, slips and lost imports can be fixed without a model
        session.model.note_failure(error)
        found = Resolution() if plan.task == "selection" else await attempt(None)
        return Resolution(remark=str(error)) if needs_model and not found.fix else found


def problems_near(document: Document, problems: Sequence[Problem], start: int, stop: int) -> list[Problem]:
    """Those that share a line with the offsets."""
    wanted = document.text.range(start, stop)
    spans = ((problem, document.text.range(problem.start, problem.stop)) for problem in problems)
    return [
        p for p, span in spans if span.start.line <= wanted.end.line and wanted.start.line <= span.end.line
    ]


def _nearest(document: Document, problems: Sequence[Problem], plan: ActionPlan) -> Problem | None:
    near = problems_near(document, problems, plan.start, plan.stop)
    return min(near, key=lambda problem: abs(problem.start - plan.start), default=None)


def _repairer(get_denoiser: Callable[[], Denoiser] | None, settings: Settings) -> "Repairer":
    from spanfill.engine.repairs.repairer import Repairer  # its imports would delay `initialize`

    return Repairer(get_denoiser, settings)


def _fix_one(
    repairer: "Repairer", document: Document, history: "FileHistory", problem: Problem, cancelled: IsCancelled
) -> Resolution:
    text, language, filename = str(document.text), document.language, document.filename
    return _best(
        repairer,
        repairer.fixes_for(text, language, problem, filename=filename, history=history, cancelled=cancelled),
    )


def _fix_all(
    repairer: "Repairer", document: Document, history: "FileHistory", cancelled: IsCancelled
) -> Resolution:
    """Only safe fixes and the kinds of `extend_safe_fixes`, since editors run it on saving."""
    text = str(document.text)
    result = repairer.repair(
        text, document.language, filename=document.filename, history=history, cancelled=cancelled
    )
    fixes = [fix for fix in result.fixes if _is_harmless(fix)]
    left = len(result.remaining) + len(result.fixes) - len(fixes)
    remark = f"no safe fix was found for {left} of the errors; try the quick fix on each" if left else ""
    edits = in_order(edits_of(fixes))
    title = fixes[0].title if len(fixes) == 1 else f"Apply {len(fixes)} safe fixes"
    return Resolution(Fix(title, edits) if edits else None, result.skipped or remark)


def _refilled(
    repairer: "Repairer",
    document: Document,
    plan: ActionPlan,
    index: "WorkspaceIndex | None",
    cancelled: IsCancelled,
) -> Resolution:
    """A diagnostic in code gets the candidates of `--check`. One in prose or data is refilled."""
    # These imports would delay `initialize`.
    from spanfill.engine.repairs.findings.candidates import Candidates
    from spanfill.engine.repairs.findings.diagnostic import ToolDiagnostic
    from spanfill.engine.repairs.findings.neighbours import Neighbours
    from spanfill.engine.repairs.findings.source import Source

    first, text = 0, document.text
    if len(text) <= MAX_CHECKED_CHARACTERS:
        source = str(text)
    else:
        first, before = text.window_before(plan.start)
        source = before + text.between(plan.start, plan.stop) + text.window_after(plan.stop)
    start, stop = plan.start - first, plan.stop - first
    language, infiller, fixes = document.language, repairer.infiller, None
    path = document.path if document.path and not document.is_cell else Path("untitled")
    if plan.task == "diagnostic" and (code := Source.of(path, source, language)):
        message, _, notes = plan.message.partition("\n")
        diagnostic = ToolDiagnostic(path, code.lines.row(start), start, stop, message, notes=notes)
        candidates = Candidates(code, Neighbours(lambda: index), infiller, cancelled)
        fixes = candidates.unverified(diagnostic, may_import=not first)  # a window lacks the file's top
    if fixes is not None:
        return _best(repairer, [fix.moved(first) for fix in fixes])
    fixes = refill(source, language, start, stop, infiller, plan.message, cancelled)
    return _best(repairer, [fix.moved(first) for fix in fixes], "refill")


def _best(repairer: "Repairer", fixes: Sequence[Fix], noun: str = "fix") -> Resolution:
    best = next(filter(_is_harmless, fixes), None)
    if best and best.kind in repairer.also_safe:
        best = best.cleared_of(*best.unsafe_reasons)
    return Resolution(best, "" if best else f"no verified {noun} was found")


def _is_harmless(fix: Fix) -> bool:
    """A fix must not write back our stand-in for a byte that we could not read."""
    return not any(UNDECODABLE in edit.text for edit in fix.edits)

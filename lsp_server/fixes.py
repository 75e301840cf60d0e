"""Works out the edit behind a code action. This is where an action costs model time."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from lsprotocol import types

from spanfill.engine.diffusion.interface import Denoiser, IsCancelled
from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.repairing.result import Edit, Fix, Problem
from spanfill.lsp_server.diagnostics import MAX_CHECKED_CHARACTERS, Diagnostics
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.holes import window_after, window_before
from spanfill.lsp_server.jobs import in_thread
from spanfill.lsp_server.session import Session
from spanfill.lsp_server.text import UNDECODABLE

if TYPE_CHECKING:
    from spanfill.engine.repairing.repairer import Repairer

Task = Literal["syntax", "diagnostic", "selection", "all"]
_SYNTAX_FIX_WAIT_SECONDS = 1  # for a model that is loading: editors give up on a slow action


@dataclass(frozen=True)
class Plan:
    """What a listed action will do. It travels to the editor and back as the action's `data`."""

    task: Task
    uri: str
    snapshot: str
    start: int = 0
    stop: int = 0
    message: str = ""
    quiet: bool = False  # nobody asked: the editor runs it on saving


@dataclass(frozen=True)
class Outcome:
    edits: Sequence[types.TextEdit] = ()
    remark: str = ""  # for the user: why there is no edit, or what it leaves undone


async def carry_out(session: Session, diagnostics: Diagnostics, document: Document, plan: Plan) -> Outcome:
    await session.configured.wait()
    policy = session.configuration.policy(document)
    if policy.off:
        return Outcome(remark=policy.off)
    problems = [] if plan.task == "selection" else await diagnostics.problems(document)
    # Another tool's diagnostic may be about a syntax error, which calls for a repair and not a refill.
    problem = _nearest(document, problems, plan)
    if (plan.task == "all" and not problems) or (plan.task == "syntax" and not problem):
        return Outcome(remark="no syntax error was found")
    needs_model = plan.task != "all" and problem is None

    def work(denoiser: Denoiser | None, cancelled: IsCancelled) -> Outcome:
        from spanfill.engine.repairing.repairer import Repairer  # its imports would delay `initialize`

        repairer = Repairer((lambda: denoiser) if denoiser else None, policy.settings)
        if plan.task == "all":
            return _fix_all(repairer, document, cancelled)
        if problem is None:
            return _best(document, _refills(repairer, document, plan, cancelled), "refill")
        text, language, filename = str(document.text), document.language, document.filename
        fixes = repairer.fixes_for(text, language, problem, filename=filename, cancelled=cancelled)
        return _best(document, fixes, "fix")

    async def attempt(denoiser: Denoiser | None) -> Outcome:
        try:
            with session.status.working():
                return await in_thread(session.threads, functools.partial(work, denoiser))
        except InputError as error:
            return Outcome(remark=str(error))

    try:
        if needs_model:
            return await attempt(await session.model.get(retry_now=True))
        return await attempt(await session.model.get(wait_seconds=_SYNTAX_FIX_WAIT_SECONDS))
    except ModelError as error:  # most syntax errors can be fixed without a model
        session.model.note_failure(error)
        return Outcome(remark=str(error)) if needs_model else await attempt(None)


def problems_near(document: Document, problems: Sequence[Problem], start: int, stop: int) -> list[Problem]:
    """Those that share a line with the offsets."""
    wanted = document.text.range(start, stop)
    spans = ((problem, document.text.range(problem.start, problem.stop)) for problem in problems)
    return [
        p for p, span in spans if span.start.line <= wanted.end.line and wanted.start.line <= span.end.line
    ]


def _nearest(document: Document, problems: Sequence[Problem], plan: Plan) -> Problem | None:
    near = problems_near(document, problems, plan.start, plan.stop)
    return min(near, key=lambda problem: abs(problem.start - plan.start), default=None)


def _fix_all(repairer: "Repairer", document: Document, cancelled: IsCancelled) -> Outcome:
    text = str(document.text)
    result = repairer.repair(text, document.language, filename=document.filename, cancelled=cancelled)
    fixes = [fix for fix in result.fixes if _is_harmless(fix)]
    left = len(result.remaining) + len(result.fixes) - len(fixes)
    remark = f"no confident fix was found for {left} of the errors; try the quick fix on each" if left else ""
    return Outcome(
        _text_edits(document, [edit for fix in fixes for edit in fix.edits]), result.skipped or remark
    )


def _refills(repairer: "Repairer", document: Document, plan: Plan, cancelled: IsCancelled) -> list[Fix]:
    first, text = 0, document.text
    if len(text) <= MAX_CHECKED_CHARACTERS:
        source = str(text)
    else:
        first, before = window_before(text, plan.start)
        source = before + text.between(plan.start, plan.stop) + window_after(text, plan.stop)
    start, stop = plan.start - first, plan.stop - first
    fixes = repairer.refill(source, document.language, start, stop, message=plan.message, cancelled=cancelled)
    return [
        dataclasses.replace(
            fix, edits=tuple(Edit(e.start + first, e.stop + first, e.text) for e in fix.edits)
        )
        for fix in fixes
    ]


def _best(document: Document, fixes: Sequence[Fix], noun: str) -> Outcome:
    best = next(filter(_is_harmless, fixes), None)
    return (
        Outcome(_text_edits(document, best.edits))
        if best
        else Outcome(remark=f"no verified {noun} was found")
    )


def _is_harmless(fix: Fix) -> bool:
    """A fix must not write back our stand-in for a byte that we could not read."""
    return not any(UNDECODABLE in edit.text for edit in fix.edits)


def _text_edits(document: Document, edits: Sequence[Edit]) -> list[types.TextEdit]:
    ordered = sorted(edits, key=lambda edit: (edit.start, edit.stop))
    return [document.text.text_edit(edit.start, edit.stop, edit.text) for edit in ordered]

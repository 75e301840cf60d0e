"""`textDocument/codeAction` lists what could be done, for free. `codeAction/resolve` does it."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified

from spanfill.lsp_server.diagnostics import SOURCE, Diagnostics, to_diagnostic
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.fixes import Plan, Task, carry_out, problems_near
from spanfill.lsp_server.jobs import Job, Stale
from spanfill.lsp_server.messages import plain
from spanfill.lsp_server.session import Session

QUICK_FIX = "quickfix"
FIX_ALL = "source.fixAll.spanfill"
REFILL = "refactor.rewrite.spanfill"
APPLY = "spanfill.apply"
_MAX_QUICK_FIXES = 5
_MAX_QUOTED = 70  # characters of a diagnostic in an action's title
_WORD = re.compile(r"\w*")
_SERIOUS = (None, types.DiagnosticSeverity.Error, types.DiagnosticSeverity.Warning)
_CHANGED = "the document has changed since this action was listed"


def register(session: Session, diagnostics: Diagnostics) -> None:
    connection = session.connection
    options = types.CodeActionOptions([QUICK_FIX, FIX_ALL, REFILL], resolve_provider=True)

    @connection.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)
    async def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        if (document := session.documents.find(params.text_document.uri)) is None:
            return []
        try:
            actions = await session.jobs.run(
                Job(document, "list"), _list(session, diagnostics, document, params)
            )
        except Stale:
            return []
        path = "text_document.code_action.resolve_support.properties"
        if "edit" not in (connection.capability(path) or ()):
            for action in actions:
                action.command = types.Command(action.title, APPLY, arguments=[action.data])
        return actions

    @connection.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(action: types.CodeAction) -> types.CodeAction:
        action.edit, action.command = await _edit(session, diagnostics, action.data), None
        return action

    @connection.command(APPLY)
    async def apply(*arguments: Any) -> None:
        """For editors that cannot resolve an action."""
        if edit := await _edit(session, diagnostics, arguments[0] if arguments else None):
            await connection.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, SOURCE))


async def _list(
    session: Session, diagnostics: Diagnostics, document: Document, params: types.CodeActionParams
) -> list[types.CodeAction]:
    await session.configured.wait()
    if session.configuration.policy(document).off:
        return []
    context = params.context
    start, stop = sorted(map(document.text.offset, (params.range.start, params.range.end)))
    unprompted = context.trigger_kind == types.CodeActionTriggerKind.Automatic
    ours = [diagnostic for diagnostic in context.diagnostics if diagnostic.source == SOURCE]
    has_errors = bool(ours)
    if not unprompted:  # VS Code asks by itself after every edit, which must not cost a parse
        problems = await diagnostics.problems(document)
        ours = [to_diagnostic(document, p) for p in problems_near(document, problems, start, stop)]
        has_errors = bool(problems)
    others = [d for d in context.diagnostics if d.source != SOURCE and d.severity in _SERIOUS]

    actions = list(_quick_fixes(document, [*ours, *others][:_MAX_QUICK_FIXES]))
    if has_errors or (context.only and document.language.grammar):
        plan = Plan("all", document.uri, document.snapshot, quiet=unprompted)
        actions.append(_action("Fix all syntax errors", FIX_ALL, plan))
    if start < stop and document.text.between(start, min(stop, start + 1000)).strip():
        actions.append(
            _action(
                "Refill selection", REFILL, Plan("selection", document.uri, document.snapshot, start, stop)
            )
        )
    return [action for action in actions if _is_wanted(str(action.kind), context)]


def _quick_fixes(document: Document, diagnostics: list[types.Diagnostic]) -> Iterator[types.CodeAction]:
    text = document.text
    for diagnostic in diagnostics:
        start, stop = sorted(map(text.offset, (diagnostic.range.start, diagnostic.range.end)))
        is_ours = diagnostic.source == SOURCE
        if start == stop and (word := _WORD.match(text.between(start, start + 200))):
            stop += word.end()  # some linters give only where a name starts
        task: Task = "syntax" if is_ours else "diagnostic"
        plan = Plan(task, document.uri, document.snapshot, start, stop, diagnostic.message)
        title = f"{'Fix' if is_ours else 'Refill'}: {plain(diagnostic.message, _MAX_QUOTED)}"
        yield _action(title, QUICK_FIX, plan, [diagnostic])


def _action(
    title: str, kind: str, plan: Plan, about: list[types.Diagnostic] | None = None
) -> types.CodeAction:
    return types.CodeAction(f"{title} (spanfill)", kind, about, data=dataclasses.asdict(plan))


def _is_wanted(kind: str, context: types.CodeActionContext) -> bool:
    wanted = [getattr(only, "value", only) for only in context.only or ()]
    return not wanted or any(f"{kind}.".startswith(f"{only}.") for only in wanted)


async def _edit(session: Session, diagnostics: Diagnostics, data: object) -> types.WorkspaceEdit | None:
    plan = session.connection.structure(data, Plan, "this action was not listed by spanfill")
    document = session.documents.find(plan.uri)
    try:
        if document is None or document.snapshot != plan.snapshot:
            raise Stale
        outcome = await session.jobs.run(
            Job(document, "fix"), carry_out(session, diagnostics, document, plan)
        )
    except Stale:
        raise JsonRpcContentModified(_CHANGED) from None
    if outcome.remark and not plan.quiet:
        session.messages.show(outcome.remark)
    if not outcome.edits:
        return None
    path = "workspace.workspace_edit.document_changes"
    # Neovim takes versioned edits without declaring it, so only a stated refusal goes without the version.
    if session.connection.capability(path) is False:
        return types.WorkspaceEdit(changes={document.uri: list(outcome.edits)})
    target = types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version)
    return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, list(outcome.edits))])

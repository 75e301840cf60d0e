"""`textDocument/codeAction` lists what could be done, without the model. `codeAction/resolve` does it."""

import dataclasses
import re
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified

from spanfill.engine.repairs.result import Doubt, Fix
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.features.diagnostics import SOURCE, Diagnostics, to_diagnostic
from spanfill.lsp_server.features.fixes import (
    ActionPlan,
    ActionTask,
    carry_out,
    plain_fixes,
    problems_near,
    warm_up,
)
from spanfill.lsp_server.messages import plain
from spanfill.lsp_server.session import Job, Session, Stale

QUICK_FIX = "quickfix"
FIX_ALL = "source.fixAll.spanfill"
REFILL = "refactor.rewrite.spanfill"
APPLY = "spanfill.apply"
# The limits are chosen, not fitted.
_MAX_QUICK_FIXES = 5
_REACH = 1_000  # characters looked at, to find a word's end or to tell that a selection is blank
_MAX_QUOTED = 100  # characters of a diagnostic, or of an edit's name, in an action's title
_UNSAFE = "unsafe"  # the id of a change annotation
_WORD = re.compile(r"\w*")
_SERIOUS = (None, types.DiagnosticSeverity.Error, types.DiagnosticSeverity.Warning)
_CHANGED = "the document has changed since this action was listed"


def register(session: Session, diagnostics: Diagnostics) -> None:
    connection = session.connection
    diagnostics.on_first_error = lambda document: warm_up(session, document)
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
        action.edit = action.command = None
        if found := await _resolve(session, diagnostics, action.data):
            fix, action.edit = found
            # Our own clients show the edit first unless it is preferred.
            action.title, action.is_preferred = _title(fix.title), fix.safe
        return action

    @connection.command(APPLY)
    async def apply(*arguments: Any) -> None:
        """For editors that cannot resolve an action."""
        if found := await _resolve(session, diagnostics, arguments[0] if arguments else None):
            fix, edit = found
            await connection.workspace_apply_edit_async(
                types.ApplyWorkspaceEditParams(edit, _title(fix.title))
            )


async def _list(
    session: Session, diagnostics: Diagnostics, document: Document, params: types.CodeActionParams
) -> list[types.CodeAction]:
    await session.configured.wait()
    if session.configuration.policy(document).off:
        return []
    context = params.context
    start, stop = sorted(map(document.text.offset, (params.range.start, params.range.end)))
    unprompted = context.trigger_kind == types.CodeActionTriggerKind.Automatic
    ours: list[tuple[types.Diagnostic, Fix | None]]
    ours = [(diagnostic, None) for diagnostic in context.diagnostics if diagnostic.source == SOURCE]
    has_errors = bool(ours)
    if not unprompted:  # VS Code asks by itself after every edit, which must not cost a parse
        problems = await diagnostics.problems(document)
        near = problems_near(document, problems, start, stop)[:_MAX_QUICK_FIXES]
        known = await plain_fixes(session, document, near) if _is_wanted(QUICK_FIX, context) else {}
        ours = [(to_diagnostic(document, problem), known.get(problem)) for problem in near]
        has_errors = bool(problems)
    others = [(d, None) for d in context.diagnostics if d.source != SOURCE and d.severity in _SERIOUS]

    actions = [_quick_fix(document, *about) for about in [*ours, *others][:_MAX_QUICK_FIXES]]
    if has_errors or (context.only and document.language.grammar):
        plan = ActionPlan("all", document.uri, document.snapshot, quiet=unprompted)
        actions.append(_action("Fix all syntax errors", FIX_ALL, plan))
    if start < stop and document.text.between(start, min(stop, start + _REACH)).strip():
        actions.append(
            _action(
                "Refill selection",
                REFILL,
                ActionPlan("selection", document.uri, document.snapshot, start, stop),
            )
        )
    return [action for action in actions if _is_wanted(str(action.kind), context)]


def _quick_fix(document: Document, diagnostic: types.Diagnostic, fix: Fix | None) -> types.CodeAction:
    text = document.text
    start, stop = sorted(map(text.offset, (diagnostic.range.start, diagnostic.range.end)))
    is_ours = diagnostic.source == SOURCE
    if start == stop and (word := _WORD.match(text.between(start, start + _REACH))):
        stop += word.end()  # some linters give only where a name starts
    task: ActionTask = "syntax" if is_ours else "diagnostic"
    plan = ActionPlan(task, document.uri, document.snapshot, start, stop, diagnostic.message, fix=fix)
    title = f"{'Fix' if is_ours else 'Refill'}: {fix.title if fix else diagnostic.message}"
    return _action(title, QUICK_FIX, plan, [diagnostic])


def _action(
    title: str, kind: str, plan: ActionPlan, about: list[types.Diagnostic] | None = None
) -> types.CodeAction:
    is_preferred = plan.fix.safe if plan.fix else None
    return types.CodeAction(_title(title), kind, about, is_preferred, data=dataclasses.asdict(plan))


def _title(text: str) -> str:
    return f"{plain(text, _MAX_QUOTED)} (spanfill)"


def _is_wanted(kind: str, context: types.CodeActionContext) -> bool:
    wanted = [getattr(only, "value", only) for only in context.only or ()]
    return not wanted or any(f"{kind}.".startswith(f"{only}.") for only in wanted)


async def _resolve(
    session: Session, diagnostics: Diagnostics, data: object
) -> tuple[Fix, types.WorkspaceEdit] | None:
    plan = session.connection.structure(data, ActionPlan, "this action was not listed by spanfill")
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
    return (outcome.fix, _workspace_edit(session, document, outcome.fix)) if outcome.fix else None


def _workspace_edit(session: Session, document: Document, fix: Fix) -> types.WorkspaceEdit:
    """An unsafe one asks for confirmation. Where the editor cannot ask, the user is at least told of it."""
    capability = session.connection.capability
    edits = [document.text.text_edit(edit.start, edit.stop, edit.text) for edit in fix.edits]
    # Neovim takes versioned edits without declaring it, so only a stated refusal goes without the version.
    is_versioned = capability("workspace.workspace_edit.document_changes") is not False
    can_ask = is_versioned and capability("workspace.workspace_edit.change_annotation_support") is not None
    target = types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version)
    if not fix.safe:
        doubt = str(fix.doubt or Doubt.GUESS)
        if can_ask:
            marked = [types.AnnotatedTextEdit(_UNSAFE, edit.range, edit.new_text) for edit in edits]
            return types.WorkspaceEdit(
                document_changes=[types.TextDocumentEdit(target, marked)],
                change_annotations={_UNSAFE: types.ChangeAnnotation(plain(fix.title), True, doubt)},
            )
        session.messages.show(f"{fix.title}. Check it: {doubt}")
    if is_versioned:
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, edits)])
    return types.WorkspaceEdit(changes={document.uri: edits})

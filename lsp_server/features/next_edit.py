"""`textDocument/copilotInlineEdit`, the reports on what became of an offer, and its code actions."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lsprotocol import types

from spanfill.engine.edits.next_edit.feedback import Feedback, Refusals
from spanfill.engine.edits.next_edit.history import MAX_LINE, Change, History, hunks_between
from spanfill.engine.edits.next_edit.page import NextEdit, Page, within_line
from spanfill.engine.edits.next_edit.predictor import predict
from spanfill.engine.errors import SpanfillError
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.text.lines import LINE_BREAK, line_ending
from spanfill.lsp_server.documents import Document, Key
from spanfill.lsp_server.session import Job, Session, Stale, in_thread
from spanfill.lsp_server.text import Text

INLINE_EDIT = "textDocument/copilotInlineEdit"
DID_SHOW = "textDocument/didShowInlineEdit"
DISMISS = "spanfill/dismissEdit"
ACCEPTED = "spanfill.acceptedEdit"
JOB = "next edit"
# The limits are chosen, not fitted.
_REACH = 100_000  # characters either side of the last change that are searched
_MAX_OTHER_FILES = 8


@dataclass(frozen=True)
class _InlineEditParams:
    textDocument: types.TextDocumentIdentifier
    position: types.Position | None = None
    otherFiles: bool = False


@dataclass(frozen=True)
class _DismissParams:
    id: int


@dataclass(frozen=True)
class _Command:
    arguments: tuple[int]


@dataclass(frozen=True)
class _Item:
    command: _Command


@dataclass(frozen=True)
class _DidShowParams:
    item: _Item


@dataclass
class _Trail:
    history: History = field(default_factory=History)
    feedback: Feedback = field(default_factory=Feedback)


class NextEdits:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._trails: dict[Key, _Trail] = {}
        self._ids = itertools.count(1)

    @property
    def feedbacks(self) -> list[Feedback]:
        return [trail.feedback for trail in self._trails.values()]

    def edited(
        self, old: Document, new: Document, events: Sequence[types.TextDocumentContentChangeEvent]
    ) -> None:
        self._session.jobs.drop(
            lambda job: job.kind == JOB
        )  # in any document, since they learn from this one
        if self._session.configured.is_set() and not self._is_on(new):
            self.forget(new)
            return
        first, last, growth = 0, old.text.line_count - 1, new.text.line_count - old.text.line_count
        if ranges := [e.range for e in events if isinstance(e, types.TextDocumentContentChangePartial)]:
            rows = [min(end.line, last) for where in ranges for end in (where.start, where.end)]
            if len(ranges) == len(events):
                # Later events count in rows that earlier ones have moved, by no more than they span.
                slack = sum(abs(where.end.line - where.start.line) for where in ranges[:-1])
                first, last = min(rows), min(max(rows) + slack, last)
        before = old.text.lines(first, last, MAX_LINE + 1)
        hunks = hunks_between(first, before, new.text.lines(first, last + growth, MAX_LINE + 1))
        trail = self._trails.setdefault(new.key, _Trail())
        is_accepted = trail.feedback.record(hunks)
        trail.history.record(hunks)
        if is_accepted:
            trail.history.finish()

    def forget(self, document: Document) -> None:
        self._trails.pop(document.key, None)

    async def find(
        self, document: Document, row: int, other_files: bool = False, with_model: bool = True
    ) -> tuple[Document, NextEdit] | None:
        """Raises Stale if any document changes meanwhile."""
        return await self._session.jobs.run(
            Job(document, JOB), self._find(document, row, other_files, with_model)
        )

    def offer(self, document: Document, found: NextEdit) -> int:
        offer_id = next(self._ids)
        self._trails.setdefault(document.key, _Trail()).feedback.offer(
            offer_id, found.change, self._changes()
        )
        return offer_id

    async def _find(
        self, document: Document, row: int, other_files: bool, with_model: bool
    ) -> tuple[Document, NextEdit] | None:
        session = self._session
        await session.configured.wait()
        if not self._is_on(document) or not (changes := self._changes()):
            return None
        for feedback in self.feedbacks:
            feedback.infer_dismissal(changes)
        others = [other for other in session.recent_documents() if other is not document]
        others = [other for other in others if other.language == document.language and self._is_on(other)]
        documents = [document, *others[:_MAX_OTHER_FILES]]
        known = [self._known(each) for each in documents]
        infiller = None
        if with_model and session.model.denoiser and session.status.phase == "ready":
            get_denoiser = await session.model.for_repair(False, None)
            infiller = Infiller(get_denoiser, session.configuration.policy(document).settings)

        def work(cancelled: IsCancelled) -> tuple[Document, NextEdit] | None:
            pages = {
                each: _page(each, row if each is document else 0, *facts)
                for each, facts in zip(documents, known, strict=True)
                if each is document or other_files or facts[0]
            }
            for target in documents if other_files else [document]:
                rest = [page for each, page in pages.items() if each is not target and page.changes]
                if found := predict(pages[target], rest, infiller if target is document else None, cancelled):
                    return target, found
            return None

        found = await in_thread(session.edit_thread, work)
        return found if found and session.documents.is_current(found[0]) and self._is_on(found[0]) else None

    def _known(self, document: Document) -> tuple[tuple[Change, ...], Refusals]:
        trail = self._trails.get(document.key) or _Trail()
        return trail.history.changes, trail.feedback.refusals

    def _changes(self) -> list[Change]:
        changes = (change for trail in self._trails.values() for change in trail.history.changes)
        return sorted(changes, key=lambda change: change.time)

    def _is_on(self, document: Document) -> bool:
        policy = self._session.configuration.policy(document)
        return policy.settings.next_edit and not policy.off


def register(session: Session, next_edits: NextEdits) -> None:
    connection = session.connection

    @connection.feature(INLINE_EDIT)
    async def inline_edit(data: Any) -> dict[str, Any]:
        """Answers with no edit where another request would fail, since some clients show every error."""
        params = connection.structure(data, _InlineEditParams, f"{INLINE_EDIT} is malformed")
        if (document := session.documents.find(params.textDocument.uri)) is None:
            return {"edits": []}
        try:
            row = params.position.line if params.position else 0
            found = await next_edits.find(document, row, params.otherFiles)
        except (Stale, SpanfillError):
            found = None
        if found is None:
            return {"edits": []}
        target, next_edit = found
        edit = text_edit(session, target.text, next_edit.change)
        command = types.Command("Note this edit as accepted", ACCEPTED, arguments=[next_edits.offer(*found)])
        where = types.VersionedTextDocumentIdentifier(target.version, target.uri)
        return {
            "edits": [{"text": edit.new_text, "textDocument": where, "range": edit.range, "command": command}]
        }

    @connection.feature(DID_SHOW)
    def did_show(data: Any) -> None:
        item = connection.structure(data, _DidShowParams, f"{DID_SHOW} is malformed").item
        for feedback in next_edits.feedbacks:
            feedback.show(item.command.arguments[0])

    @connection.feature(DISMISS)
    def dismiss(data: Any) -> None:
        offer_id = connection.structure(data, _DismissParams, f"{DISMISS} is malformed").id
        for feedback in next_edits.feedbacks:
            feedback.dismiss(offer_id)

    @connection.command(ACCEPTED)
    def accepted(*arguments: Any) -> None:
        for feedback in next_edits.feedbacks if arguments else ():
            feedback.accept(arguments[0])


def text_edit(session: Session, text: Text, change: Change) -> types.TextEdit:
    start = text.offset(types.Position(change.row, 0))
    if not change.old:
        # Neovim splits the text at LF, so a CR would stay in the line.
        ending = (
            "\n" if session.editor == "Neovim" else line_ending(text.between(start - 2, start + MAX_LINE))
        )
        return text.text_edit(start, start, change.new + ending)
    edit = within_line(change).moved(start)
    return text.text_edit(edit.start, edit.stop, edit.text)


def _page(document: Document, row: int, changes: tuple[Change, ...], refusals: Refusals) -> Page:
    text = document.text
    middle = text.offset(types.Position(changes[-1].row if changes else row, 0))
    first, last = (text.position(middle + reach).line for reach in (-_REACH, _REACH))
    start, stop = (text.offset(types.Position(at, 0)) for at in (first + bool(first), last + 1))
    stretch = LINE_BREAK.sub("\n", text.between(start, min(stop, middle + _REACH + MAX_LINE + 1)))
    return Page(stretch, document.language, changes, refusals, first + bool(first))

"""`textDocument/copilotInlineEdit`, the reports on what became of an offer, and the sites for actions."""

import asyncio
import contextlib
import functools
import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from lsprotocol import types

from spanfill.engine.edits.next_edit.differences import within_line
from spanfill.engine.edits.next_edit.feedback import Feedback, Refusals
from spanfill.engine.edits.next_edit.history import MAX_LINE, Change, EditHistory, Hunk, hunks_between
from spanfill.engine.edits.next_edit.page import MASK, WORD, Page
from spanfill.engine.edits.next_edit.predictor import at_all_sites, filled, missing_import, predict
from spanfill.engine.edits.next_edit.proposals import ProposedEdit, proposals
from spanfill.engine.errors import SpanfillError
from spanfill.engine.files.redaction import redacted
from spanfill.engine.files.walk import git_ignores
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.text.edits import Edit
from spanfill.engine.text.lines import LINE_BREAK, line_ending
from spanfill.lsp_server.documents import Document, Key
from spanfill.lsp_server.features.edit_marks import marks_for
from spanfill.lsp_server.session import Job, Session, Stale, in_thread
from spanfill.lsp_server.text import UNDECODABLE, Text

INLINE_EDIT = "textDocument/copilotInlineEdit"
DID_SHOW = "textDocument/didShowInlineEdit"
DISMISS = "spanfill/dismissEdit"
ACCEPTED = "spanfill.acceptedEdit"
_OFFER, _LIST = "next edit", "next edit's actions"  # kinds of job
# The limits are chosen, not fitted.
_REACH = 100_000  # characters either side of the last change that are searched
_REACH_OF_ALL = 500_000  # the same, when the user asks for all the sites
_MAX_SUGGESTED_LINES = 40  # a longer insertion is a paste, and its imports are left to the user
_IMPORT_COST = 1  # from here on, the name is more likely a variable that has yet to be defined
_MAX_OTHER_FILES = 8
_REST_SECONDS = 0.4  # without a key, before the model is given work that a completion would wait for
_MENU_SECONDS = 1  # that a menu of code actions waits for the model


@dataclass(frozen=True)
class _InlineEditParams:
    textDocument: types.TextDocumentIdentifier
    position: types.Position = field(default_factory=lambda: types.Position(0, 0))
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


class EditSites(NamedTuple):
    first: Change
    everywhere: list[Change]
    left: int  # sites that `everywhere` lacks, in this file and in the other open ones


@dataclass
class _Trail:
    history: EditHistory = field(default_factory=EditHistory)
    feedback: Feedback = field(default_factory=Feedback)
    inserted: Sequence[str] = ()  # the words of the last text that came all at once, as a suggestion does


@dataclass(frozen=True)
class _Snapshot:
    document: Document
    changes: tuple[Change, ...]
    refusals: Refusals
    inserted: Sequence[str]

    def page(self, row: int = 0, reach: int = _REACH) -> Page:
        """Around the last change, or else around `row`."""
        text = self.document.text
        middle = text.offset(types.Position(self.changes[-1].row if self.changes else row, 0))
        first, last = (text.position(middle + way * reach).line for way in (-1, 1))
        first += first > 0  # it may be a very long line
        start, stop = (text.offset(types.Position(at, 0)) for at in (first, last + 1))
        stretch = text.between(start, min(stop, middle + reach + MAX_LINE + 1))
        # A page edits no line with a NUL. An edit would write our stand-in in the place of the byte.
        stretch = LINE_BREAK.sub("\n", stretch).replace(UNDECODABLE, "\0")
        changes = tuple(change for change in self.changes if UNDECODABLE not in change.new)
        path = self.document.name or PurePath()
        return Page(stretch, self.document.language, changes, self.refusals, first, path)

    def page_for(self, target: Document) -> Page:
        """As much of the page as may be carried into `target`."""
        name, page = self.document.name, self.page()
        if name and name == target.name and target.is_cell:
            return page
        text = "" if name and git_ignores(name) else redacted(page.text, page.language)
        lines = dict(enumerate(text.split("\n"), page.first_row))
        changes = (c for c in page.changes if text and (not c.new or lines.get(c.row) == c.new))
        return replace(page, text=text, changes=tuple(changes))


class NextEdits:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._trails: dict[Key, _Trail] = {}
        self._ids = itertools.count(1)
        self._edited_at = 0.0

    @property
    def feedbacks(self) -> list[Feedback]:
        return [trail.feedback for trail in self._trails.values()]

    def edited(
        self, old: Document, new: Document, events: Sequence[types.TextDocumentContentChangeEvent]
    ) -> None:
        self._edited_at = time.monotonic()
        self._session.jobs.drop(lambda job: job.kind in (_OFFER, _LIST))  # any of them may learn from this
        if self._session.configured.is_set() and not self._is_on(new):
            self.forget(new)
            return
        trail, hunks = self._trails.setdefault(new.key, _Trail()), _hunks(old.text, new.text, events)
        is_accepted = trail.feedback.record(hunks)
        trail.history.record(hunks)
        if is_accepted:
            trail.history.finish()
        trail.inserted = _inserted_words(hunks) or trail.inserted

    def forget(self, document: Document) -> None:
        self._trails.pop(document.key, None)

    async def offer(
        self, document: Document, row: int, other_files: bool
    ) -> tuple[Document, Change, int] | None:
        """The edit, its document and its id."""
        jobs = self._session.jobs
        jobs.drop(lambda job: job.kind == _OFFER and job.document.key == document.key)
        with contextlib.suppress(Stale, SpanfillError):
            if found := await jobs.run(Job(document, _OFFER), self._next(document, row, other_files)):
                (target, change), changes = found, self._changes()
                if changes and self._session.documents.is_current(target) and self._is_on(target):
                    offer_id = next(self._ids)
                    self._trails.setdefault(target.key, _Trail()).feedback.offer(
                        offer_id, change, changes[-1]
                    )
                    return target, change, offer_id
        return None

    async def sites(self, document: Document, row: int) -> EditSites | None:
        """The next edit, and its change at all its sites."""
        with contextlib.suppress(Stale, SpanfillError, TimeoutError):
            return await self._session.jobs.run(Job(document, _LIST), self._sites(document, row))
        return None

    async def _sites(self, document: Document, row: int) -> EditSites | None:
        if not (snapshots := await self._snapshots(document)):
            return None
        thread = self._session.edit_thread
        page, first = await in_thread(thread, functools.partial(self._predict, snapshots[0], snapshots, row))
        if isinstance(first, ProposedEdit) and MASK not in first.change.new:
            return await in_thread(thread, functools.partial(_all_sites, first, snapshots, row))
        if isinstance(first, ProposedEdit):
            first = await asyncio.wait_for(self._filled(first, page, document), _MENU_SECONDS)
        return EditSites(first, [first], 0) if first else None

    async def _next(self, document: Document, row: int, other_files: bool) -> tuple[Document, Change] | None:
        snapshots = await self._snapshots(document)
        for target in snapshots if other_files else snapshots[:1]:
            work = functools.partial(self._predict, target, snapshots, row if target is snapshots[0] else 0)
            page, found = await in_thread(self._session.edit_thread, work)
            if isinstance(found, ProposedEdit):
                is_masked = MASK in found.change.new
                found = await self._filled(found, page, target.document) if is_masked else found.change
            if found:
                return target.document, found
        return None

    def _predict(
        self, target: _Snapshot, snapshots: Sequence[_Snapshot], row: int, cancelled: IsCancelled
    ) -> tuple[Page, ProposedEdit | Change | None]:
        """What the recent changes require comes first, then a missing import, and then the rest."""
        page = target.page(row)
        found = predict(page, _pages_for(target.document, snapshots), cancelled)
        if (found and found.is_required and MASK not in found.change.new) or page.first_row:
            return page, found
        importer = functools.partial(self._import_of, target.document)
        return page, missing_import(page, target.inserted, importer) or found

    def _import_of(self, document: Document, page: Page, name: str) -> Edit | None:
        # These imports would delay `initialize`.
        from spanfill.engine.repairs.findings.imports.lookup import import_proposals
        from spanfill.engine.repairs.findings.neighbours import Neighbours
        from spanfill.engine.repairs.findings.source import Source

        path = document.path or Path("untitled")  # a cell's import may be in another cell
        source = None if document.is_cell else Source.of(path, page.text, page.language)
        neighbours = Neighbours(lambda: self._session.project.index_for(document))
        found = import_proposals(source, name, neighbours) if source else []
        return found[0].edits[0] if found and found[0].cost < _IMPORT_COST else None

    async def _filled(self, place: ProposedEdit, page: Page, document: Document) -> Change | None:
        session = self._session
        await asyncio.sleep(self._edited_at + _REST_SECONDS - time.monotonic())
        if session.model.denoiser is None:
            return None
        with contextlib.suppress(SpanfillError):  # a completion meets the same error, and reports it
            in_background = await session.model.for_repair(False, None)
            infiller = Infiller(in_background, session.configuration.policy(document).settings)
            return await in_thread(session.repair_threads, functools.partial(filled, place, page, infiller))
        return None

    async def _snapshots(self, document: Document) -> list[_Snapshot]:
        """Of this document, then of the others that may share its names. Empty if none has a change."""
        await self._session.configured.wait()
        if not self._is_on(document):
            return []
        changes, family = self._changes(), document.language.family
        for feedback in self.feedbacks:
            feedback.infer_dismissal(changes)
        others = [
            other
            for other in self._session.recent_documents()
            if other.key != document.key and other.language.family == family and self._is_on(other)
        ]
        others.sort(key=lambda other: other.key not in self._trails)
        trails = (
            (each, self._trails.get(each.key) or _Trail()) for each in (document, *others[:_MAX_OTHER_FILES])
        )
        snapshots = [
            _Snapshot(each, trail.history.changes, trail.feedback.refusals, trail.inserted)
            for each, trail in trails
        ]
        return snapshots if any(each.changes for each in snapshots) else []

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
        document, row = session.documents.find(params.textDocument.uri), params.position.line
        if not (found := document and await next_edits.offer(document, row, params.otherFiles)):
            return {"edits": []}
        target, change, offer_id = found
        edit = edit_for(change, target.text)
        session.authorship.offered(_OFFER, target, [edit.text])
        # Neovim splits the text at LF, so a CR would stay in the line.
        text = LINE_BREAK.sub("\n", edit.text) if session.editor == "Neovim" else edit.text
        item = {
            "text": text,
            "textDocument": types.VersionedTextDocumentIdentifier(target.version, target.uri),
            "range": target.text.range(edit.start, edit.stop),
            "marks": marks_for(target.text, edit),
            "command": types.Command("Note this edit as accepted", ACCEPTED, arguments=[offer_id]),
        }
        return {"edits": [item]}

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


def _pages_for(target: Document, snapshots: Sequence[_Snapshot]) -> list[Page]:
    """The other documents whose changes `target` may learn from."""
    pages = (each.page_for(target) for each in snapshots if each.changes and each.document is not target)
    return [page for page in pages if page.changes]


def _all_sites(
    first: ProposedEdit, snapshots: Sequence[_Snapshot], row: int, cancelled: IsCancelled
) -> EditSites:
    page, text = snapshots[0].page(row, _REACH_OF_ALL), snapshots[0].document.text
    changes, left = at_all_sites(first, page, _pages_for(snapshots[0].document, snapshots), cancelled)
    if first.rule.kind == "rename":
        if len(text) > _REACH_OF_ALL:  # any use of the word that is out of reach may be a site
            word = re.compile(rf"\b{first.rule.name}\b")
            left += len(word.findall(str(text))) - len(word.findall(page.text))
        for other in snapshots[1:]:
            left += len(proposals(other.page(), _pages_for(other.document, snapshots), cancelled, first.rule))
    return EditSites(first.change, changes, left)


def edit_for(change: Change, text: Text) -> Edit:
    """With the document's own line ends."""

    def offset(before: str) -> int:
        *rows, last = before.split("\n")
        return text.offset(types.Position(change.row + len(rows), 0)) + len(last)

    if change.old and change.new:
        edit = within_line(change.old, change.new)
    else:
        edit = Edit(0, len(change.old) + bool(change.old), change.new and f"{change.new}\n")
    start, stop = (offset(f"{change.old}\n"[:end]) for end in (edit.start, edit.stop))
    return Edit(
        start, stop, edit.text.replace("\n", line_ending(text.between(start - 2, start + MAX_LINE + 2)))
    )


def _inserted_words(hunks: Sequence[Hunk]) -> list[str]:
    """None for a single key, since `re` may be the start of `result`."""
    edits = (("\n".join(h.old), "\n".join(h.new)) for h in hunks if len(h.new) <= _MAX_SUGGESTED_LINES)
    added = (
        within_line(old, new).text
        for old, new in edits
        if len("".join(new.split())) > len("".join(old.split())) + 1
    )
    return list(dict.fromkeys(WORD.findall(" ".join(added))))


def _hunks(old: Text, new: Text, events: Sequence[types.TextDocumentContentChangeEvent]) -> list[Hunk]:
    """The events only say where to look, so that the result does not depend on how they were cut."""
    first, last = 0, old.line_count - 1
    ranges = [event.range for event in events if isinstance(event, types.TextDocumentContentChangePartial)]
    if ranges and len(ranges) == len(events):
        rows = [min(end.line, last) for where in ranges for end in (where.start, where.end)]
        # An event counts in rows that earlier ones have moved up, by no more than they span.
        slack = sum(abs(where.end.line - where.start.line) for where in ranges[:-1])
        first, last = min(rows), min(max(rows) + slack, last)
    before = old.lines(first, last, MAX_LINE + 1)
    return hunks_between(
        first, before, new.lines(first, last + new.line_count - old.line_count, MAX_LINE + 1)
    )

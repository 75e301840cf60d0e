"""From a cursor to verified suggestions, for both kinds of completion request."""

import asyncio
import contextlib
import dataclasses
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Completion, Hole, Suggestion
from spanfill.engine.completion.trail import Trail
from spanfill.engine.errors import ModelError, SpanfillError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, IsCancelled
from spanfill.engine.resident import usage
from spanfill.lsp_server.documents import Document, Key
from spanfill.lsp_server.features.typing_cache import Offer, TypingCache
from spanfill.lsp_server.session import Job, Session, Stale, in_thread, unchecked_note
from spanfill.lsp_server.text import WINDOW_BEFORE

_MANUAL = "the `trigger` setting is `manual`, so suggestions come only when asked for"
# The numbers are chosen, not fitted.
_INVOKED_CANDIDATES = 3
_CURSOR_REST_SECONDS = 0.08  # a cursor that only passes through a line costs nothing
_HEAD = 3_000  # characters from the top of a long file, where its imports are
_MAGIC = re.compile(r"^[ \t]*[%!].*\n?", re.MULTILINE)
_PAUSE_SECONDS = 0.3  # with no key for this long, the partner starts in mid-line, or reads ahead
T = TypeVar("T")
READY = "spanfill/suggestionReady"


@dataclass(frozen=True)
class Ask:
    document: Document
    start: int
    stop: int
    invoked: bool
    selected: str = ""  # the item that is selected in the editor's list; it is to replace `start` to `stop`
    for_menu: bool = False


class Suggester:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._trail: tuple[Key | None, Trail] = None, Trail()
        self._cache = TypingCache()
        self._preparing: asyncio.Task[None] | None = None
        self._pause: asyncio.Task[None] | None = None
        self._line: object = None  # the one whose context was asked for last
        self._latest: dict[Key, Ask] = {}  # the requests that are not answered yet
        self._place: object = None  # of the last request; one invoked there again is for other candidates
        session.on_settings.append(self._forget)

    async def suggest(self, ask: Ask) -> list[Offer]:
        """What to insert after `ask.selected`, the best first."""
        session, key = self._session, ask.document.key
        self._latest[key] = ask
        job = Job(ask.document, "menu" if ask.for_menu else "inline", ask.start, ask.invoked)
        session.jobs.drop(lambda older: _supersedes(job, older))
        offers: list[Offer] = []
        reason = "the editor withdrew the request before the model had answered"
        try:
            session.status.explain(key, "the model is still working on it")
            offers, reason = await session.jobs.run(job, self._answer(ask))
        except Stale:  # not an error: only an empty list makes Neovim drop its old ghost text
            reason = "the text, the cursor or the settings changed before the model had answered"
        except SpanfillError as error:
            reason = str(error)
        finally:
            if self._latest.get(key) is ask:
                del self._latest[key]
                session.status.explain(key, reason)
        if not offers and not session.configuration.policy(ask.document).off:
            session.messages.log(f"no suggestion: {reason}")
        session.authorship.offered("completion", ask.document, (offer.text for offer in offers))
        return offers

    def why(self, document: Document) -> str:
        """What keeps suggestions from this document now, or else what became of its last request."""
        status, policy = self._session.status, self._session.focus(document)
        if policy.off or status.phase != "ready":
            return policy.off or status.message or "the model is still loading"
        is_manual = policy.settings.trigger == "manual"
        unasked = _MANUAL if is_manual else "no suggestion has been asked for in this file yet"
        return status.why_in.get(document.key, unasked)

    def prepare(self, document: Document, offset: int) -> None:
        """Starts the context pass for the cursor's line, ahead of the first request there."""
        session = self._session
        policy, denoiser = session.focus(document), session.model.denoiser
        if policy.off or policy.settings.trigger == "manual" or denoiser is None:
            return
        if self._move_to(document, offset):
            self._encode_ahead(document, offset, denoiser, policy.settings, for_partner=True)

    def _encode_ahead(
        self, document: Document, offset: int, denoiser: Denoiser, settings: Settings, for_partner: bool
    ) -> None:
        """Once a line. The engine puts this work off whenever a key comes."""

        async def encode() -> None:
            await asyncio.sleep(_CURSOR_REST_SECONDS)
            hole = self._hole(document, offset, offset)
            try:
                await self._run(Completer.prepare, document, hole, denoiser, settings)
                if for_partner:
                    await asyncio.sleep(_PAUSE_SECONDS)
                    await self._run(Completer.prepare_partner, document, hole, denoiser, settings)
            except SpanfillError:  # the request that follows will meet the same error, and report it
                self._line = None

        self._preparing = self._preparing or asyncio.create_task(encode())

    async def _answer(self, ask: Ask) -> tuple[list[Offer], str]:
        session, document = self._session, ask.document
        await session.configured.wait()
        policy = session.focus(document)
        if policy.off:
            return [], policy.off
        automatic = policy.settings.trigger == "automatic"
        place = document.snapshot, ask.start
        wants_others, self._place = ask.invoked and place == self._place, place
        if not (wants_others or ask.selected):
            rests = self._cache.find(document, ask.start, ask.invoked, automatic)
            if rests:
                return rests, "a suggestion was offered, from the cache"
        if not (ask.invoked or automatic):
            return [], _MANUAL

        self._end_pause()  # not for a cached answer: VS Code repeats a slow request, and the partner goes on
        completion = await self._complete(ask, policy.settings)
        offered = _offered(completion, ask.invoked)
        info = session.status.info
        if info and info.partner and completion.steps and not (ask.invoked or ask.selected):
            self._pause = asyncio.create_task(self._await_partner(ask, policy.settings, offered))
        if not offered:
            return [], completion.reason or "the model found nothing to add"
        if session.documents.is_current(document):
            usage.record_shown(session.status.latency_ms or 0.0)
        if not ask.selected:
            self._cache.add(document, ask.start, offered, is_start=offered[0] is completion.start)
        return [Offer(one.text, one.endings) for one in offered], "a suggestion was offered"

    async def _await_partner(self, ask: Ask, settings: Settings, shown: Sequence[Suggestion]) -> None:
        """The protocol cannot push a suggestion, so it goes to the cache, and our clients are told to ask."""
        session, document = self._session, ask.document
        hole = dataclasses.replace(self._hole(document, ask.start, ask.stop), awaits_partner="always")
        if not hole.starts_line:
            await asyncio.sleep(_PAUSE_SECONDS)
        elif not (session.status.has_our_client or settings.time_limit_ms):
            return  # the request has waited for the partner
        if (denoiser := session.model.denoiser) is None or not session.documents.is_current(document):
            return
        with contextlib.suppress(SpanfillError, Stale):  # the next request will meet an error too
            work = self._run(Completer.complete, document, hole, denoiser, settings)
            done = await session.jobs.run(Job(document, "pause", ask.start), work)
            offered = _offered(done, invoked=False)
            if offered and not (shown and shown[0].text == offered[0].text):
                self._cache.add(document, ask.start, offered, is_start=done.start is not None)
                place = {"textDocument": {"uri": document.uri}, "position": document.text.position(ask.start)}
                session.status.tell_our_clients(READY, place)

    def _end_pause(self) -> None:
        if self._pause:
            self._pause.cancel()

    async def _complete(self, ask: Ask, settings: Settings) -> Completion:
        session, document = self._session, ask.document
        if session.model.denoiser is None:
            session.status.explain(document.key, "the model is still loading")
        denoiser = await session.model.get(retry_now=ask.invoked and not ask.for_menu)
        began = time.perf_counter()
        self._move_to(document, ask.start)
        hole = self._hole(document, ask.start, ask.stop)
        # Menus say "invoked" on every key, which must not override a wish for quiet in comments or strings.
        keeps_quiet = ask.for_menu and not (settings.in_comments and settings.in_strings)
        hole = dataclasses.replace(
            hole,
            prefix=hole.prefix + ask.selected,
            explicit=ask.invoked and not keeps_quiet,
            candidates=_INVOKED_CANDIDATES if ask.invoked else 1,
            # Our clients are told when the partner's block is ready. Others have to wait for it.
            awaits_partner="always"
            if ask.invoked and not ask.for_menu
            else ("never" if session.status.has_our_client else "in time"),
        )
        with session.model.working():
            try:
                completion = await self._run(Completer.complete, document, hole, denoiser, settings)
            except ModelError as error:
                session.model.note_failure(error)
                raise
            session.status.latency_ms = (time.perf_counter() - began) * 1000
            if completion.steps or session.status.phase != "error":
                session.model.note_success()
            if not completion.checked:
                session.status.set_document("", unchecked_note(document))
        if denoiser.info.has_stand_ins and settings.time_limit_ms and not hole.explicit:
            self._encode_ahead(document, ask.start, denoiser, settings, for_partner=False)
        return completion

    def _hole(self, document: Document, start: int, stop: int) -> Hole:
        return _hole_at(document, start, stop, self._session.documents.cells_above(document))

    async def _run(
        self,
        step: Callable[[Completer, Hole, IsCancelled], T],
        document: Document,
        hole: Hole,
        denoiser: Denoiser,
        settings: Settings,
    ) -> T:
        """Runs one of the completer's methods on a thread, with what the workspace knows of the hole."""
        if self._trail[0] != document.key:  # a trail holds its own document's text, which must stay there
            self._trail = document.key, Trail()
        completer, project = Completer(denoiser, settings, self._trail[1]), self._session.project

        def work(cancelled: IsCancelled) -> T:
            return step(completer, project.informed(document, hole) if settings.index else hole, cancelled)

        return await in_thread(self._session.threads, work)

    def _move_to(self, document: Document, offset: int) -> bool:
        """Drops a context pass for another line. False if the line is the same."""
        line = document.key, document.text.position(offset).line, document.text.line_count
        if line == self._line:
            return False
        self._leave_line()
        self._line = line
        return True

    def _leave_line(self) -> None:
        self._end_pause()
        if self._preparing:
            self._preparing.cancel()
        self._line = self._preparing = None

    def _forget(self) -> None:
        self._cache.clear()
        self._trail = None, Trail()
        self._leave_line()
        self._session.status.why_in.clear()


def _offered(completion: Completion, invoked: bool) -> tuple[Suggestion, ...]:
    if completion.start and not invoked:
        return (completion.start,)
    return tuple(one for one in completion.suggestions if invoked or one.show)[:_INVOKED_CANDIDATES]


def _supersedes(newer: Job, older: Job) -> bool:
    """Neovim never cancels, and shows a late answer wherever the cursor has got to."""
    if (older.document.key, older.kind) != (newer.document.key, newer.kind):
        return False
    return older.offset != newer.offset or newer.invoked or not older.invoked


def _hole_at(document: Document, start: int, stop: int, cells_above: Sequence[Document] = ()) -> Hole:
    """The hole that replaces `start` to `stop`."""
    first, prefix = document.text.window_before(start)
    head = document.text.between(0, _HEAD) if first else ""
    for cell in reversed(cells_above):
        if first or len(prefix) - start > WINDOW_BEFORE:
            head = cells_above[0].text.between(0, _HEAD)
            break
        first, source = cell.text.window_before(len(cell.text))
        if source := _MAGIC.sub("", source).rstrip():
            prefix = f"{source}\n\n{prefix}"
    return Hole(prefix, document.text.window_after(stop), document.language.id, head=head)

"""Opens the denoiser in the background, opens another when settings ask for it, and recovers from errors."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator

from lsprotocol import types

from spanfill.engine import denoisers
from spanfill.engine.errors import ModelError, SpanfillError
from spanfill.engine.files.settings import Settings
from spanfill.engine.libraries import explain
from spanfill.engine.models.interface import Denoiser, Stage
from spanfill.lsp_server.configuration import SWITCHED_OFF
from spanfill.lsp_server.connection import Connection
from spanfill.lsp_server.messages import Messages, Status
from spanfill.lsp_server.process import in_background

log = logging.getLogger(__name__)

# Chosen, not fitted.
_LOAD_WAIT_SECONDS = 90  # how long a request waits for a model that is loading
_RETRY_SECONDS = 15  # after a failed load, so that typing does not start one on every key
_PROBE_SECONDS = 0.5  # a loaded engine answers a probe in milliseconds, however busy it is


class NotReady(ModelError):
    """No model is open. The status already says why."""


class Model:
    def __init__(self, connection: Connection, status: Status, messages: Messages) -> None:
        self.denoiser: Denoiser | None = None
        self._connection, self._status, self._messages = connection, status, messages
        self._settings: Settings | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._attempt = 0  # news from an earlier attempt is ignored
        self._failed_at: float | None = None
        self._settled = asyncio.Event()  # set when waiting is pointless: ready, failed, downloading or off

    def use(self, settings: Settings | None) -> None:
        """None lets go of the model."""
        before, self._settings = self._settings, settings
        if settings is None:
            self._reset()
            self._settled.set()
            self._status.set_phase("off", SWITCHED_OFF)
        elif before is None or _source(before) != _source(settings):
            self._open(settings)

    async def get(self, retry_now: bool = False, wait_seconds: float = _LOAD_WAIT_SECONDS) -> Denoiser:
        failed = self._failed_at
        if self._settings and failed and (retry_now or time.monotonic() - failed > _RETRY_SECONDS):
            self._open(self._settings)
        try:
            async with asyncio.timeout(wait_seconds):
                await self._settled.wait()
        except TimeoutError:
            raise NotReady("the model is still loading") from None
        if self.denoiser is None:
            raise NotReady(self._status.message)
        return self.denoiser

    async def for_repair(self, retry_now: bool, wait_seconds: float | None) -> Callable[[], Denoiser]:
        """Gives a worker thread the same model, with calls that give way to completions."""
        await self.get(retry_now, wait_seconds or _LOAD_WAIT_SECONDS)
        return self._open_for_repair

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch_for_reload())
        with self._status.working():
            yield

    def note_failure(self, error: ModelError) -> None:
        """The denoiser is kept: it reconnects by itself, and the next call that works clears the state."""
        if not isinstance(error, NotReady):
            self._messages.show_once(str(error), types.MessageType.Error)
            self._status.set_phase("error", str(error))

    def note_success(self) -> None:
        if self.denoiser:
            self._status.info = self.denoiser.info  # `auto` may have stepped up or down
            if self._status.phase == "error":
                self._messages.forget(self._status.message)
            self._status.set_phase("ready")

    async def _watch_for_reload(self) -> None:
        """An engine that went idle or crashed comes back inside a call, which then only seems slow."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            if not (self._status.is_working and self.denoiser):
                return
            attempt, answered = self._attempt, self._probe(self.denoiser)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(answered.wait(), _PROBE_SECONDS)
            if not answered.is_set() and attempt == self._attempt:
                self._status.set_phase("loading", "loading the model again")
                self._settled.clear()
                await answered.wait()
                if attempt == self._attempt:
                    self._settled.set()
                    if self._status.phase == "loading":
                        self.note_success()

    def _probe(self, denoiser: Denoiser) -> asyncio.Event:
        """Counting no tokens needs a loaded model, but no turn in its queue."""
        answered = asyncio.Event()

        def ask() -> None:
            try:
                with contextlib.suppress(SpanfillError):  # the slow call meets it too, and reports it
                    denoiser.count_tokens([])
            finally:
                self._connection.from_thread(answered.set)

        in_background(ask)
        return answered

    def _reset(self) -> None:
        self._attempt += 1
        self.denoiser = self._failed_at = self._status.info = None

    def _open(self, settings: Settings) -> None:
        self._reset()
        self._settled.clear()
        self._status.set_phase("loading", "loading the model")
        self._open_for_repair = functools.cache(
            lambda: denoisers.open_denoiser(settings, background=True, await_partner=False)
        )
        attempt, loop = self._attempt, asyncio.get_running_loop()

        def progress(stage: Stage, message: str, fraction: float | None) -> None:
            self._connection.from_thread(self._on_progress, attempt, stage, message, fraction)

        def confirm(question: str) -> bool | None:
            return asyncio.run_coroutine_threadsafe(self._messages.confirm(question), loop).result()

        def load() -> None:
            result: Denoiser | str
            try:
                result = denoisers.open_denoiser(settings, progress, confirm=confirm, await_partner=False)
            except SpanfillError as error:
                result = str(error)
            except Exception as error:
                log.exception("the model did not load")
                result = f"the model did not load: {explain(error)}"
            self._connection.from_thread(self._on_result, attempt, result)

        in_background(load)

    def _on_progress(self, attempt: int, stage: Stage, message: str, fraction: float | None) -> None:
        if attempt != self._attempt:
            return
        if stage == "notice":
            self._messages.show_once(message)
        elif self.denoiser is None and stage == "downloading":
            self._status.set_phase("downloading", message, fraction)
            self._settled.set()
        elif self.denoiser is None:
            self._status.set_phase("loading", message, fraction)
            self._settled.clear()

    def _on_result(self, attempt: int, result: Denoiser | str) -> None:
        if attempt != self._attempt:
            return
        if isinstance(result, str):
            self._failed_at = time.monotonic()
            self.note_failure(ModelError(result))
        else:
            self.denoiser = result
            self.note_success()
        self._settled.set()


def _source(settings: Settings) -> tuple[object, ...]:
    servers = settings.endpoint, settings.endpoint_model, settings.partner_model
    return settings.model_choice, settings.resident, settings.idle_minutes, servers

"""Repairs one text at a time from each of several threads, in this process or in a Ray actor."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.errors import Cancelled, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, Progress, Stage
from spanfill.engine.repairs.embedded.containers import CodeJudge, examine, examine_regions
from spanfill.engine.repairs.embedded.rows import CodeField
from spanfill.engine.repairs.losses.history import NO_HISTORY, FileHistory
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.result import Repair
from spanfill.engine.syntax.languages import Language

# Holes of this many files can share a batch. Verifying holds the interpreter's lock, so more would only wait.
THREADS_PER_MODEL = 4

T = TypeVar("T")
OpenProgress = Callable[[], contextlib.AbstractContextManager[Progress]]


@dataclass(frozen=True)
class RunOptions:
    """What is the same for every file of a run."""

    settings: Settings
    use_model: bool = True
    unsafe: bool = False
    schema: Any = None


@dataclass(frozen=True)
class Task:
    name: str
    text: str
    language: Language
    use_schema: bool = False
    field: CodeField | None = None  # if the text is a row of a data set
    history: FileHistory = NO_HISTORY

    def examine(self, judge: CodeJudge, unsafe: bool = False) -> Repair:
        if self.field:
            return examine_regions(self.text, self.field.regions, self.name, judge, unsafe)
        return examine(self.text, self.language, self.name, judge, unsafe)


class RepairWorker(Protocol):
    @property
    def threads(self) -> int:
        """How many calls of `repair` it can serve at once."""

    def repair(self, task: Task) -> Repair:
        """Raises ModelError only if the run cannot go on."""

    def close(self) -> None:
        """Calls in flight end soon after."""


class LocalWorker:
    threads = THREADS_PER_MODEL

    def __init__(self, options: RunOptions, open_progress: OpenProgress, warn: Callable[[str], None]) -> None:
        self._options, self._open_progress, self._warn = options, open_progress, warn
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._denoiser: Denoiser | None = None
        self._failure: ModelError | None = None
        self.repairer = Repairer(self._open_once if options.use_model else None, options.settings)

    def repair(self, task: Task) -> Repair:
        def work() -> Repair:
            judge = functools.partial(
                self.repairer.repair,
                unsafe=self._options.unsafe,
                schema=self._options.schema if task.use_schema else None,
                history=task.history,
                cancelled=self._closed.is_set,
            )
            return task.examine(judge, self._options.unsafe)

        return self.with_model_if_possible(work)

    def with_model_if_possible(self, work: Callable[[], T]) -> T:
        """A model that the user chose has to work. If `auto` has none to offer, the parser goes on alone."""
        try:
            return work()
        except ModelError as error:
            self._give_up_model(error)
            return work()

    def close(self) -> None:
        self._closed.set()

    def _give_up_model(self, error: ModelError) -> None:
        settings = self._options.settings
        if settings.model != "auto" or settings.adapter or settings.device != "auto":
            raise error
        with self._lock:
            if self.repairer.infiller:
                self._warn(f"going on without the model: {error}")
                self.repairer = Repairer(None, settings)

    def _open_once(self) -> Denoiser:
        with self._lock:
            if self._failure:
                raise ModelError(str(self._failure))
            if self._denoiser is None:
                try:
                    self._denoiser = self._open()
                except ModelError as error:
                    self._failure = error
                    raise
            return self._denoiser

    def _open(self) -> Denoiser:
        with self._open_progress() as progress:

            def report(stage: Stage, message: str, fraction: float | None) -> None:
                if self._closed.is_set():  # or Ctrl-C would wait for a download to end
                    raise Cancelled("the run has ended")
                progress(stage, message, fraction)

            report("loading", "loading the model", None)
            return open_denoiser(replace(self._options.settings, partner="none"), report, background=True)

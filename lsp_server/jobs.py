"""Runs slow work off the event loop, and stops it when its answer is no longer wanted."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from spanfill.engine.models.interface import IsCancelled
from spanfill.lsp_server.documents import Document, Documents

T = TypeVar("T")


class Stale(Exception):
    """The answer would be for a text, a cursor or settings that are gone."""


@dataclass(frozen=True)
class Job:
    document: Document
    kind: str
    offset: int = 0
    invoked: bool = False


class Jobs:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._running: dict[asyncio.Task[Any], Job] = {}

    async def run(self, job: Job, work: Coroutine[Any, Any, T]) -> T:
        """Raises Stale, without waiting for the work, once the job is dropped or its document changes."""
        task = asyncio.create_task(work)
        self._running[task] = job
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            del self._running[task]
        if task.cancelled():
            raise Stale
        result = task.result()
        if not self._documents.is_current(job.document):
            raise Stale
        return result

    def drop(self, unwanted: Callable[[Job], bool]) -> None:
        for task, job in self._running.items():
            if unwanted(job):
                task.cancel()


async def in_thread(threads: Executor, work: Callable[[IsCancelled], T]) -> T:
    """`work` is handed a check that turns true when the awaiting task is cancelled."""
    abandoned = threading.Event()
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, work, abandoned.is_set)
    finally:
        abandoned.set()

"""Scans files on the calling thread, repairs the broken ones on others, and keeps their order."""

import dataclasses
import functools
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from spanfill.cli.batch.outcome import EXIT_CLEAN, EXIT_FAILURE, EXIT_PROBLEMS, FileOutcome
from spanfill.cli.batch.targets import Target, has_parser, language_of_script
from spanfill.cli.batch.worker import RepairWorker, Task
from spanfill.engine.errors import Cancelled, InputError, ModelError, SchemaError
from spanfill.engine.files.privacy import Locked, PrivacyGate
from spanfill.engine.files.source import NotText, SourceText, UnusableFile, decode_source, read_bytes
from spanfill.engine.libraries import explain
from spanfill.engine.repairs.diagnose import diagnose
from spanfill.engine.repairs.embedded.containers import language_of_file
from spanfill.engine.repairs.losses.history import NO_HISTORY, FileHistory
from spanfill.engine.repairs.result import Repair
from spanfill.engine.syntax.languages import Language, language_for_id

# Enough waiting files that one slow repair does not idle the other threads, and few enough to bound memory.
_WAITING_PER_THREAD = 8

Scanned = Iterable[tuple[FileOutcome, Task | None]]
log = logging.getLogger(__name__)


class RepairPool:
    def __init__(self, worker: RepairWorker) -> None:
        self._worker, self._threads = worker, ThreadPoolExecutor(worker.threads, "repair")

    def repaired(self, scanned: Scanned, clean_ones_wait: bool = False) -> Iterator[FileOutcome]:
        """In order, so that a rerun gives the same report. Clean files need not wait for their turn."""
        waiting: deque[Future[FileOutcome]] = deque()
        most = self._worker.threads * _WAITING_PER_THREAD
        for outcome, task in scanned:
            if task and outcome.problems:
                waiting.append(self._threads.submit(_repaired, outcome, task, self._worker))
            elif outcome.status == "clean" and not clean_ones_wait:
                yield outcome
            else:
                waiting.append(Future())
                waiting[-1].set_result(outcome)
            while waiting and (waiting[0].done() or len(waiting) > most):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def close(self) -> None:
        self._worker.close()
        self._threads.shutdown(cancel_futures=True)


def _repaired(outcome: FileOutcome, task: Task, worker: RepairWorker) -> FileOutcome:
    try:
        return with_result(outcome, worker.repair(task), task)
    except (ModelError, Cancelled):
        raise
    except Exception as error:
        return failed(outcome, error)


class Scanner:
    """Reads and parses a file. Most are clean, and this is all that happens to them."""

    def __init__(self, schema: Any, schema_file: str, gate: PrivacyGate) -> None:
        self._schema, self._gate = schema, gate
        self._schema_file = os.path.realpath(schema_file) if schema_file else ""

    def scan(self, target: Target, content: bytes | None = None) -> tuple[FileOutcome, Task | None]:
        """The task is there whenever the file was checked, even if it is clean."""
        if left_out := unread(target):
            return left_out, None
        source = None
        try:
            source = decode_source(read_bytes(target.real) if content is None else content, target.path)
            language = language_of_file(target.path) or self._language_of_content(source)
            if language is None or not has_parser(language):
                return FileOutcome(target, skipped="there is no parser for this kind of file"), None
            use_schema = self._schema is not None and language.is_data and target.real != self._schema_file
            history = FileHistory.in_git(Path(target.real), self._gate) if content is None else NO_HISTORY
            task = Task(target.path, source.text, language, use_schema, history=history)
            found = task.examine(functools.partial(diagnose, schema=self._schema if use_schema else None))
        except SchemaError as error:
            raise InputError(f"--schema: {error}") from None
        except Exception as error:
            return failed(FileOutcome(target, source), error), None
        return with_result(FileOutcome(target, source), found, task), None if found.skipped else task

    def _language_of_content(self, source: SourceText) -> Language | None:
        fallback = None if self._schema is None else language_for_id("json")
        return language_of_script(source.text) or fallback


def unread(target: Target) -> FileOutcome | None:
    """What becomes of a file that is not to be opened."""
    if target.hidden:
        severity = EXIT_FAILURE if isinstance(target.hidden, Locked) else EXIT_CLEAN
        return FileOutcome(target, skipped=str(target.hidden), severity=severity)
    if target.skipped:
        return FileOutcome(target, skipped=target.skipped, severity=int(target.unreadable))
    return None


def with_result(outcome: FileOutcome, result: Repair, task: Task) -> FileOutcome:
    """A template is not ours to check, unless the user said that it has to match a schema."""
    if not result.skipped:
        return dataclasses.replace(outcome, repair=result)
    is_excused = result.skip_cause and not result.skip_cause.fails_a_run and not task.use_schema
    return outcome.skip(result.skipped, EXIT_CLEAN if is_excused else EXIT_PROBLEMS)


def failed(outcome: FileOutcome, error: Exception) -> FileOutcome:
    """One file's trouble, even if it is our own fault, does not stop the others."""
    if isinstance(error, UnusableFile):
        return outcome.skip(error.cause, EXIT_CLEAN if isinstance(error, NotText) else EXIT_PROBLEMS)
    if isinstance(error, InputError):
        return outcome.skip(str(error), EXIT_PROBLEMS)
    if isinstance(error, RecursionError):
        return outcome.skip("nested too deeply", EXIT_PROBLEMS)
    log.debug("%a failed", outcome.target.name, exc_info=error)
    return outcome.skip(f"{explain(error)} (-v shows where)", EXIT_FAILURE)

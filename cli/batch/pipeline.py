"""Scans files on the calling thread, repairs the broken ones on others, and keeps their order."""

import dataclasses
import logging
import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from spanfill.cli.batch.outcome import EXIT_CLEAN, EXIT_FAILURE, EXIT_PROBLEMS, Outcome
from spanfill.cli.batch.targets import Target, has_parser, language_of_script
from spanfill.cli.batch.worker import RepairWorker, Task
from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.files.privacy import Locked
from spanfill.engine.files.source import NotText, SourceText, UnusableFile, decode_source, read_bytes
from spanfill.engine.repairs.data.documents import is_data
from spanfill.engine.repairs.diagnosis.problems import diagnose
from spanfill.engine.repairs.result import Repair
from spanfill.engine.syntax.languages import Language, language_for_id, language_for_path

# Enough waiting files that one slow repair does not idle the other threads, and few enough to bound memory.
_WAITING_PER_THREAD = 8

Scanned = Iterable[tuple[Outcome, Task | None]]
log = logging.getLogger(__name__)


def repair_all(scanned: Scanned, worker: RepairWorker) -> Generator[Outcome, None, None]:
    """Clean files come back at once. The rest keep their order, so that a rerun gives the same report."""
    waiting: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(worker.threads, "repair")
    try:
        for outcome, task in scanned:
            if task and outcome.problems:
                waiting.append(pool.submit(_repaired, outcome, task, worker))
            elif outcome.status == "clean":
                yield outcome
            else:
                waiting.append(Future())
                waiting[-1].set_result(outcome)
            while waiting and (waiting[0].done() or len(waiting) > worker.threads * _WAITING_PER_THREAD):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        worker.close()
        pool.shutdown(cancel_futures=True)


def _repaired(outcome: Outcome, task: Task, worker: RepairWorker) -> Outcome:
    try:
        return _with_result(outcome, worker.repair(task), task)
    except (ModelError, Cancelled):
        raise
    except Exception as error:
        return failed(outcome, error)


class Scanner:
    """Reads and parses a file. Most are clean, and this is all that happens to them."""

    def __init__(self, schema: Any = None, schema_file: str = "") -> None:
        self._schema = schema
        self._schema_file = os.path.realpath(schema_file) if schema_file else ""

    def scan(self, target: Target, content: bytes | None = None) -> tuple[Outcome, Task | None]:
        """The task is there whenever the file was checked, even if it is clean."""
        if target.hidden:
            severity = EXIT_FAILURE if isinstance(target.hidden, Locked) else EXIT_CLEAN
            return Outcome(target, skipped=str(target.hidden), severity=severity), None
        if target.skipped:
            return Outcome(target, skipped=target.skipped, severity=int(target.unreadable)), None
        source = None
        try:
            source = decode_source(read_bytes(target.real) if content is None else content, target.path)
            language = language_for_path(target.path) or self._language_of_content(source)
            if language is None or not has_parser(language):
                return Outcome(target, skipped="there is no parser for this kind of file"), None
            use_schema = self._schema is not None and is_data(language) and target.real != self._schema_file
            schema = self._schema if use_schema else None
            found = diagnose(source.text, language, filename=target.path, schema=schema)
        except Exception as error:
            if self._is_the_schemas_fault(error):
                raise InputError(f"--schema: {error}") from None
            return failed(Outcome(target, source), error), None
        task = Task(target.path, source.text, language, use_schema)
        return _with_result(Outcome(target, source), found, task), None if found.skipped else task

    def _is_the_schemas_fault(self, error: Exception) -> bool:
        if self._schema is None:
            return False
        from spanfill.engine.repairs.schema.validator import SchemaError  # jsonschema is slow to import

        return isinstance(error, SchemaError)

    def _language_of_content(self, source: SourceText) -> Language | None:
        fallback = None if self._schema is None else language_for_id("json")
        return language_of_script(source.text) or fallback


def _with_result(outcome: Outcome, result: Repair, task: Task) -> Outcome:
    """A template is not ours to check, unless the user said that it has to match a schema."""
    if not result.skipped:
        return dataclasses.replace(outcome, repair=result)
    is_excused = result.skip_cause and not result.skip_cause.fails_a_run and not task.use_schema
    return outcome.skip(result.skipped, EXIT_CLEAN if is_excused else EXIT_PROBLEMS)


def failed(outcome: Outcome, error: Exception) -> Outcome:
    """One file's trouble, even if it is our own fault, does not stop the others."""
    if isinstance(error, UnusableFile):
        return outcome.skip(error.cause, EXIT_CLEAN if isinstance(error, NotText) else EXIT_PROBLEMS)
    if isinstance(error, InputError):
        return outcome.skip(str(error), EXIT_PROBLEMS)
    if isinstance(error, RecursionError):
        return outcome.skip("nested too deeply", EXIT_PROBLEMS)
    log.debug("%a failed", outcome.target.name, exc_info=error)
    return outcome.skip(f"{type(error).__name__}: {error} (-v shows where)", EXIT_FAILURE)

"""Scans on the calling thread, repairs on a few others, and hands the outcomes back in order."""

import dataclasses
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from spanfill.cli.batch.outcome import Outcome
from spanfill.cli.batch.scan import failed, skipped_by_engine
from spanfill.cli.batch.worker import RepairWorker, Task
from spanfill.engine.errors import Cancelled, ModelError

# Enough waiting files that one slow repair does not idle the other threads, and few enough to bound memory.
_WAITING_PER_THREAD = 8


def repair_all(
    scanned: Iterable[tuple[Outcome, Task | None]], worker: RepairWorker
) -> Generator[Outcome, None, None]:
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
        repair = worker.repair(task)
    except (ModelError, Cancelled):
        raise
    except Exception as error:
        return failed(outcome, error)
    if repair.skipped:
        return skipped_by_engine(outcome, repair.skipped, task.use_schema)
    return dataclasses.replace(outcome, repair=repair)

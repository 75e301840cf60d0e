"""Answers calls from a pool of models. The resident process is a socket in front of one host."""

import functools
import logging
from collections.abc import Sequence

from spanfill.engine.errors import ModelError, SpanfillError
from spanfill.engine.models.interface import Denoiser, IsCancelled, OutOfMemory, Progress
from spanfill.engine.models.wrapper import METHODS, Method, Request, Result
from spanfill.engine.resident.calls import Call, Reply
from spanfill.engine.resident.pool import Pool
from spanfill.engine.resident.runtime import Runtime
from spanfill.engine.resident.scheduler import Scheduler

_log = logging.getLogger(__name__)


class Host:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.pool = Pool(runtime)
        self.scheduler = Scheduler()

    def answer(self, call: Call, progress: Progress, cancelled: IsCancelled) -> Reply:
        with self.pool.borrow(call.choice, progress, cancelled) as entry:
            denoiser, method, threads = entry.denoiser, METHODS[call.method], call.choice.threads
            assert denoiser is not None
            if method.batch_limit:
                run, group = functools.partial(self._run, denoiser, method, threads), (entry, method, threads)
                results = self.scheduler.submit(
                    group, run, call.requests, call.background, cancelled, method.batch_limit
                )
            else:
                results = method.run(denoiser, call.requests, cancelled)
            # The info is read last: `auto` may have changed its model meanwhile.
            return Reply(denoiser.info, tuple(results), tuple(entry.activity.notices))

    def _run(
        self,
        denoiser: Denoiser,
        method: Method[Request, Result],
        threads: int,
        requests: Sequence[Request],
        should_stop: IsCancelled,
    ) -> Sequence[Result]:
        self._runtime.use_threads(threads)
        while True:
            try:
                return method.run(denoiser, requests, should_stop)
            except SpanfillError as error:
                if not (isinstance(error, OutOfMemory) and self.pool.drop_least_used()):
                    raise
            except Exception as error:
                _log.exception("the model failed")
                raise ModelError(f"the model failed: {type(error).__name__}: {error}") from error

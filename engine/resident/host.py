"""Answers calls from a pool of models. The resident process is a socket in front of one host."""

import functools
import logging
from collections.abc import Callable, Sequence

from spanfill.engine.diffusion.interface import ChatRequest, IsCancelled, Progress
from spanfill.engine.errors import ModelError, SpanfillError
from spanfill.engine.resident.calls import Call, Reply
from spanfill.engine.resident.pool import Pool
from spanfill.engine.resident.runtime import Runtime
from spanfill.engine.resident.scheduler import MAX_BATCH, Request, Result, RunBatch, Scheduler

_log = logging.getLogger(__name__)


class Host:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.pool = Pool(runtime)
        self.scheduler = Scheduler()

    def answer(self, call: Call, progress: Progress, cancelled: IsCancelled) -> Reply:
        with self.pool.borrow(call.choice, progress, cancelled) as entry:
            denoiser = entry.denoiser
            assert denoiser is not None

            def submit(
                kind: str, run: RunBatch[Request, Result], requests: Sequence[Request], limit: int = MAX_BATCH
            ) -> list[Result]:
                guarded = functools.partial(self._run, call.choice.threads, run)
                group = (entry, kind, call.choice.threads)
                return self.scheduler.submit(group, guarded, requests, call.background, cancelled, limit)

            def chat(requests: Sequence[ChatRequest], should_stop: IsCancelled) -> list[str]:
                return [denoiser.chat(request, should_stop) for request in requests]

            fills = submit("fill", denoiser.fill, call.fills)
            scores = submit("score", denoiser.score, call.scores)
            chats = submit("chat", chat, call.chats, limit=1)
            return Reply(
                denoiser.info,  # read last: `auto` may have changed its model meanwhile
                tuple(fills),
                tuple(map(tuple, scores)),
                tuple(chats),
                tuple(denoiser.count_tokens(call.texts_to_count) if call.texts_to_count else ()),
                tuple(entry.activity.notices),
            )

    def _run(
        self,
        threads: int,
        run: Callable[[Sequence[Request], IsCancelled], Sequence[Result]],
        requests: Sequence[Request],
        should_stop: IsCancelled,
    ) -> Sequence[Result]:
        self._runtime.use_threads(threads)
        while True:
            try:
                return run(requests, should_stop)
            except SpanfillError as error:
                if not (self._runtime.is_out_of_memory(error) and self.pool.drop_least_used()):
                    raise
            except Exception as error:
                _log.exception("the model failed")
                raise ModelError(f"the model failed: {type(error).__name__}: {error}") from error

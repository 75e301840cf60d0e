"""The denoiser's methods, in terms of whichever server the endpoint turns out to be."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import replace

from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.models.endpoint.answer import Answer
from spanfill.engine.models.endpoint.discovery import discover
from spanfill.engine.models.endpoint.judge import AnswerScorer
from spanfill.engine.models.endpoint.link import Link, wait_for
from spanfill.engine.models.endpoint.server import OpenAiServer
from spanfill.engine.models.interface import (
    ChatRequest,
    Denoiser,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelInfo,
    Progress,
    Score,
    ScoreRequest,
    never,
    no_progress,
)
from spanfill.engine.models.supply.catalog import cannot_chat

# Chosen, not fitted.
_DISCOVERY_SECONDS, _ANSWER_SECONDS, _DRAFT_SECONDS = 20, 60, 300
_CONCURRENT_REQUESTS = 8
_CHARACTERS_PER_TOKEN = 4


class _Once:
    """The work goes on when its caller gives up, or typing could keep it from ever ending."""

    def __init__(self, work: Callable[[], Coroutine[None, None, OpenAiServer]]) -> None:
        self._work = work
        self._task: asyncio.Task[OpenAiServer] | None = None

    async def __call__(self) -> OpenAiServer:
        self._task = self._task or asyncio.create_task(self._work())
        return await asyncio.shield(self._task)


class EndpointDenoiser:
    def __init__(
        self,
        url: str,
        model: str = "",
        progress: Progress = no_progress,
        open_judge: Callable[[], Denoiser] | None = None,
    ) -> None:
        """`open_judge` gives the model that scores those answers which have no confidence of their own."""
        self._link, self._model, self._progress = Link(url), model, progress
        self._judge = AnswerScorer(open_judge, progress)
        self._slots = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._server, self._prepared_server = _Once(self._discover), _Once(self._prepare)
        self.info = ModelInfo(model or "endpoint", self._link.label, "remote", can_draft=True)

    def discover(self) -> None:
        """Blocks until `info` has the model's name. Otherwise the first request finds it out."""
        wait_for(self._server(), never)

    def prepare(self) -> None:
        """Also learns how the model fills a hole, and so raises ModelError if there is no such model."""
        with self._link.expecting("completion"):
            wait_for(self._prepared_server(), never)

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        answers = list(map(Answer, requests))
        self._write_all(answers, cancelled)
        return [self._result(*pair, cancelled) for pair in zip(requests, answers, strict=True)]

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        """These routes cannot score a given text. All texts tie, and the caller's own ranking decides."""
        return [[Score(math.log(1 / len(request.texts))) for _ in request.texts] for request in requests]

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        if request.draft is None:
            raise InputError(cannot_chat(self.info.name))

        async def draft() -> str:
            server = await self._server()
            async with self._link.deadline(_DRAFT_SECONDS, "draft"):
                with self._link.expecting("chat reply"):
                    return await server.chat(request)

        with self._relearning():
            return wait_for(draft(), cancelled)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """An estimate, which saves a request."""
        return [math.ceil(len(text) / _CHARACTERS_PER_TOKEN) for text in texts]

    async def _discover(self) -> OpenAiServer:
        async with self._link.deadline(_DISCOVERY_SECONDS, "list of models"):
            with self._link.expecting("list of models"):
                server = await discover(self._link, self._model, self._progress)
        self.info = replace(self.info, name=server.model or "endpoint")
        return server

    async def _prepare(self) -> OpenAiServer:
        server = await self._server()
        async with self._link.deadline(_ANSWER_SECONDS, "answer"):
            await server.prepare()
        return server

    @contextlib.contextmanager
    def _relearning(self) -> Iterator[None]:
        """A server that failed may come back as another, or with another model."""
        try:
            yield
        except ModelError:
            self._server, self._prepared_server = _Once(self._discover), _Once(self._prepare)
            raise

    def _write_all(self, answers: Sequence[Answer], cancelled: IsCancelled) -> None:
        async def write_all() -> None:
            tasks = [asyncio.create_task(self._write(answer)) for answer in answers if answer.max_tokens]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

        with self._relearning():
            wait_for(write_all(), cancelled)

    async def _write(self, answer: Answer) -> None:
        limit = answer.time_limit_ms / 1000 if answer.time_limit_ms else None
        # At the time limit, the text that has arrived is the answer.
        with contextlib.suppress(TimeoutError), self._link.expecting("completion"):
            async with asyncio.timeout(limit):
                server = await self._prepared_server()
                async with self._slots, self._link.deadline(_ANSWER_SECONDS, "answer"):
                    await server.write(answer)

    def _result(self, request: FillRequest, answer: Answer, cancelled: IsCancelled) -> FillResult:
        candidate = answer.candidate()
        if candidate is None or candidate.text in request.rejected:
            return FillResult((), steps=int(candidate is not None))
        if not answer.is_measured:
            candidate = self._judge.judged(candidate, request, cancelled)
        return FillResult((candidate,), steps=1)

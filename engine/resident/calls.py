"""What a client asks of the models' host, and the denoiser that does the asking."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from spanfill.engine.diffusion.interface import (
    ChatRequest,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelChoice,
    ModelInfo,
    Progress,
    Score,
    ScoreRequest,
    never,
    no_progress,
)


@dataclass(frozen=True)
class Call:
    """With no work in it, a call only waits until its model is loaded."""

    choice: ModelChoice
    background: bool = False
    idle_minutes: float = 30
    fills: tuple[FillRequest, ...] = ()
    scores: tuple[ScoreRequest, ...] = ()
    chats: tuple[ChatRequest, ...] = ()
    texts_to_count: tuple[str, ...] = ()


@dataclass(frozen=True)
class Notice:
    time: float  # seconds since the epoch
    message: str


@dataclass(frozen=True)
class Reply:
    info: ModelInfo
    fills: tuple[FillResult, ...] = ()
    scores: tuple[tuple[Score, ...], ...] = ()
    chats: tuple[str, ...] = ()
    token_counts: tuple[int, ...] = ()
    notices: tuple[Notice, ...] = ()  # the model's latest, whether or not this client has heard them


class Service(Protocol):
    """The host itself, or the way to it in another process."""

    def answer(self, call: Call, progress: Progress, cancelled: IsCancelled) -> Reply: ...


class HostedDenoiser:
    """Holds no model, so the host is free to drop one and load it again."""

    def __init__(self, service: Service, blank: Call, progress: Progress = no_progress) -> None:
        """Blocks until the model is ready. `blank` is the call that all of this denoiser's work goes in."""
        self._service, self._blank, self._progress = service, blank, progress
        self._lock = threading.Lock()
        self._heard_until = time.time()
        self._info = self._take_news(service.answer(blank, progress, never)).info

    @property
    def info(self) -> ModelInfo:
        return self._info

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        return list(self._ask(replace(self._blank, fills=tuple(requests)), cancelled).fills)

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        reply = self._ask(replace(self._blank, scores=tuple(requests)), cancelled)
        return [list(scores) for scores in reply.scores]

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        return self._ask(replace(self._blank, chats=(request,)), cancelled).chats[0]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return list(self._ask(replace(self._blank, texts_to_count=tuple(texts)), never).token_counts)

    def _ask(self, call: Call, cancelled: IsCancelled) -> Reply:
        return self._take_news(self._service.answer(call, self._only_notices, cancelled))

    def _only_notices(self, stage: str, message: str, fraction: float | None) -> None:
        if stage == "notice":  # nothing would tell the listener that a later load has ended
            self._progress(stage, message, fraction)

    def _take_news(self, reply: Reply) -> Reply:
        with self._lock:
            self._info = reply.info
            news = [notice for notice in reply.notices if notice.time > self._heard_until]
            self._heard_until = news[-1].time if news else self._heard_until
        for notice in news:
            self._progress("notice", notice.message, None)
        return reply

"""What a client asks of the models' host, and the denoiser that does the asking."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from spanfill.engine.models.interface import (
    IsCancelled,
    ModelChoice,
    ModelInfo,
    Progress,
    never,
    no_progress,
)
from spanfill.engine.models.wrapper import FILL, DenoiserWrapper, Method, Request, Result


@dataclass(frozen=True)
class Call:
    """With no requests in it, a call only waits until its model is loaded."""

    choice: ModelChoice
    background: bool = False
    idle_minutes: float = 30
    method: str = FILL.name
    requests: tuple[Any, ...] = ()  # of the method's type


@dataclass(frozen=True)
class Notice:
    time: float  # seconds since the epoch
    message: str


@dataclass(frozen=True)
class Reply:
    info: ModelInfo
    results: tuple[Any, ...] = ()  # of the type of the call's method
    notices: tuple[Notice, ...] = ()  # the model's latest, whether or not this client has heard them


class Service(Protocol):
    """The host itself, or the way to it in another process."""

    def answer(self, call: Call, progress: Progress, cancelled: IsCancelled) -> Reply: ...


class HostedDenoiser(DenoiserWrapper):
    """Holds no model, so the host is free to drop one and load it again."""

    def __init__(self, service: Service, blank: Call, progress: Progress = no_progress) -> None:
        """Blocks until the model is ready. `blank` is the call that all of this denoiser's work goes in."""
        self._service, self._blank, self._progress = service, blank, progress
        self._lock = threading.Lock()
        self._heard_until = time.time()
        self._take_news(service.answer(blank, progress, never))

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        call = replace(self._blank, method=method.name, requests=tuple(requests))
        return list(self._take_news(self._service.answer(call, self._only_notices, cancelled)).results)

    def _only_notices(self, stage: str, message: str, fraction: float | None) -> None:
        if stage == "notice":  # nothing would tell the listener that a later load has ended
            self._progress(stage, message, fraction)

    def _take_news(self, reply: Reply) -> Reply:
        with self._lock:
            self.info: ModelInfo = reply.info
            news = [notice for notice in reply.notices if notice.time > self._heard_until]
            self._heard_until = news[-1].time if news else self._heard_until
        for notice in news:
            self._progress("notice", notice.message, None)
        return reply

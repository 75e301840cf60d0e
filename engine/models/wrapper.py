"""The base of every denoiser that passes its work on to another, in this process or not.

A method that joins `Denoiser` gets a `Method` and a line in `DenoiserWrapper`. The wrappers, the resident
engine's host and its wire then carry it with no change.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from spanfill.engine.models.interface import (
    Candidate,
    ChatRequest,
    ConsultRequest,
    Denoiser,
    FillRequest,
    FillResult,
    IsCancelled,
    Opinion,
    Partnered,
    Score,
    ScoreRequest,
    never,
)

Request = TypeVar("Request")
Result = TypeVar("Result")

MAX_BATCH = 16  # chosen, not fitted: the families divide a batch into passes of 4 or 8 holes


@dataclass(frozen=True)
class Method(Generic[Request, Result]):
    """A method of `Denoiser`, in the one form that all have: a result for each of many requests."""

    name: str
    request: type[Request]
    result: type[Result]
    run: Callable[[Denoiser, Sequence[Request], IsCancelled], list[Result]]
    batch_limit: int = MAX_BATCH  # 0 if it runs no pass, and so need not wait its turn


FILL = Method("fill", FillRequest, FillResult, lambda model, holes, stop: model.fill(holes, stop))
SCORE = Method("score", ScoreRequest, list[Score], lambda model, holes, stop: model.score(holes, stop))
CHAT = Method("chat", ChatRequest, str, lambda model, chats, stop: [model.chat(c, stop) for c in chats], 1)
CONSULT = Method(
    "consult",
    ConsultRequest,
    list[Opinion],
    lambda model, holes, stop: [cast(Partnered, model).consult(hole, stop) for hole in holes],
    1,
)
WRITE = Method(
    "write",
    FillRequest,
    Candidate,
    lambda model, holes, stop: [cast(Partnered, model).write(hole, stop) for hole in holes],
    1,
)
COUNT_TOKENS = Method("count_tokens", str, int, lambda model, texts, _: model.count_tokens(texts), 0)
METHODS: dict[str, Method[Any, Any]] = {m.name: m for m in (FILL, SCORE, CHAT, CONSULT, WRITE, COUNT_TOKENS)}
PARTNERS_METHODS = (CONSULT, WRITE)


def is_partners_work(pair: Denoiser, method: Method[Request, Result], requests: Sequence[Request]) -> bool:
    """The partner writes and judges, and takes the drafts of rewrites if the denoiser cannot chat.

    Any other chat was addressed to the denoiser, perhaps by name.
    """
    if requests and all(isinstance(request, ChatRequest) and request.draft for request in requests):
        return pair.info.can_draft and not pair.info.can_chat
    return method in PARTNERS_METHODS


class DenoiserWrapper(ABC):
    """A subclass adds `forward` and `info`."""

    @abstractmethod
    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]: ...

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        return self.forward(FILL, requests, cancelled)

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        return self.forward(SCORE, requests, cancelled)

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        return self.forward(CHAT, [request], cancelled)[0]

    def consult(self, request: ConsultRequest, cancelled: IsCancelled = never) -> list[Opinion]:
        return self.forward(CONSULT, [request], cancelled)[0]

    def write(self, request: FillRequest, cancelled: IsCancelled = never) -> Candidate:
        return self.forward(WRITE, [request], cancelled)[0]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self.forward(COUNT_TOKENS, texts, never)

"""A denoiser that is really some other fill-in-the-middle server. Its answers are verified like our own."""

import asyncio
import concurrent.futures
import math
import os
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

import httpx

from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.models.interface import (
    Candidate,
    ChatRequest,
    CutOff,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelInfo,
    Score,
    ScoreRequest,
    never,
    stop_if,
)
from spanfill.engine.models.supply.catalog import cannot_chat

KEY_VARIABLE = "SPANFILL_ENDPOINT_KEY"
_NATURAL_ENDS = ("stop", "eos", "eos_token", "end_turn", None)  # a chat's `finish_reason`
# Chosen, not fitted.
_DEADLINE_SECONDS, _DRAFT_SECONDS = 60, 300
_CONCURRENT_REQUESTS = 8
_BUSY_WAITS_SECONDS = (0.25, 1.0, 4.0)
_ASSUMED_PROBABILITY = 0.75  # of an answer that comes with no measure of confidence
_CHARACTERS_PER_TOKEN = 4

T = TypeVar("T")

_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="spanfill-endpoint", daemon=True).start()


class EndpointDenoiser:
    def __init__(self, url: str, model: str = "") -> None:
        """`url` is a server's root, its `/v1`, or the full path of a route that fills holes."""
        self._url = _route(url)
        self._label = f"{self._url.scheme}://{self._url.netloc.decode()}"  # no credentials, path or query
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that cannot be in a key")
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(_DEADLINE_SECONDS, connect=5),
            trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),  # never through a proxy
        )
        self._slots = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._takes_logprobs = True
        self._model = model or _wait(self._first_model(), never)
        self.info = ModelInfo(self._model or "endpoint", self._label, "remote", can_draft=True)

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        async def fill_all() -> list[FillResult]:
            tasks = [asyncio.create_task(self._fill(request)) for request in requests]
            try:
                return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

        return _wait(fill_all(), cancelled)

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        """These routes cannot score a given text. All texts tie, and the caller's own ranking decides."""
        return [[Score(math.log(1 / len(request.texts))) for _ in request.texts] for request in requests]

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        if request.draft is None:
            raise InputError(cannot_chat(self.info.name))
        return _wait(self._draft(request), cancelled)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """An estimate: the server's tokenizer is out of reach."""
        return [math.ceil(len(text) / _CHARACTERS_PER_TOKEN) for text in texts]

    def _beside(self, route: str) -> httpx.URL:
        root = self._url.path.removesuffix("/completions").removesuffix("/fim").replace("/infill", "/v1")
        return self._url.copy_with(path=f"{root}/{route}")

    async def _draft(self, request: ChatRequest) -> str:
        body = {
            **({"model": self._model} if self._model else {}),
            "messages": [{"role": message.role, "content": message.content} for message in request.messages],
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "stream": False,
        }
        try:
            async with asyncio.timeout(_DRAFT_SECONDS):
                timeout = httpx.Timeout(None, connect=5)
                response = await self._client.post(
                    self._beside("chat/completions"), json=body, timeout=timeout
                )
        except TimeoutError as error:
            raise ModelError(f"the endpoint {self._label} gave no draft in {_DRAFT_SECONDS} s") from error
        except httpx.HTTPError as error:
            raise ModelError(f"cannot reach the endpoint {self._label}: {error!r}") from error
        if not response.is_success:
            raise ModelError(f"the chat route of the endpoint {self._label} answered {_cause(response)}")
        try:
            choice = response.json()["choices"][0]
            if choice.get("finish_reason") not in _NATURAL_ENDS:
                raise CutOff
            return str.strip(choice["message"]["content"], "\r\n")  # a TypeError unless it is text
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"the answer of the endpoint {self._label} holds no chat reply") from error

    async def _first_model(self) -> str:
        try:
            response = await self._client.get(self._beside("models"), timeout=5)
            return str(response.json()["data"][0]["id"])
        except httpx.ConnectError as error:
            raise ModelError(f"cannot reach the endpoint {self._label}: {error}") from error
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return ""  # a server need not list its models

    async def _fill(self, request: FillRequest) -> FillResult:
        if not request.max_tokens:
            return FillResult(())
        limit = request.time_limit_ms / 1000 if request.time_limit_ms else None
        try:
            async with self._slots, asyncio.timeout(min(limit or _DEADLINE_SECONDS, _DEADLINE_SECONDS)):
                answer = await self._post(self._body(request))
        except (TimeoutError, httpx.ReadTimeout) as error:
            if limit:
                return FillResult(())
            raise ModelError(f"the endpoint {self._label} gave no answer in {_DEADLINE_SECONDS} s") from error
        except httpx.HTTPError as error:
            raise ModelError(f"cannot reach the endpoint {self._label}: {error!r}") from error
        try:
            candidates = _candidates(answer.json(), request.max_lines)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"the answer of the endpoint {self._label} holds no completion") from error
        allowed = [candidate for candidate in candidates if candidate.text not in request.rejected]
        return FillResult(tuple(sorted(allowed, key=lambda c: -c.log_probability)), steps=1)

    def _body(self, request: FillRequest) -> dict[str, Any]:
        canvas = request.canvas
        prefix = f"{canvas.definitions.rstrip()}\n\n{canvas.prefix}" if canvas.definitions else canvas.prefix
        suffix = canvas.tail + canvas.suffix
        body: dict[str, Any] = {
            "stream": False,
            "temperature": 0,
            **({"model": self._model} if self._model else {}),
        }
        if request.max_lines == 1:  # or a model that writes left to right spends the time limit on the rest
            body["stop"] = ["\n"]
        if self._url.path.endswith("/infill"):
            hole = {"input_prefix": prefix, "prompt": canvas.typed, "input_suffix": suffix}
            return {**body, **hole, "n_predict": request.max_tokens}
        return {**body, "prompt": prefix + canvas.typed, "suffix": suffix, "max_tokens": request.max_tokens}

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        waits = list(_BUSY_WAITS_SECONDS)
        logprobs = self._takes_logprobs and "input_prefix" not in body
        while True:
            response = await self._client.post(self._url, json={**body, "logprobs": 1} if logprobs else body)
            if response.is_success:
                self._takes_logprobs = logprobs
                return response
            if response.status_code in (400, 422) and logprobs:
                logprobs = False
            elif response.status_code == 429 and waits:
                await asyncio.sleep(waits.pop(0))
            else:
                raise ModelError(f"the endpoint {self._label} answered {_cause(response)}")


def _route(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL as error:
        raise InputError(f"the setting `endpoint` is not a URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("the setting `endpoint` must be a URL that starts with http:// or https://")
    path = parsed.path.rstrip("/")
    if not path.endswith(("/completions", "/infill")):
        path = path.removesuffix("/v1") + "/v1/completions"
    return parsed.copy_with(path=path)


def _candidates(answer: dict[str, Any], max_lines: int | None) -> list[Candidate]:
    if "choices" not in answer:  # llama.cpp's shape
        reason = "length" if answer.get("stop_type") == "limit" else "stop"
        answer = {"choices": [{**answer, "text": answer["content"], "finish_reason": reason}]}
    return [_candidate(choice, max_lines) for choice in answer["choices"]]


def _candidate(choice: dict[str, Any], max_lines: int | None) -> Candidate:
    whole = choice["text"] if "text" in choice else choice["message"]["content"]  # the second is Codestral's
    lines = whole.replace("\r\n", "\n").split("\n")
    text = "\n".join(lines[:max_lines])
    ends = [index + 1 for index, character in enumerate(text) if character == "\n"]
    was_cut = max_lines is not None and len(lines) > max_lines
    return Candidate(
        text,
        _log_probability(choice, len(text) + 1),
        tuple(_log_probability(choice, end) for end in ends),
        finished=was_cut or choice.get("finish_reason") != "length",
    )


def _log_probability(choice: dict[str, Any], characters: int) -> float:
    """Of the first `characters` of the choice's text."""
    given = choice.get("logprobs") or {}
    tokens = [(item["token"], item["logprob"]) for item in given.get("content") or ()]
    tokens = tokens or list(zip(given.get("tokens") or (), given.get("token_logprobs") or (), strict=False))
    if not tokens:
        return math.log(min(1.0, max(1e-6, float(choice.get("confidence", _ASSUMED_PROBABILITY)))))
    total, seen = 0.0, 0
    for token, log_probability in tokens:
        if seen < characters:
            total, seen = total + float(log_probability or 0), seen + len(token)
    return min(0.0, total)


def _cause(response: httpx.Response) -> str:
    advice = f"; set {KEY_VARIABLE}" if response.status_code == 401 else ""
    return f"{response.status_code} {_complaint(response)}{advice}"


def _complaint(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"]["message"])[:200]
    except (ValueError, LookupError, TypeError):
        return response.reason_phrase


def _wait(work: Coroutine[Any, Any, T], cancelled: IsCancelled) -> T:
    """Uses an event loop because only there can a request be broken off, which frees the server."""
    future = asyncio.run_coroutine_threadsafe(work, _LOOP)
    try:
        while not concurrent.futures.wait([future], timeout=0.02).done:
            stop_if(cancelled)
        return future.result()
    finally:
        future.cancel()

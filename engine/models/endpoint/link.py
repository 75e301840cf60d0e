"""The connection to an endpoint: its URL and key, and what its failures become."""

import asyncio
import concurrent.futures
import contextlib
import json
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Iterator
from typing import Any, TypeVar

import httpx

from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.models.interface import IsCancelled, stop_if

KEY_VARIABLE = "SPANFILL_ENDPOINT_KEY"
_BUSY_WAITS_SECONDS = (0.25, 1.0, 4.0)  # chosen, not fitted
_STREAMS = ("text/event-stream", "application/x-ndjson")

Json = dict[str, Any]
T = TypeVar("T")

_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="spanfill-endpoint", daemon=True).start()


class Refused(ModelError):
    def __init__(self, label: str, status: int, complaint: str) -> None:
        advice = f"; set {KEY_VARIABLE}" if status == 401 else ""
        super().__init__(f"the endpoint {label} answered {status} {complaint}{advice}")
        self.status = status


class Link:
    def __init__(self, url: str) -> None:
        """`url` is a server's root, its `/v1`, or the full path of a route that fills holes."""
        self._url = _parsed(url)
        self.label = f"{self._url.scheme}://{self._url.netloc.decode()}"  # no credentials, path or query
        path = self._url.path.rstrip("/").removesuffix("/api/generate").removesuffix("/api")
        self.infill_path = path if path.endswith("/infill") else ""
        if not path.endswith("/completions"):
            path = path.removesuffix("/infill").removesuffix("/v1") + "/v1/completions"
        self.completions_path = path
        self.api = path.removesuffix("/completions").removesuffix("/fim")  # where OpenAI's routes are
        self.root = self.api.removesuffix("/v1")
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that cannot be in a key")
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(None, connect=5),  # each kind of work has its own deadline
            trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),  # never through a proxy
        )

    async def ask(self, path: str, body: Json | None = None) -> Any:
        """A GET if there is no body. Raises ValueError if the reply is not JSON."""
        async with self._response(path, body) as response:
            return json.loads(await response.aread())

    async def events(self, path: str, body: Json) -> AsyncGenerator[Any]:
        """Reads server-sent events, JSON lines, or one plain reply. Closing it early hangs up."""
        async with self._response(path, body) as response:
            if not response.headers.get("content-type", "").startswith(_STREAMS):
                yield json.loads(await response.aread())
                return
            pending = b""
            async for piece in response.aiter_bytes():  # httpx would also end a line at U+2028 in a string
                *lines, pending = (pending + piece).split(b"\n")
                for line in lines:
                    if (content := line.removeprefix(b"data:").strip()).startswith(b"{"):
                        event = json.loads(content)
                        if "error" in event:
                            raise ModelError(f"the endpoint {self.label} failed: {_complaint(event)}")
                        yield event

    @contextlib.contextmanager
    def expecting(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"the answer of the endpoint {self.label} holds no {what}") from error

    @contextlib.asynccontextmanager
    async def deadline(self, seconds: float, what: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError as error:
            raise ModelError(f"the endpoint {self.label} gave no {what} in {seconds} s") from error

    @contextlib.asynccontextmanager
    async def _response(self, path: str, body: Json | None) -> AsyncIterator[httpx.Response]:
        waits, url = list(_BUSY_WAITS_SECONDS), self._url.copy_with(path=path)
        while True:
            try:
                async with self._client.stream("GET" if body is None else "POST", url, json=body) as response:
                    if response.is_success:
                        yield response
                        return
                    await response.aread()
            except httpx.HTTPError as error:
                raise ModelError(f"cannot reach the endpoint {self.label}: {error!r}") from error
            if response.status_code != 429 or not waits:
                raise Refused(self.label, response.status_code, _refusal(response))
            await asyncio.sleep(waits.pop(0))


def wait_for(work: Coroutine[Any, Any, T], cancelled: IsCancelled) -> T:
    """Uses an event loop because only there can a request be broken off, which frees the server."""
    future = asyncio.run_coroutine_threadsafe(work, _LOOP)
    try:
        while not concurrent.futures.wait([future], timeout=0.02).done:
            stop_if(cancelled)
        return future.result()
    finally:
        future.cancel()


def _parsed(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL as error:
        raise InputError(f"`endpoint` or `partner` is not a URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("the URL in `endpoint` or `partner` must start with http:// or https://")
    return parsed


def _refusal(response: httpx.Response) -> str:
    try:
        return _complaint(response.json())
    except (ValueError, LookupError, TypeError, AttributeError):
        return response.reason_phrase


def _complaint(reply: Json) -> str:
    """Ollama's `error` is a text, and older vLLM has the message at the top."""
    error = reply.get("error", reply)
    return str(error if isinstance(error, str) else error["message"])[:200]

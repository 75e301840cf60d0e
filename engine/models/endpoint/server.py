"""A server with OpenAI's routes. The others differ from it in how they fill a hole."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from typing import Any, ClassVar

from spanfill.engine.models.endpoint.answer import Answer, Token
from spanfill.engine.models.endpoint.link import Json, Link, Refused
from spanfill.engine.models.interface import ChatRequest, CutOff, Progress
from spanfill.engine.models.markers import FAMILIES, Markers

_NATURAL_ENDS = ("stop", "eos", "eos_token", "end_turn", None)  # a chat's `finish_reason`
_BAD_REQUEST = (400, 422)


class Server:
    chat_options: ClassVar[Json] = {}

    def __init__(self, link: Link, model: str, progress: Progress) -> None:
        self.model = model
        self._link, self._progress = link, progress
        self._named: Json = {"model": model} if model else {}
        self._takes_suffix = self._takes_logprobs = True
        self._markers: Markers | None = None  # for a server that takes no suffix
        self._has_warned = False

    async def prepare(self) -> None:
        """Learns how the model fills a hole. Called once, before the first."""

    async def write(self, answer: Answer) -> None:
        logprobs = self._takes_logprobs
        while True:
            body = {**self._named, "stream": False, "temperature": 0, "max_tokens": answer.max_tokens}
            body |= self._hole(answer) | ({"logprobs": 1} if logprobs else {})
            try:
                reply = await self._link.ask(self._link.completions_path, body)
                break
            except Refused as refusal:
                if refusal.status not in _BAD_REQUEST:
                    raise
                if "suffix" in body and re.search("suffix.*support|support.*suffix", refusal.complaint):
                    await self._learn_markers(self.model)
                elif logprobs:
                    logprobs = False
                else:
                    raise
        self._takes_logprobs = logprobs
        choice = reply["choices"][0]
        text = choice["text"] if "text" in choice else choice["message"]["content"]  # the second is Mistral's
        given = choice.get("logprobs") or {}
        listed = zip(given.get("tokens") or (), given.get("token_logprobs") or (), strict=False)
        answer.add(text, tokens_in(given.get("content")) or [pair for pair in listed if pair[1] is not None])
        answer.is_finished = choice.get("finish_reason") != "length"
        answer.confidence = confidence_in(choice)

    async def chat(self, request: ChatRequest) -> str:
        body = {**self._named, **self.chat_options, "messages": messages_of(request), "stream": False}
        body |= {"max_tokens": request.max_tokens, "temperature": request.temperature}
        choice = (await self._link.ask(f"{self._link.api}/chat/completions", body))["choices"][0]
        if choice.get("finish_reason") not in _NATURAL_ENDS:
            raise CutOff
        return str.strip(choice["message"]["content"], "\r\n")  # a TypeError unless it is text

    def _hole(self, answer: Answer) -> Json:
        if self._takes_suffix:
            hole: Json = {"prompt": answer.above, "suffix": answer.below}
        elif self._markers:  # vLLM finds a stop that is a special token only if it spells those out
            hole = {"prompt": self._markers.prompt(answer.above, answer.below), "skip_special_tokens": False}
        else:
            hole = {"prompt": self._prefix_alone(answer)}
        stops = ["\n"] * (answer.max_lines == 1) + list(self._markers.ends if self._markers else ())
        return {**hole, "stop": stops} if stops else hole

    async def _learn_markers(self, name: str) -> None:
        """By the marks that the server's tokenizer takes for one token, or else by the model's name."""

        async def is_known(markers: Markers) -> bool:
            body = {**self._named, "prompt": markers.suffix, "add_special_tokens": False}
            with contextlib.suppress(Refused, ValueError, LookupError, TypeError):
                return len((await self._link.ask(f"{self._link.root}/tokenize", body))["tokens"]) == 1
            return False

        known = await asyncio.gather(*map(is_known, FAMILIES))
        found = [markers for markers, is_one in zip(FAMILIES, known, strict=True) if is_one]
        found += [markers for markers in FAMILIES if re.search(markers.models, name, re.IGNORECASE)]
        self._markers, self._takes_suffix = next(iter(found), None), False

    def _prefix_alone(self, answer: Answer) -> str:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"{self.model or 'the model'} at {self._link.label} cannot fill in the middle, so it writes "
                "one line at a time and does not see the code after the cursor"
            )
            self._progress("notice", message, None)
        answer.forgo_suffix()
        return answer.above or "\n"

    async def _stream(self, path: str, body: Json, answer: Answer, take: Callable[[Json], None]) -> None:
        """Hangs up at the last line. With a stop, the token that holds the line break would go unmeasured."""
        async with contextlib.aclosing(self._link.events(path, {**body, "stream": True})) as events:
            async for event in events:
                take(event)
                if answer.is_enough:
                    return


def tokens_in(items: Any) -> list[Token]:
    return [(item["token"], item["logprob"]) for item in items or () if item.get("logprob") is not None]


def confidence_in(reply: Json) -> float | None:
    return None if reply.get("confidence") is None else float(reply["confidence"])


def messages_of(request: ChatRequest) -> list[Json]:
    return [{"role": message.role, "content": message.content} for message in request.messages]

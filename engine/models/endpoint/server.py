"""A server with OpenAI's routes. The others differ from it in how they fill a hole."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any, ClassVar

from spanfill.engine.models.endpoint.answer import RIVALS, Answer, WrittenToken
from spanfill.engine.models.endpoint.link import Json, Link, Refused
from spanfill.engine.models.interface import ChatRequest, CutOff, Progress
from spanfill.engine.models.markers import FAMILIES, Markers, markers_by_name, markers_for

_NATURAL_ENDS = ("stop", "eos", "eos_token", "end_turn", None)  # a chat's `finish_reason`
_MOST_ENDS = 3  # OpenAI's route takes four stops, and one may be the line break
_BAD_REQUEST = (400, 422)
_PROBE_WORDS = 64  # more than the tokens that a server adds to a prompt; chosen, not fitted
_PROBE = "".join(f" {number}" for number in range(1, 2 * _PROBE_WORDS))


class OpenAiServer:
    chat_options: ClassVar[Json] = {}
    completion_options: ClassVar[Json] = {}

    def __init__(self, link: Link, model: str, progress: Progress) -> None:
        self.model = model
        self._link, self._progress = link, progress
        self._named: Json = {"model": model} if model else {}
        self._takes_suffix = self._takes_logprobs = True
        self._markers: Markers | None = None  # for a server that takes no suffix
        self._has_warned = False

    async def prepare(self) -> None:
        """Learns how the model fills a hole. Called once, before the first."""
        if not await self._reads_suffix():
            await self._learn_markers(self.model)

    async def write(self, answer: Answer) -> None:
        body = {"max_tokens": answer.max_tokens, **self._hole(answer)}
        reply = await self._accepted({**body, "logprobs": RIVALS}) if self._takes_logprobs else None
        if reply is None:
            reply = await self._complete(body)
            self._takes_logprobs = False
        choice = reply["choices"][0]
        text = choice["text"] if "text" in choice else choice["message"]["content"]  # the second is Mistral's
        given = choice.get("logprobs") or {}
        answer.add(text, tokens_in(given.get("content")) or _tokens_in_columns(given))
        answer.is_finished = choice.get("finish_reason") != "length"
        answer.confidence = confidence_in(choice)

    async def chat(self, request: ChatRequest) -> str:
        body = {**self._named, **self.chat_options, "messages": messages_of(request), "stream": False}
        body |= {"max_tokens": request.max_tokens, "temperature": request.temperature}
        choice = (await self._link.ask(f"{self._link.api}/chat/completions", body))["choices"][0]
        if choice.get("finish_reason") not in _NATURAL_ENDS:
            raise CutOff
        return str.strip(choice["message"]["content"], "\r\n")  # a TypeError unless it is text

    async def _complete(self, body: Json) -> Any:
        usual = {**self._named, **self.completion_options, "stream": False, "temperature": 0}
        return await self._link.ask(self._link.completions_path, usual | body)

    async def _accepted(self, body: Json) -> Any:
        """None if the server refuses one of the fields."""
        try:
            return await self._complete(body)
        except Refused as refusal:
            if refusal.status not in _BAD_REQUEST:
                raise
        return None

    async def _reads_suffix(self) -> bool:
        """Some servers refuse one. Others drop it silently, and only their count of tokens shows that."""
        split = await self._accepted({"prompt": "0", "suffix": _PROBE, "max_tokens": 1})
        if split is not None and not 0 < _tokens_read(split) < _PROBE_WORDS:
            return True
        joined = await self._complete({"prompt": f"0{_PROBE}", "max_tokens": 1})
        return split is not None and _tokens_read(joined) < _tokens_read(split) + _PROBE_WORDS

    def _hole(self, answer: Answer) -> Json:
        if self._takes_suffix:
            hole: Json = {"prompt": answer.above, "suffix": answer.below}
        elif self._markers:
            hole = {"prompt": answer.prompt(self._markers)}
        else:
            hole = {"prompt": self._prefix_alone(answer)}
        stops = ["\n"] * (answer.max_lines == 1) + list(
            self._markers.ends[:_MOST_ENDS] if self._markers else ()
        )
        return {**hole, "stop": stops} if stops else hole

    async def _learn_markers(self, name: str) -> None:
        """By the marks that the server's tokenizer takes for one token, or else by the model's name."""

        async def is_token(mark: str) -> bool:
            body = {**self._named, "prompt": mark, "add_special_tokens": False}
            with contextlib.suppress(Refused, ValueError, LookupError, TypeError):
                return len((await self._link.ask(f"{self._link.root}/tokenize", body))["tokens"]) == 1
            return False

        marks = sorted({mark for family in FAMILIES for mark in (family.suffix, family.ends[0])})
        tokens = set(itertools.compress(marks, await asyncio.gather(*map(is_token, marks))))
        self._markers, self._takes_suffix = markers_for(name, tokens) or markers_by_name(name), False

    def _prefix_alone(self, answer: Answer) -> str:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"{self.model or 'the model'} at {self._link.label} cannot fill in the middle, so it "
                "does not see the code after the cursor"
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


def _tokens_read(reply: Json) -> int:
    return int((reply.get("usage") or {}).get("prompt_tokens") or 0)


def tokens_in(items: Any) -> list[WrittenToken]:
    def measured(items: Any) -> list[Json]:
        return [item for item in items or () if item.get("logprob") is not None]

    def pair(item: Json) -> tuple[str, float]:
        return str(item["token"]), float(item["logprob"])

    return [
        WrittenToken(*pair(item), list(map(pair, measured(item.get("top_logprobs")))))
        for item in measured(items)
    ]


def _tokens_in_columns(given: Json) -> list[WrittenToken]:
    """The shape of OpenAI's route for completions."""
    rows = itertools.zip_longest(
        *(given.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs"))
    )
    return [
        WrittenToken(
            text, float(value), [(str(rival), float(its)) for rival, its in dict(rivals or {}).items()]
        )
        for text, value, rivals in rows
        if value is not None
    ]


def confidence_in(reply: Json) -> float | None:
    return None if reply.get("confidence") is None else float(reply["confidence"])


def messages_of(request: ChatRequest) -> list[Json]:
    return [{"role": message.role, "content": message.content} for message in request.messages]

"""Ollama, by its own routes. Its OpenAI route for completions gives no log probabilities."""

import asyncio
import contextlib
from collections.abc import Sequence

from spanfill.engine.errors import ModelError
from spanfill.engine.models.endpoint.answer import RIVALS, Answer
from spanfill.engine.models.endpoint.link import Json, Link
from spanfill.engine.models.endpoint.server import OpenAiServer, messages_of, tokens_in
from spanfill.engine.models.interface import ChatRequest, CutOff
from spanfill.engine.models.markers import markers_for

_SAMPLING = {"repeat_penalty": 1}  # its default of 1.1 steers code away from the names in use


class Ollama(OpenAiServer):
    _loading: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        shown = await _show(self._link, self.model)
        template = shown.get("template") or ""
        self._takes_suffix = _can_insert(shown)
        if self._takes_suffix:
            self._markers = markers_for(self.model, template)
            return
        # A model that was imported from a file has no template for holes, but may have the tokens.
        details = (await _show(self._link, self.model, verbose=True)).get("model_info") or {}
        tokens = {token.removeprefix("▁") for token in details.get("tokenizer.ggml.tokens") or ()}
        self._markers = markers_for(f"{self.model} {details.get('general.name')}", tokens)

    async def write(self, answer: Answer) -> None:
        def take(event: Json) -> None:
            answer.add(event["response"], tokens_in(event.get("logprobs")))
            answer.is_finished = event.get("done_reason") == "stop"

        markers = self._markers
        options: Json = {**_SAMPLING, "temperature": 0, "num_predict": answer.max_tokens}
        has_files = markers and markers.file and answer.canvas.passages  # no template takes them
        if self._takes_suffix and not has_files:  # with either side empty, it would apply the chat template
            above, below = (side or "\n" for side in (answer.above, answer.below))
            defused = markers.defused if markers else str
            hole: Json = {"prompt": defused(above), "suffix": defused(below)}
        elif markers:
            hole = {"prompt": answer.prompt(markers), "raw": True}
            options["stop"] = markers.ends
        else:
            hole = {"prompt": self._prefix_alone(answer), "raw": True}
        body = {**self._named, **hole, "options": options, "think": False}
        body |= {"logprobs": True, "top_logprobs": RIVALS}
        try:
            await self._stream(f"{self._link.root}/api/generate", body, answer, take)
        except asyncio.CancelledError:
            if not answer.is_measured and (self._loading is None or self._loading.done()):
                self._loading = asyncio.create_task(self._load())
            raise

    async def chat(self, request: ChatRequest) -> str:
        options = {**_SAMPLING, "temperature": request.temperature, "num_predict": request.max_tokens}
        body = {**self._named, "messages": messages_of(request), "options": options, "stream": False}
        # By default it makes room by forgetting the lines that it is to rewrite.
        body |= {"truncate": False, "shift": False, "think": False}
        reply = await self._link.ask(f"{self._link.root}/api/chat", body)
        if reply.get("done_reason") != "stop":
            raise CutOff
        return str.strip(reply["message"]["content"], "\r\n")

    async def _load(self) -> None:
        """Ollama gives up loading a model when its client hangs up, as every keystroke would."""
        with contextlib.suppress(ModelError, ValueError):  # the next request meets it too, and reports it
            await self._link.ask(f"{self._link.root}/api/generate", {**self._named, "stream": False})


async def choose_model(link: Link, listed: Sequence[Json]) -> str:
    """The first that fills holes, or else that writes at all. Never one that Ollama runs on another host."""
    names = [str(model["name"]) for model in listed if not model.get("remote_host")]
    shown = dict(zip(names, await asyncio.gather(*(_show(link, name) for name in names)), strict=True))
    able = [name for name in names if "completion" in shown[name].get("capabilities", ["completion"])]
    if not able:
        raise ModelError(f"Ollama at {link.label} has no local model for text; get one with `ollama pull`")
    return max(able, key=lambda name: _can_insert(shown[name]))


def _can_insert(shown: Json) -> bool:
    return ".Suffix" in (shown.get("template") or "") or "insert" in shown.get("capabilities", ())


async def _show(link: Link, model: str, verbose: bool = False) -> Json:
    return dict(await link.ask(f"{link.root}/api/show", {"model": model, "verbose": verbose}))

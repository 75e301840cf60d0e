"""`/v1/completions` (OpenAI's shape) and `/v1/fim/completions` (Mercury's)."""

from collections.abc import Iterator
from typing import Any

import pydantic
from fastapi import Response

from spanfill.engine.completion.hole import Hole
from spanfill.engine.models.interface import IsCancelled
from spanfill.http_server.holes import MAX_TOKENS, Draw, Stops, Texts, fill_holes
from spanfill.http_server.lanes import RequestBody
from spanfill.http_server.language import language_of
from spanfill.http_server.models import ServedModels
from spanfill.http_server.replies import choice_stream, envelope, json_reply, token_usage

_BLANK_SUFFIX = "<|endoftext|>"  # Continue sends this in place of an empty one


class StreamOptions(pydantic.BaseModel):
    include_usage: bool | None = None


class OpenAiBody(RequestBody):
    n: int = pydantic.Field(1, ge=1, le=8)
    stop: Stops = ()
    seed: int = 0
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()


class CompletionBody(OpenAiBody):
    prompt: Texts = pydantic.Field(min_length=1, max_length=16)
    suffix: str = ""
    max_tokens: int = pydantic.Field(128, ge=0)
    echo: bool = False
    language: str = ""
    filename: str = ""
    temperature: float = pydantic.Field(0.0, allow_inf_nan=False)

    @property
    def draw(self) -> Draw | None:
        """Editors' clients send a temperature out of habit, and still want the best guess."""
        wanted = "seed" in self.model_fields_set and self.temperature > 0
        return Draw(self.seed, self.temperature) if wanted else None


class FimBody(CompletionBody):
    stop: Stops = ("\n\n", "\n \n")


def complete(models: ServedModels, body: CompletionBody, cancelled: IsCancelled) -> Response:
    denoiser = models.denoiser(body.model)
    suffix = "" if body.suffix == _BLANK_SUFFIX else body.suffix
    holes = [
        Hole(
            prompt,
            suffix,
            language_of(prompt, suffix, body.language, body.filename),
            max_lines=1 if "\n" in body.stop else None,  # so that what is verified is what is sent
            max_tokens=min(body.max_tokens, MAX_TOKENS),
            explicit=True,
            candidates=body.n,
        )
        for prompt in body.prompt
    ]
    filled = fill_holes(denoiser, models.settings, holes, body.stop, cancelled, body.draw)
    choices: list[dict[str, Any]] = []
    for hole, result in zip(holes, filled, strict=True):
        for choice in result.choices:
            text = hole.prefix + choice.text if body.echo else choice.text
            standard = {
                "index": len(choices),
                "text": text,
                "logprobs": None,
                "finish_reason": choice.finish_reason,
            }
            choices.append({**standard, "confidence": choice.confidence, "checked": result.checked})
    written = sum(choice.tokens for result in filled for choice in result.choices)
    usage = token_usage(sum(result.prompt_tokens for result in filled), written)
    head = envelope("cmpl", "text_completion", denoiser.info.name)
    if body.stream:
        return choice_stream(head, _chunks(choices), usage if body.stream_options.include_usage else None)
    return json_reply({**head, "choices": choices, "usage": usage})


def _chunks(choices: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Some clients read `text` and others `delta.content`. Some ignore the text of a chunk that finishes."""
    for choice in choices:
        yield {**choice, "delta": {"content": choice["text"]}, "finish_reason": None}
        yield {**choice, "delta": {"content": ""}, "text": ""}

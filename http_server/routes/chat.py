"""`/v1/chat/completions`, for the models that can chat."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import pydantic
from fastapi import Response

from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import ChatMessage, ChatRequest, Denoiser, IsCancelled
from spanfill.engine.models.supply.catalog import cannot_chat
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.schema.validator import checked_validator
from spanfill.engine.syntax.languages import language_for_id
from spanfill.http_server.bodies import OpenAiBody
from spanfill.http_server.holes import MAX_TOKENS, cut_at_stop
from spanfill.http_server.models import ServedModels
from spanfill.http_server.replies import Refusal, envelope, token_usage

# Chosen, not fitted.
_ATTEMPTS = 3
_QUOTED_PROBLEMS = 3


class TextPart(pydantic.BaseModel):
    type: Literal["text"]
    text: str


class Message(pydantic.BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]

    def plain(self) -> ChatMessage:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return ChatMessage("system" if self.role == "developer" else self.role, text)


class NamedSchema(pydantic.BaseModel):
    definition: dict[str, Any] = pydantic.Field(alias="schema")


class ResponseFormat(pydantic.BaseModel):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None


class ChatBody(OpenAiBody):
    messages: list[Message] = pydantic.Field(min_length=1)
    max_tokens: int = pydantic.Field(
        256, ge=1, validation_alias=pydantic.AliasChoices("max_completion_tokens", "max_tokens")
    )
    temperature: float = pydantic.Field(0.0, ge=0, le=2)
    response_format: ResponseFormat = ResponseFormat()
    tools: list[Any] | None = None


def chat(models: ServedModels, body: ChatBody, cancelled: IsCancelled) -> Response:
    denoiser = models.denoiser(body.model, background=True)
    if not denoiser.info.can_chat:
        raise Refusal(400, "model_cannot_chat", cannot_chat(denoiser.info.name), "model")
    if body.tools:
        raise Refusal(400, "unsupported_parameter", "no model here can call tools", "tools")
    schema = _schema(body.response_format)
    messages = tuple(message.plain() for message in body.messages)
    limit = min(body.max_tokens, MAX_TOKENS)
    choices, written = [], 0
    for index in range(body.n):
        request = ChatRequest(messages, limit, body.temperature, (body.seed + index) % 2**63)
        whole = (
            denoiser.chat(request, cancelled)
            if schema is None
            else _json(denoiser, models.settings_for(body.model), request, schema, cancelled)
        )
        text = cut_at_stop(whole, body.stop) if schema is None else whole  # a cut would break the JSON
        (count,) = denoiser.count_tokens([text])
        written += count
        reason = "length" if schema is None and text == whole and count >= limit else "stop"
        message = {"role": "assistant", "content": text}
        choices.append({"index": index, "message": message, "logprobs": None, "finish_reason": reason})
    usage = token_usage(sum(denoiser.count_tokens([message.content for message in messages])), written)
    kind = "chat.completion.chunk" if body.stream else "chat.completion"
    return body.reply(envelope("chatcmpl", kind, denoiser.info.name), choices, _chunks(choices), usage)


def _schema(wanted: ResponseFormat) -> dict[str, Any] | None:
    if wanted.type != "json_schema":
        return {"type": "object"} if wanted.type == "json_object" else None
    if wanted.json_schema is None:
        raise Refusal(400, "invalid_value", "`response_format.json_schema` is missing", "response_format")
    checked_validator(wanted.json_schema.definition)  # before the model has spent any time
    return wanted.json_schema.definition


def _json(
    denoiser: Denoiser,
    settings: Settings,
    request: ChatRequest,
    schema: dict[str, Any],
    cancelled: IsCancelled,
) -> str:
    """Repairs the model's answer. What repair cannot mend goes back to the model, with the reason."""
    *earlier, last = request.messages
    order = f"Answer with nothing but JSON that fits this JSON Schema: {json.dumps(schema)}"
    asked = (*earlier, replace(last, content=f"{last.content}\n\n{order}"))
    messages = asked
    for _ in range(_ATTEMPTS):
        said = denoiser.chat(replace(request, messages=messages), cancelled)
        repaired = Repairer(lambda: denoiser, settings).repair(
            said.strip(),
            language_for_id("json"),
            unsafe=True,
            strict=True,
            schema=schema,
            cancelled=cancelled,
        )
        fault = repaired.skipped or "; ".join(
            problem.message for problem in repaired.remaining[:_QUOTED_PROBLEMS]
        )
        if not fault:
            return repaired.text
        messages = (
            *asked,
            ChatMessage("assistant", said),
            ChatMessage("user", f"That is wrong: {fault}. {order}"),
        )
    message = f"after {_ATTEMPTS} attempts the model's answer still does not fit the schema: {fault}"
    raise Refusal(422, "schema_not_met", message, "response_format")


def _chunks(choices: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for choice in choices:
        yield {"index": choice["index"], "delta": choice["message"], "finish_reason": None}
        yield {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}

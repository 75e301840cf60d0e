"""JSON, event streams and errors, in OpenAI's shapes."""

import json
import time
import uuid
from collections.abc import Iterable
from typing import Any

from fastapi import Response

Json = dict[str, Any]
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def response(self) -> Response:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        response = json_reply({"error": error}, self.status)
        response.headers.update(
            {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(self.status, {})
        )
        return response


def json_reply(body: Json, status: int = 200) -> Response:
    return Response(_compact(body), status, media_type="application/json")


def event_stream(events: Iterable[Json], end: str = "data: [DONE]\n\n") -> Response:
    """Sent in one piece. No part of an answer is known to be right until the whole has been verified."""
    content = "".join(f"data: {_compact(event)}\n\n" for event in events) + end
    return Response(content, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})


def envelope(id_prefix: str, kind: str, model: str) -> Json:
    return {
        "id": f"{id_prefix}-{uuid.uuid4().hex}",
        "object": kind,
        "created": int(time.time()),
        "model": model,
    }


def token_usage(prompt: int, completion: int) -> dict[str, int]:
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _compact(body: Json) -> str:
    return json.dumps(body, separators=(",", ":"))  # llama.vim drops a reply with a space after "content":

"""The table of routes, and what each kind of error becomes."""

import functools
from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from spanfill.engine.errors import Cancelled, InputError, SpanfillError
from spanfill.engine.models.interface import IsCancelled
from spanfill.http_server.bodies import SomeBody
from spanfill.http_server.guard import Guard
from spanfill.http_server.lanes import Lane
from spanfill.http_server.models import ServedModels
from spanfill.http_server.replies import Refusal, json_reply
from spanfill.http_server.routes import catalog
from spanfill.http_server.routes.chat import ChatBody, chat
from spanfill.http_server.routes.completions import CompletionBody, FimBody, complete
from spanfill.http_server.routes.infill import InfillBody, infill
from spanfill.http_server.routes.repair import RepairBody, repair

# How many requests of each kind run at once, and how many are held in all. Chosen, not fitted.
_COMPLETION_THREADS, COMPLETION_CAPACITY = 16, 32
_BATCH_THREADS, _BATCH_CAPACITY = 4, 16


def create_app(models: ServedModels, key: str = "") -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, key=key)
    for kind in (Refusal, SpanfillError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_response)
    # Two lanes, so that a flood of repairs never turns a keystroke away.
    keystrokes, batch = Lane(_COMPLETION_THREADS, COMPLETION_CAPACITY), Lane(_BATCH_THREADS, _BATCH_CAPACITY)

    def post(
        path: str,
        lane: Lane,
        shape: type[SomeBody],
        work: Callable[[ServedModels, SomeBody, IsCancelled], Response],
    ) -> None:
        @app.post(path)
        async def route(request: Request) -> Response:
            return await lane.serve(request, shape, functools.partial(work, models))

    post("/v1/completions", keystrokes, CompletionBody, complete)
    post("/v1/fim/completions", keystrokes, FimBody, complete)
    post("/infill", keystrokes, InfillBody, infill)
    post("/v1/repair", batch, RepairBody, repair)
    post("/v1/chat/completions", batch, ChatBody, chat)
    app.get("/v1/models")(lambda: catalog.list_models(models))
    app.get("/v1/models/{name:path}")(lambda name: catalog.get_model(models, name))

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return json_reply({"status": "ok", "requests": keystrokes.held + batch.held})

    return app


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case HTTPException():
            message = f"{request.method} {request.url.path}: {error.detail}"
            refusal = Refusal(error.status_code, HTTPStatus(error.status_code).name.lower(), message)
        case InputError():
            refusal = Refusal(400, "invalid_value", str(error))
        case Cancelled():
            refusal = Refusal(499, "cancelled", str(error))  # only the access log sees it
        case SpanfillError():
            refusal = Refusal(503, "model_unavailable", str(error))
        case _:
            refusal = Refusal(
                500, "server_error", "an internal error; the server's standard error has details"
            )
    return refusal.response()

import asyncio
import json
import socket
import threading

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from spanfill.engine.files.settings import Settings
from spanfill.http_server import models as served
from spanfill.http_server.app import create_app


@pytest.fixture
def listen():
    """Runs an ASGI application on a free loopback port, and gives its URL."""
    running = []

    def start(app):
        listener = socket.socket(proto=socket.IPPROTO_TCP)
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        running.append((server, thread))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start
    for server, _ in running:
        server.should_exit = True
    for _, thread in running:
        thread.join()


@pytest.fixture
def routed(listen):
    """`routes` maps a path to a reply, or to a function from the body to one. A list is streamed."""

    def start(routes):
        app, asked = FastAPI(), []

        @app.api_route("/{path:path}", methods=["GET", "POST"])
        async def route(request: Request):
            path, body = request.url.path, json.loads(await request.body() or "{}")
            asked.append((path, body))
            reply = routes.get(path, (404, {}))
            reply = await asyncio.to_thread(reply, body) if callable(reply) else reply
            if isinstance(reply, list):
                kind, line = (
                    ("application/x-ndjson", "{}\n")
                    if "api" in path
                    else ("text/event-stream", "data: {}\n\n")
                )
                lines = (line.format(json.dumps(event, ensure_ascii=False)) for event in reply)
                return StreamingResponse(lines, media_type=kind)
            return JSONResponse(*reversed(reply)) if isinstance(reply, tuple) else reply

        return listen(app), asked

    return start


@pytest.fixture
def serve(listen, monkeypatch):
    """The real routes in front of a given denoiser. `client.opened` lists the models that were asked for."""
    clients = []

    def start(denoiser, key="", **settings):
        opened = []

        def open_denoiser(settings, progress, background=False):
            opened.append((settings.model, background))
            return denoiser

        monkeypatch.setattr(served, "open_denoiser", open_denoiser)
        monkeypatch.setattr(served, "is_downloaded", lambda model: model.name == "open-dcoder-0.5b")
        url = listen(create_app(served.ServedModels(Settings(**settings)), key))
        clients.append(httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60))
        clients[-1].opened = opened
        return clients[-1]

    yield start
    for client in clients:
        client.close()

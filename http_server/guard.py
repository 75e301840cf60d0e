"""Decides who may use the server, before any route sees the request."""

import hmac
import ipaddress
import os
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from spanfill.http_server.replies import Refusal


class Guard:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, os.fsencode(key)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["path"]) if scope["type"] == "http" else None
        await (refusal.response() if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> Refusal | None:
        # Any web page can send requests to loopback, or point its own name there. It cannot know a key.
        if not self._key and not is_loopback(_host_of(f"//{headers.get('host', '')}")):
            return Refusal(403, "host_not_allowed", "without an API key, Host must be a loopback address")
        if "origin" in headers and not is_loopback(_host_of(headers["origin"])):
            return Refusal(403, "origin_not_allowed", "requests from web pages are not served")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if self._key and path != "/health" and not hmac.compare_digest(given, self._key):
            return Refusal(401, "invalid_api_key", "send the server's key as `Authorization: Bearer KEY`")
        return None


def is_loopback(host: str) -> bool:
    """Looks up no name: what a name points to is up to whoever owns it."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""

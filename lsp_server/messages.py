"""Words for the user. File names and code inside them stay text."""

import asyncio
import contextlib
import re

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from spanfill.lsp_server.connection import Connection

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# VS Code turns `[label](command:...)` into a link that runs a command, and `$(name)` into an icon.
_MARKUP = re.compile(r"(?<=[\]$])\(")
_YES, _NO = "Yes", "No"


def printable(text: str, limit: int = 600) -> str:
    """One line, of about `limit` characters at most."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: " " if found[0] in "\t\n" else ascii(found[0])[1:-1], text)


def plain(text: str, limit: int = 600) -> str:
    """For places where an editor would act on markup."""
    return _MARKUP.sub(" (", printable(text, limit))


class Messages:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._said: set[str] = set()

    def show(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self._connection.window_show_message(types.ShowMessageParams(kind, plain(f"spanfill: {text}")))

    def show_once(self, text: str, kind: types.MessageType = types.MessageType.Warning) -> None:
        if text not in self._said:
            self._said.add(text)
            self.show(text, kind)

    def forget(self, text: str) -> None:
        """The trouble is over, so it is news if it comes back."""
        self._said.discard(text)

    def log(self, text: str) -> None:
        self._connection.window_log_message(types.LogMessageParams(types.MessageType.Log, printable(text)))

    async def confirm(self, question: str) -> bool | None:
        """None if the user dismissed the question, or the editor could not put it."""
        actions = [types.MessageActionItem(_YES), types.MessageActionItem(_NO)]
        params = types.ShowMessageRequestParams(
            types.MessageType.Info, plain(f"spanfill: {question}"), actions
        )
        with contextlib.suppress(JsonRpcException, asyncio.CancelledError):
            answer = await self._connection.window_show_message_request_async(params)
            return None if answer is None else answer.title == _YES
        return None

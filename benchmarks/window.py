"""One editor window on a real `spanfill lsp`, for benchmarks that time it."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.lsp_client import AUTOMATIC, INVOKED, Json, at, start_server


class Window:
    def __init__(self, settings: Json, root: Path | None) -> None:
        self.client, self.process = start_server(seconds=600)
        self.client.initialize(initializationOptions=settings, rootUri=root and root.as_uri())
        self.client.notification("spanfill/status", lambda status: status["state"] == "ready")
        self._uri = (root / "edited.py").as_uri() if root else "untitled:edited"
        self._cursor = at(0, 0)
        self._versions = itertools.count(2)

    def open(self, prefix: str, suffix: str) -> None:
        """Replaces the open document, with the cursor between the two."""
        self.client.notify("textDocument/didClose", {"textDocument": {"uri": self._uri}})
        self.client.open(self._uri, prefix + suffix)
        self._cursor = at(prefix.count("\n"), _width(prefix.rpartition("\n")[2]))
        self.client.call("spanfill/why", {})  # returns once the server has read the text

    def type(self, text: str) -> None:
        start = self._cursor
        self.client.edit(self._uri, next(self._versions), start, start, text)
        column = _width(text.rpartition("\n")[2]) + (0 if "\n" in text else start["character"])
        self._cursor = at(start["line"] + text.count("\n"), column)

    def ask(self, invoked: bool = False) -> list[str]:
        answer = self.client.result(
            self.client.ask_inline(self._uri, self._cursor, INVOKED if invoked else AUTOMATIC)
        )
        return [item["insertText"] for item in answer["items"]]

    def type_and_ask(self, text: str) -> None:
        self.type(text)
        self.ask()

    @property
    def megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6


@contextlib.contextmanager
def window(settings: Json, root: Path | None = None) -> Iterator[Window]:
    opened = Window(settings, root)
    try:
        yield opened
    finally:
        opened.client.hang_up()
        opened.process.wait()


def _width(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2

"""A real `spanfill lsp` and a resident engine of a benchmark's own, with one editor window on them."""

import argparse
import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from spanfill.engine.resident.process import running_engines, stop_engine
from tests.lsp_client import AUTOMATIC, INVOKED, Json, at, start_server


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="modernbert-base", help="the model to run (default: %(default)s)")


@contextlib.contextmanager
def own_engine() -> Iterator[None]:
    """Keeps this process and its children from the user's engine, settings and counts, then stops theirs."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        os.environ.update(dict.fromkeys(("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"), folder))
        try:
            yield
        finally:
            for address, engine in running_engines().items():
                stop_engine(address, engine)


def engine_process() -> psutil.Process:
    (engine,) = running_engines().values()
    return engine.process


def megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


class Window:
    def __init__(self, settings: Json, root: Path | None = None, variables: Json | None = None) -> None:
        self.client, self.child = start_server(seconds=600, env={**os.environ, **(variables or {})})
        self.client.initialize(initializationOptions=settings, rootUri=root and root.as_uri())
        self.process = psutil.Process(self.child.pid)
        self.uri = (root / "edited.py").as_uri() if root else "untitled:edited"
        self.cursor = at(0, 0)
        self._versions = itertools.count(2)

    def wait_until_ready(self) -> None:
        status = self.client.notification("spanfill/status", lambda one: one["state"] in ("ready", "error"))
        if status["state"] == "error":
            raise SystemExit(f"the server has no model: {status}")

    def close(self) -> None:
        self.client.hang_up()
        self.child.wait()

    def open(self, prefix: str, suffix: str, uri: str = "", language: str = "python") -> None:
        """Replaces the open document, with the cursor between the two."""
        self.client.notify("textDocument/didClose", {"textDocument": {"uri": self.uri}})
        self.uri = uri or self.uri
        self.client.open(self.uri, prefix + suffix, language)
        self.cursor = at(prefix.count("\n"), _width(prefix.rpartition("\n")[2]))
        self.client.call("spanfill/why", {})  # returns once the server has read the text

    @contextlib.contextmanager
    def in_folder(self, root: Path) -> Iterator[None]:
        """Adds a folder to the workspace for a while."""
        method, folders = "workspace/didChangeWorkspaceFolders", [{"uri": root.as_uri(), "name": root.name}]
        self.client.notify(method, {"event": {"added": folders, "removed": []}})
        yield
        self.open("", "", "untitled:edited")
        self.client.notify(method, {"event": {"added": [], "removed": folders}})

    def type(self, text: str) -> None:
        start = self.cursor
        self.client.edit(self.uri, next(self._versions), start, start, text)
        column = _width(text.rpartition("\n")[2]) + (0 if "\n" in text else start["character"])
        self.cursor = at(start["line"] + text.count("\n"), column)

    def erase(self) -> None:
        stop, self.cursor = self.cursor, at(self.cursor["line"], self.cursor["character"] - 1)
        self.client.edit(self.uri, next(self._versions), self.cursor, stop, "")

    def request(self, invoked: bool = False) -> int:
        return self.client.ask_inline(self.uri, self.cursor, INVOKED if invoked else AUTOMATIC)

    def ask(self, invoked: bool = False) -> list[str]:
        return [item["insertText"] for item in self.client.result(self.request(invoked))["items"]]

    def type_and_ask(self, text: str) -> None:
        self.type(text)
        self.ask()


@contextlib.contextmanager
def window(settings: Json, root: Path | None = None, variables: Json | None = None) -> Iterator[Window]:
    with contextlib.closing(Window(settings, root, variables)) as opened:
        opened.wait_until_ready()
        yield opened


def _width(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2

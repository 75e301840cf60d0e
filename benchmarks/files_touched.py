"""Counts our source files in which a function runs during one completion, and during one batch repair.

The model runs in this process, so its files count too. What runs during an import, or while the language
server starts and loads the model, does not.
"""

import argparse
import asyncio
import contextlib
import os
import sys
import tempfile
import threading
from pathlib import Path
from types import FrameType

import spanfill.cli.main
from benchmarks.lsp_client import CAPABILITIES, INVOKED, LspClient, at
from spanfill.lsp_server.server import serve

_SETTINGS = 'model = "modernbert-base"\nresident = false\ndiagnostics = false\ntime_limit_ms = 60000\n'
_UNFINISHED = "def mean(numbers):\n    total = sum(numbers)\n    return total /"
_BROKEN = "def mean(numbers):\n    total = sum(numbers\n    return total / len(numbers)\n"
_PATIENCE_SECONDS = 300

_touched: set[str] = set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="name the modules")
    arguments = parser.parse_args()
    threading.setprofile(_note)
    sys.setprofile(_note)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = folder
        Path("spanfill").mkdir()
        Path("spanfill/spanfill.toml").write_text(_SETTINGS)
        for request in (_completion, _repair):
            modules = request(Path(folder, "mean.py"))
            print(f"{request.__name__[1:]}: {len(modules)} files", *modules * arguments.list, sep="\n  ")
    sys.setprofile(None)


def _note(frame: FrameType, event: str, argument: object) -> None:
    module = str(frame.f_globals.get("__name__")) if event == "call" else ""
    if module.startswith("spanfill.") and module not in _touched:
        caller: FrameType | None = frame
        while caller and not caller.f_code.co_filename.startswith("<frozen importlib"):
            caller = caller.f_back
        if caller is None:
            _touched.add(module)


def _completion(path: Path) -> list[str]:
    """One key, and the request that follows it."""
    (source, to_server), (from_server, sink) = os.pipe(), os.pipe()
    work = serve(os.fdopen(source, "rb"), os.fdopen(sink, "wb"), {})
    server = threading.Thread(target=asyncio.run, args=(work,), daemon=True)
    server.start()
    editor = LspClient(os.fdopen(from_server, "rb"), os.fdopen(to_server, "wb"), _PATIENCE_SECONDS)
    editor.initialize(CAPABILITIES, rootUri=path.parent.as_uri())
    editor.open(path.as_uri(), _UNFINISHED)
    editor.notification("spanfill/status", lambda status: status["state"] == "ready")
    _touched.clear()
    row, column = _UNFINISHED.count("\n"), len(_UNFINISHED.rpartition("\n")[2])
    editor.edit(path.as_uri(), 2, at(row, column), at(row, column), " ")
    assert editor.result(editor.ask_inline(path.as_uri(), at(row, column + 1), INVOKED))["items"]
    modules = sorted(_touched)
    editor.hang_up()
    server.join()
    return modules


def _repair(path: Path) -> list[str]:
    path.write_text(_BROKEN)
    _touched.clear()
    assert spanfill.cli.main.main(["repair", "--fix", "--unsafe-fixes", str(path)]) == 0
    return sorted(_touched)


if __name__ == "__main__":
    main()

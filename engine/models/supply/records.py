"""What `auto` remembers between runs: the user's answers, the speed probe and the checks that passed."""

import contextlib
import json
import logging
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_unwritten: dict[Path, dict[str, Any]] = {}  # with a read-only home, a record still lasts for this process


def recall(topic: str) -> dict[str, Any]:
    """Empty if the record is missing, damaged or of another version: all of it can be found out again."""
    path = path_of(topic)
    try:
        stored = json.loads(path.read_bytes())
        entries = dict(stored["entries"]) if stored["version"] == FORMAT_VERSION else {}
    except (OSError, ValueError, LookupError, TypeError):
        entries = {}
    return entries | _unwritten.get(path, {})


def remember(topic: str, key: str, value: object) -> None:
    path = path_of(topic)
    content = json.dumps({"version": FORMAT_VERSION, "entries": recall(topic) | {key: value}}, indent=2)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f"{content}\n".encode())
        _unwritten.pop(path, None)
    except OSError as error:
        if path not in _unwritten:
            log.warning("cannot save %s (%s): set XDG_STATE_HOME to a writable folder", path, error.strerror)
        _unwritten.setdefault(path, {})[key] = value


def path_of(topic: str) -> Path:
    return platformdirs.user_state_path("spanfill") / f"{topic}.json"


def stamps_of(paths: Iterable[Path]) -> tuple[object, ...]:
    """Changes when any of the files is rewritten."""
    stamps = []
    for path in paths:
        with contextlib.suppress(OSError, ValueError):  # whoever reads it says what is wrong with it
            found = path.stat()
            stamps.append((path, found.st_ino, found.st_size, found.st_mtime_ns))
    return tuple(stamps)


def write_atomically(path: Path, content: bytes) -> None:
    """For files of our own. A reader sees the old content or the new, however many write at once."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

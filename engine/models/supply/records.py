"""The one file in which spanfill keeps what it has learnt about models on this machine. Imports no torch.

    {"version": 2, "topics": {TOPIC: {KEY: VALUE}}}

The topics are the user's answers to large downloads, timings, self-checks, downloads that were refused, and
corrections of the gate.
"""

import contextlib
import functools
import json
import logging
import os
import threading
import time
import zlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from spanfill.engine.models.interface import ModelInfo

log = logging.getLogger(__name__)

FORMAT_VERSION = 2  # version 1 had a file for each topic
_CHECKS, _REFUSALS, _CORRECTIONS = "checks", "refusals", "corrections"
_CHECK_VERSION = 3  # raise it when the self-check changes
_REFUSAL_SECONDS = 3 * 24 * 3600  # chosen, not fitted
_LOCK_SECONDS = 5
_MODEL_FILES = (".json", ".safetensors", ".txt", ".jinja")
# With a read-only home, a record still lasts for this process.
_unwritten: dict[Path, dict[str, dict[str, Any]]] = {}


def recall(topic: str) -> dict[str, Any]:
    return _read().get(topic, {})


def remember(topic: str, key: str, value: object) -> None:
    from filelock import FileLock  # slow to import, and most runs write nothing

    path = path_of("models")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):  # clients and engines all write
            topics = _read()
            topics.setdefault(topic, {})[key] = value
            content = json.dumps({"version": FORMAT_VERSION, "topics": topics}, indent=2)
            write_atomically(path, f"{content}\n".encode())
            _unwritten.pop(path, None)
    except OSError as error:
        if path not in _unwritten:
            log.warning("cannot save %s (%s): set XDG_STATE_HOME to a writable folder", path, error.strerror)
        _unwritten.setdefault(path, {}).setdefault(topic, {})[key] = value


def _read() -> dict[str, dict[str, Any]]:
    """A file that is damaged or of a later version counts as empty, since all can be found out again."""
    topics: dict[str, dict[str, Any]] = {}
    unreadable = contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError)
    with unreadable:  # of version 1's files, only this one holds a choice of the user's
        topics["consent"] = dict(json.loads(path_of("consent").read_bytes())["entries"])
    with unreadable:
        if (stored := json.loads(path_of("models").read_bytes()))["version"] == FORMAT_VERSION:
            topics |= {topic: dict(entries) for topic, entries in stored["topics"].items()}
    for topic, entries in _unwritten.get(path_of("models"), {}).items():
        topics.setdefault(topic, {}).update(entries)
    return topics


def passed_check(model: str, device: str) -> bool | None:
    """None if the model has not been checked on that device with the software that is installed now."""
    verdict = _verdicts(model).get(device)
    return verdict if isinstance(verdict, bool) else None


def note_check(model: str, device: str, passed: bool) -> None:
    remember(_CHECKS, model, {_software(): _verdicts(model) | {device: passed}})


def forget_checks(model: str) -> None:
    remember(_CHECKS, model, {})


def _verdicts(model: str) -> dict[str, Any]:
    try:
        return dict(recall(_CHECKS)[model][_software()])
    except (LookupError, TypeError, ValueError):
        return {}


@functools.cache
def _software() -> str:
    packages = (f"{name} {version(name)}" for name in ("spanfill", "torch", "onnxruntime"))
    return ", ".join((f"check {_CHECK_VERSION}", *packages))


def gate_correction(info: ModelInfo, adapter: str) -> dict[str, float]:
    """Empty unless one was fitted for these models, with the software that is installed now."""
    try:
        fitted = recall(_CORRECTIONS)[_combination(info, adapter)][_software()]
        return {name: float(value) for name, value in fitted.items()}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def note_gate_correction(info: ModelInfo, adapter: str, correction: dict[str, float]) -> None:
    remember(_CORRECTIONS, _combination(info, adapter), {_software(): correction})


def _combination(info: ModelInfo, adapter: str) -> str:
    own = fingerprint(Path(os.path.realpath(os.path.expanduser(adapter)))) if adapter else "shipped"
    return f"{info.name}, partner {info.partner or 'none'}, adapter {own}"


def fingerprint(path: Path) -> str:
    return f"{zlib.crc32(repr(stamps_of([path])).encode()):x}"


def was_refused_lately(model: str) -> bool:
    when = recall(_REFUSALS).get(model)
    return isinstance(when, float) and 0 <= time.time() - when < _REFUSAL_SECONDS


def note_refusal(model: str) -> None:
    remember(_REFUSALS, model, time.time())


def path_of(name: str) -> Path:
    return platformdirs.user_state_path("spanfill") / f"{name}.json"


def stamps_of(paths: Iterable[Path]) -> tuple[object, ...]:
    """Changes when one of these files, or a model's file in one of these folders, is rewritten."""
    stamps = []
    for path in paths:
        with contextlib.suppress(OSError, ValueError):  # the code that reads it will say what is wrong
            files = (
                (file for file in path.iterdir() if file.suffix in _MODEL_FILES) if path.is_dir() else [path]
            )
            for file in sorted(filter(Path.exists, files)):
                found = file.stat()
                stamps.append((file, found.st_size, found.st_mtime_ns, found.st_ino))
    return tuple(stamps)


def write_atomically(path: Path, content: bytes) -> None:
    """For files of our own. A reader sees the old content or the new, however many write at once."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Counts of suggestions shown and accepted, for `spanfill status`. They stay on this machine."""

import contextlib
import json
import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from spanfill.engine.models.supply.records import path_of, write_atomically

_FORMAT_VERSION = 1
_RECENT = 200  # latencies kept
_writer = ThreadPoolExecutor(1, "spanfill-usage")


@dataclass(frozen=True)
class Usage:
    shown: int = 0
    accepted: int = 0
    latencies_ms: tuple[float, ...] = ()  # the oldest first


def record_shown(ms: float) -> None:
    """Never blocks or raises."""
    _record(Usage(shown=1, latencies_ms=(round(ms, 1),) if math.isfinite(ms) else ()))


def record_accepted() -> None:
    """Never blocks or raises."""
    _record(Usage(accepted=1))


def read_usage() -> Usage:
    """Includes all that this process has recorded."""
    return _writer.submit(_read, usage_file()).result()


def usage_file() -> Path:
    return path_of(f"usage-{_FORMAT_VERSION}")


def _record(more: Usage) -> None:
    with contextlib.suppress(RuntimeError):  # the interpreter is shutting down
        _writer.submit(_add, usage_file(), more)


def _add(path: Path, more: Usage) -> None:
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=2):
            old = _read(path)
            latencies = (old.latencies_ms + more.latencies_ms)[-_RECENT:]
            new = Usage(old.shown + more.shown, old.accepted + more.accepted, latencies)
            write_atomically(path, json.dumps(asdict(new)).encode())
    except OSError as error:
        logging.getLogger(__name__).debug("usage was not recorded: %s", error)


def _read(path: Path) -> Usage:
    try:
        stored = json.loads(path.read_bytes())
        return Usage(int(stored["shown"]), int(stored["accepted"]), tuple(map(float, stored["latencies_ms"])))
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        return Usage()

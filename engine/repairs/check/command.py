"""Runs the user's command in the copy, within limits of time, memory and output."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from spanfill.engine.repairs.check.tree_copy import TreeCopy

# Chosen, not fitted.
_MAX_OUTPUT_BYTES = 64 * 2**20
_KEPT_BYTES = 100_000  # from each end of the output
_WATCH_SECONDS = 0.1
_TRACEBACK_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    status: int | None  # None if it was stopped
    output: str
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0


def run_command(command: str, copy: TreeCopy, seconds: float, *, interrupt_first: bool = False) -> Run:
    """With `interrupt_first`, a command that hangs gets the chance to print where it was."""
    started = time.monotonic()
    memory_limit = psutil.virtual_memory().available // 2
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=copy.root,
            env=_environment(copy),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        waiter = threading.Thread(target=process.wait, daemon=True)  # `wait(timeout)` polls, and is late
        waiter.start()
        try:
            while (left := started + seconds - time.monotonic()) > 0:
                waiter.join(min(left, _WATCH_SECONDS))
                if not waiter.is_alive() or os.fstat(output.fileno()).st_size > _MAX_OUTPUT_BYTES:
                    break
                if _memory(process.pid) > memory_limit:
                    break
            status = process.returncode
            if status is None and interrupt_first and sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
                time.sleep(_TRACEBACK_SECONDS)
        finally:
            _kill_all(process)
            waiter.join()
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        head = output.read(_KEPT_BYTES)
        output.seek(max(len(head), size - _KEPT_BYTES))
        text = (head + output.read(_KEPT_BYTES)).decode(errors="replace")
    return Run(status, text, time.monotonic() - started)


def _environment(copy: TreeCopy) -> dict[str, str]:
    environment = dict(os.environ, PWD=str(copy.root), PYTHONDONTWRITEBYTECODE="1", NO_COLOR="1")
    for name in {"PYTHONPATH", "NODE_PATH"} & set(environment):
        environment[name] = os.pathsep.join(
            str(copy.root / Path(entry).relative_to(copy.original))
            if Path(entry).is_relative_to(copy.original)
            else entry
            for entry in environment[name].split(os.pathsep)
        )
    return environment


def _family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _memory(pid: int) -> int:
    total = 0
    for member in _family(pid):
        with contextlib.suppress(psutil.Error):
            total += member.memory_info().rss
    return total


def _kill_all(process: "subprocess.Popen[bytes]") -> None:
    for member in _family(process.pid) if process.returncode is None else ():
        with contextlib.suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":  # whatever it left in the background
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

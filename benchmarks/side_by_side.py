"""Runs parts in processes of their own, so that their slow preparations overlap and no failure spreads.

While one part times something, the others are suspended.
"""

import contextlib
import multiprocessing
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Literal

import psutil

Message = Literal["line", "failure", "wants turn", "ends turn"]

_DRAIN_SECONDS = 0.2  # for the work that a suspended part had already given to the device


class Reporter:
    """What a part is given."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def say(self, line: str) -> None:
        self._send("line", line)

    def fail(self, text: str) -> None:
        self._send("failure", text)

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        self._send("wants turn")
        self._connection.recv()
        try:
            yield
        finally:
            self._send("ends turn")

    @contextlib.contextmanager
    def surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.fail(traceback.format_exc().rstrip())

    def _send(self, kind: Message, text: str = "") -> None:
        self._connection.send((kind, text))


Part = Callable[[Reporter], None]  # it has to be picklable


@dataclass
class Section:
    lines: list[str] = field(default_factory=list)
    failed: bool = False
    finished: bool = False


def run_parts(
    parts: Mapping[str, Part], seconds: float, on_line: Callable[[dict[str, Section], str], None]
) -> dict[str, Section]:
    """`on_line` gets the sections so far, and the name of the one that has just grown."""
    deadline, context = time.monotonic() + seconds, multiprocessing.get_context("spawn")
    sections = {name: Section() for name in parts}
    running: dict[Connection, tuple[str, BaseProcess]] = {}
    queue: deque[Connection] = deque()
    timing: Connection | None = None

    def note(name: str, line: str, is_failure: bool) -> None:
        sections[name].lines.append(f"FAILED: {line}" if is_failure else line)
        sections[name].failed |= is_failure
        on_line(sections, name)

    def tell_all_but(spared: Connection | None, action: Callable[[psutil.Process], object]) -> None:
        for connection, (_, process) in running.items():
            if connection is not spared:
                _tell(process, action)

    try:
        for name, part in parts.items():
            ours, theirs = context.Pipe()
            process: BaseProcess = context.Process(target=_run, args=(part, theirs))
            process.start()
            theirs.close()
            running[ours] = (name, process)
        while running and (left := deadline - time.monotonic()) > 0:
            if queue and timing is None:
                timing = queue.popleft()
                tell_all_but(timing, psutil.Process.suspend)
                time.sleep(_DRAIN_SECONDS)
                with contextlib.suppress(OSError):  # its end is noticed below
                    timing.send(None)
            for connection in wait(list(running), left):
                assert isinstance(connection, Connection)
                name, process = running[connection]
                try:
                    kind, text = connection.recv()
                except (EOFError, OSError):
                    del running[connection]
                    _tell(process, psutil.Process.resume)
                    process.join()
                    kind, sections[name].finished = "ends turn", True
                    if process.exitcode:
                        note(name, f"its process ended with status {process.exitcode}", True)
                if kind == "wants turn":
                    queue.append(connection)
                elif kind != "ends turn":
                    note(name, text, kind == "failure")
                elif connection is timing:
                    tell_all_but(timing, psutil.Process.resume)
                    timing = None
    finally:
        tell_all_but(None, psutil.Process.kill)
    for name, process in running.values():
        process.join()
        note(name, "the time ran out here", False)
    return sections


def _run(part: Part, connection: Connection) -> None:
    reporter = Reporter(connection)
    with reporter.surviving():
        part(reporter)


def _tell(process: BaseProcess, action: Callable[[psutil.Process], object]) -> None:
    """The part's own children too, such as a compiler."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                action(member)

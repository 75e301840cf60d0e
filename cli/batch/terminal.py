"""The command's two streams and its progress bar. Nothing from a user's file reaches a terminal raw."""

import contextlib
import errno
import os
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from spanfill.cli.options import progress_bar, terminal_progress
from spanfill.engine.errors import SpanfillError
from spanfill.engine.models.interface import Progress, Stage

if TYPE_CHECKING:
    import rich.progress

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_PATCH_STYLES = {"---": "bold", "+++": "bold", "@@": "cyan", "-": "red", "+": "green"}


def printable(text: str) -> str:
    """Spells out line breaks, escape sequences, direction overrides and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class Stream:
    def __init__(self, file: TextIO, screen: "Screen") -> None:
        self._file, self._screen = file, screen
        self.is_terminal = file.isatty()
        wanted = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = not os.environ.get("NO_COLOR") and (wanted or bool(os.environ.get("FORCE_COLOR")))

    def styled(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._coloured and text else text

    def write_patch(self, patch: bytes) -> None:
        """Whole lines of one."""
        if not self.is_terminal:
            self.write(patch)
            return
        rows = []
        for line in patch.decode(errors="backslashreplace").split("\n")[:-1]:
            style = next((style for start, style in _PATCH_STYLES.items() if line.startswith(start)), "")
            shown = "\t".join(map(printable, line.removesuffix("\r").split("\t")))
            rows.append((self.styled(style, shown) if style else shown) + "\n")
        self.write("".join(rows))

    def write(self, content: str | bytes) -> None:
        if isinstance(content, str):
            content = content.encode(self._file.encoding or "utf-8", "backslashreplace")
        try:
            with self._screen.bar_hidden() if self.is_terminal else contextlib.nullcontext():
                self._file.flush()
                self._file.buffer.write(content)
                self._file.buffer.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())  # or the flush at exit fails too
            raise SpanfillError(
                "the disk is full, so the output is cut short. Free some space and run the command again."
            ) from None


class Screen:
    def __init__(self) -> None:
        self.out, self.err = Stream(sys.stdout, self), Stream(sys.stderr, self)
        self._bar: rich.progress.Progress | None = None  # with one task, the files
        self._lock = threading.Lock()

    def say(self, message: str) -> None:
        self.err.write(f"spanfill: {printable(message)}\n")

    @contextlib.contextmanager
    def bar(self, description: str, total: int) -> Iterator[None]:
        from rich.progress import MofNCompleteColumn, TimeElapsedColumn

        self._bar = progress_bar(MofNCompleteColumn(), TimeElapsedColumn(), redirect=False)
        self._bar.add_task(description, total=total)
        self._bar.start()
        try:
            yield
        finally:
            self._bar.stop()
            self._bar = None

    def describe(self, description: str) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=description)

    def advance(self) -> None:
        if self._bar:
            self._bar.advance(self._bar.task_ids[0])

    @contextlib.contextmanager
    def bar_hidden(self) -> Iterator[None]:
        with self._lock, contextlib.ExitStack() as afterwards:
            if bar := self._bar:
                bar.stop()
                afterwards.callback(bar.start)
            yield

    def model_progress(self) -> contextlib.AbstractContextManager[Progress]:
        return self._model_row(self._bar) if self._bar else terminal_progress()

    @contextlib.contextmanager
    def _model_row(self, bar: "rich.progress.Progress") -> Iterator[Progress]:
        """The model's download and loading take the place of the description."""
        task, description = bar.tasks[0].id, bar.tasks[0].description

        def report(stage: Stage, message: str, fraction: float | None) -> None:
            if stage == "notice":
                self.say(message)
            else:
                share = "" if fraction is None else f" ({fraction:.0%})"
                bar.update(task, description=printable(message) + share)

        try:
            yield report
        finally:
            bar.update(task, description=description)

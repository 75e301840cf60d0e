"""`--field`: repairs the code in a file of JSON Lines as a stream, so that its size does not matter."""

import contextlib
import functools
import io
import json
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Literal

from spanfill.cli.batch.atomic_write import replace_pieces
from spanfill.cli.batch.outcome import EXIT_PROBLEMS, FileOutcome, RowReport
from spanfill.cli.batch.patch import streamed_diff
from spanfill.cli.batch.pipeline import RepairPool, Scanned, failed, unread, with_result
from spanfill.cli.batch.spool import Spool
from spanfill.cli.batch.targets import Target
from spanfill.cli.batch.terminal import Screen
from spanfill.cli.batch.worker import Task
from spanfill.engine.errors import InputError
from spanfill.engine.files.source import (
    MAX_FILE_BYTES,
    NotText,
    SourceText,
    UnusableFile,
    codec_for_writing,
)
from spanfill.engine.repairs.diagnose import diagnose
from spanfill.engine.repairs.embedded.containers import examine
from spanfill.engine.repairs.embedded.rows import CodeField, NoSuchField
from spanfill.engine.repairs.part import problem_at
from spanfill.engine.repairs.result import Repair

Action = Literal["report", "diff", "fix"]
_BATCH = 1 << 16  # characters of valid rows that are passed on together; chosen, not fitted
_LONGEST_ROW = MAX_FILE_BYTES


class DataSets:
    def __init__(
        self, field: CodeField, schema: Any, action: Action, pool: RepairPool, screen: Screen, folder: Path
    ) -> None:
        """A patch's names start from `folder`."""
        self._field, self._schema, self._action = field, schema, action
        self._pool, self._screen, self._folder = pool, screen, folder

    def of_file(self, target: Target) -> Iterator[FileOutcome]:
        """One outcome, whose rows can be read until the next is asked for."""
        with contextlib.ExitStack() as stack:
            outcome = unread(target)
            try:
                outcome = outcome or self._from_file(target, stack)
            except UnusableFile as error:
                outcome = failed(FileOutcome(target), error)
            yield outcome

    def of_stdin(self, target: Target, stdin: IO[bytes]) -> Iterator[FileOutcome]:
        with contextlib.ExitStack() as stack:
            if outcome := unread(target):
                while self._action == "fix" and (chunk := stdin.read(_BATCH)):
                    self._screen.out.write(chunk)
            else:
                outcome = self._passed(target, stdin, stack, lambda _, new: self._screen.out.write(new))
                outcome = replace(outcome, written=self._action == "fix" and _has_fixes(outcome))
            yield outcome

    def _from_file(self, target: Target, stack: contextlib.ExitStack) -> FileOutcome:
        try:
            if not stat.S_ISREG((status := os.stat(target.real)).st_mode):
                raise NotText(target.real, "not a regular file")
            file = stack.enter_context(open(target.real, "rb"))  # noqa: SIM115 (the stack closes it)
        except OSError as error:
            raise UnusableFile(target.real, f"unreadable: {error.strerror or error}") from None
        changes = stack.enter_context(contextlib.closing(Spool[tuple[int, int, bytes]]()))
        offset = 0

        def note(old: bytes, new: bytes) -> None:
            nonlocal offset
            if new != old:
                changes.append((offset, offset + len(old), new))
            offset += len(old)

        outcome = self._passed(target, file, stack, note)
        file.close()  # Windows replaces no file that is open
        if not changes:
            return outcome
        try:
            replace_pieces(target.real, status, changes)
        except UnusableFile as error:
            return outcome.skip(error.cause, EXIT_PROBLEMS)
        return replace(outcome, written=True)

    def _passed(
        self,
        target: Target,
        file: IO[bytes],
        stack: contextlib.ExitStack,
        fix: Callable[[bytes, bytes], None],
    ) -> FileOutcome:
        """Reads the whole file. Under --fix, `fix` gets all of it, piece by piece, old and new."""
        rows = stack.enter_context(contextlib.closing(Spool[FileOutcome]()))
        reader = _RowReader(target, file, self._field, self._schema)
        stack.callback(reader.release)

        def pieces() -> Iterator[tuple[bytes, bytes]]:
            for piece in self._pool.repaired(reader.scanned(), clean_ones_wait=True):
                assert piece.source
                old = new = reader.encode(piece.source.text)
                if piece.status != "clean":
                    rows.append(piece)
                    new = reader.encode(piece.repair.text) if piece.repair.fixes else old
                self._screen.describe(f"{reader.count:,} rows")
                yield old, new

        if self._action == "diff":
            for chunk in streamed_diff(Path(target.real).relative_to(self._folder).as_posix(), pieces()):
                self._screen.out.write_patch(chunk)
        else:
            for old, new in pieces():
                if self._action == "fix":
                    fix(old, new)
        if rows and not reader.has_field:
            first = next(iter(rows))
            cause = f"line {first.first_line}: {first.skipped or first.problems[0].message}"
            return FileOutcome(target).skip(
                f"no row has code in `{self._field.name}` ({cause})", EXIT_PROBLEMS
            )
        return FileOutcome(target, rows=RowReport(reader.count - len(rows), rows))


def _has_fixes(outcome: FileOutcome) -> bool:
    return any(row.repair.fixes for row in outcome.excerpts)


class _RowReader:
    def __init__(self, target: Target, file: IO[bytes], field: CodeField, schema: Any) -> None:
        self._target, self._field, self._use_schema = target, field, schema is not None
        self._buffer = io.BufferedReader(file)  # type: ignore[type-var]
        head = self._buffer.peek(4)[:4]
        self._encoding = codec_for_writing(json.detect_encoding(head), head)
        # Bytes that are not UTF-8 go through as they are.
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        self._lines = io.TextIOWrapper(self._buffer, self._encoding, self._errors, newline="")
        # A row that is not valid is looked at again, for its positions.
        self._diagnose = functools.lru_cache(maxsize=1)(functools.partial(diagnose, schema=schema))
        self.count, self.has_field = 0, False

    def encode(self, text: str) -> bytes:
        return text.encode(self._encoding, self._errors)

    def release(self) -> None:
        """Leaves the file to its owner."""
        if not self._lines.closed:
            self._lines.detach()
            self._buffer.detach()

    def scanned(self) -> Scanned:
        """All of the file's text, in order. Rows that need nothing come several to an outcome."""
        batch: list[str] = []
        size = 0
        for number, text, is_row in self._pieces():
            self.count += is_row
            found = self._scan(number, text) if is_row else None
            if not found:
                batch.append(text)
                size += len(text)
            if batch and (found or size > _BATCH):
                yield FileOutcome(self._target, SourceText("".join(batch))), None
                batch, size = [], 0
            if found:
                yield found
        yield FileOutcome(self._target, SourceText("".join(batch))), None

    def _pieces(self) -> Iterator[tuple[int, str, bool]]:
        """With their lines' numbers. A blank line, a byte order mark and a long row's rest are no rows."""
        number, starts_line = 0, True
        try:
            while text := self._lines.readline(_LONGEST_ROW):
                number += starts_line
                if number == 1 and starts_line and text.startswith("\ufeff"):
                    yield number, text[0], False
                    text = text[1:]
                yield number, text, starts_line and bool(text) and not text.isspace()
                starts_line = text.endswith(("\n", "\r"))
        except UnicodeDecodeError:
            raise InputError(
                f"{self._target.name} stops being {self._encoding} after line {number}"
            ) from None

    def _scan(self, number: int, row: str) -> tuple[FileOutcome, Task | None] | None:
        """None if the row is valid."""
        field, path = self._field, self._target.path
        try:
            if len(row) >= _LONGEST_ROW - 1:
                raise InputError(f"too large: a row of over {_LONGEST_ROW / 2**20:g} MiB")
            code = field.code_of(row)
            self.has_field = True
            found = examine(code, field.language, path, self._diagnose)
            if not found.problems and not found.skipped:
                return None
            task = Task(path, row, field.language, self._use_schema, field)
            return with_result(self._row(number, row), task.examine(self._diagnose), task), task
        except json.JSONDecodeError as error:
            message = f"the row is not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}"
            at = min(error.pos, len(row.rstrip()))
            found = Repair.unfixed(row, (problem_at(row, at, at, message),))
            return replace(self._row(number, row), repair=found), None
        except (NoSuchField, ValueError) as error:  # a number may be too long for Python
            return self._row(number, row).skip(str(error), EXIT_PROBLEMS), None
        except Exception as error:
            return failed(self._row(number, row), error), None

    def _row(self, number: int, row: str) -> FileOutcome:
        return FileOutcome(self._target, SourceText(row), first_line=number)

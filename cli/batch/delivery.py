"""What `--fix` and `--diff` do with a file's fixes."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spanfill.cli.batch.atomic_write import replace_file
from spanfill.cli.batch.outcome import EXIT_PROBLEMS, Outcome
from spanfill.cli.batch.patch import unified_diff
from spanfill.cli.batch.terminal import Stream, printable
from spanfill.engine.errors import InputError
from spanfill.engine.files.source import UnusableFile, decode_source

_LINE_STYLES = {"---": "bold", "+++": "bold", "@@": "cyan", "-": "red", "+": "green"}


def write_file(outcome: Outcome) -> Outcome:
    return _deliver(outcome, functools.partial(replace_file, outcome.target.real))


def print_text(outcome: Outcome, original: bytes, stream: Stream) -> Outcome:
    """A filter's caller replaces its buffer with what comes out, so the text comes out whatever happened."""
    outcome = _deliver(outcome, lambda _, new: stream.write(new))
    if not outcome.written:
        stream.write(original)
    return outcome


def print_patch(outcome: Outcome, folder: Path, stream: Stream) -> Outcome:
    def show(old: bytes, new: bytes) -> None:
        patch = unified_diff(Path(outcome.target.real).relative_to(folder).as_posix(), old, new)
        stream.write(_for_terminal(patch, stream) if stream.is_terminal else patch)

    return replace(_deliver(outcome, show), written=False)


def _deliver(outcome: Outcome, write: Callable[[bytes, bytes], None]) -> Outcome:
    """`write` gets the file's bytes, old and new, if there is a fix that the file can hold."""
    source, text = outcome.source, outcome.repair.text
    if source is None or outcome.skipped or not outcome.repair.fixes or text == source.text:
        return outcome
    try:
        new = source.encode(text)
        if decode_source(new, outcome.target.path).text != text:
            raise InputError("with the fix, the file would be read in another encoding")
        write(source.encode(source.text), new)
    except InputError as error:
        return outcome.skip(error.cause if isinstance(error, UnusableFile) else str(error), EXIT_PROBLEMS)
    return replace(outcome, written=True)


def _for_terminal(patch: bytes, stream: Stream) -> str:
    rows = []
    for line in patch.decode(errors="backslashreplace").split("\n")[:-1]:
        style = next((style for start, style in _LINE_STYLES.items() if line.startswith(start)), "")
        shown = "\t".join(map(printable, line.removesuffix("\r").split("\t")))
        rows.append((stream.styled(style, shown) if style else shown) + "\n")
    return "".join(rows)

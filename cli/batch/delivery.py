"""What `--fix` and `--diff` do with a file's fixes."""

import dataclasses
from pathlib import Path

from spanfill.cli.batch.atomic_write import replace_file
from spanfill.cli.batch.outcome import EXIT_PROBLEMS, Outcome
from spanfill.cli.batch.patch import unified_diff
from spanfill.cli.batch.terminal import Stream, printable
from spanfill.engine.errors import InputError
from spanfill.engine.files.source import UnusableFile, decode_source

_LINE_STYLES = {"---": "bold", "+++": "bold", "@@": "cyan", "-": "red", "+": "green"}


def write_file(outcome: Outcome) -> Outcome:
    try:
        if change := _change(outcome):
            replace_file(outcome.target.real, *change)
    except InputError as error:
        return _refused(outcome, error)
    return dataclasses.replace(outcome, written=change is not None)


def print_text(outcome: Outcome, original: bytes, stream: Stream) -> Outcome:
    """A filter's caller replaces its buffer with what comes out, so the text comes out whatever happened."""
    try:
        change = _change(outcome)
    except InputError as error:
        change, outcome = None, _refused(outcome, error)
    stream.write(change[1] if change else original)
    return dataclasses.replace(outcome, written=change is not None)


def print_patch(outcome: Outcome, folder: Path, stream: Stream) -> Outcome:
    try:
        change = _change(outcome)
    except InputError as error:
        return _refused(outcome, error)
    if change:
        patch = unified_diff(Path(outcome.target.real).relative_to(folder).as_posix(), *change)
        stream.write(_for_terminal(patch, stream) if stream.is_terminal else patch)
    return outcome


def _change(outcome: Outcome) -> tuple[bytes, bytes] | None:
    """The file's bytes, old and new."""
    source, text = outcome.source, outcome.repair.text
    if source is None or outcome.skipped or not outcome.repair.fixes or text == source.text:
        return None
    new = source.encode(text)
    if decode_source(new, outcome.target.path).text != text:
        raise InputError("with the fix, the file would be read in another encoding")
    return source.encode(source.text), new


def _refused(outcome: Outcome, error: InputError) -> Outcome:
    return outcome.skip(error.cause if isinstance(error, UnusableFile) else str(error), EXIT_PROBLEMS)


def _for_terminal(patch: bytes, stream: Stream) -> str:
    rows = []
    for line in patch.decode(errors="backslashreplace").split("\n")[:-1]:
        style = next((style for start, style in _LINE_STYLES.items() if line.startswith(start)), "")
        shown = "\t".join(map(printable, line.removesuffix("\r").split("\t")))
        rows.append((stream.styled(style, shown) if style else shown) + "\n")
    return "".join(rows)

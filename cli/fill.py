"""`spanfill fill`: fills one hole in a file, or holes given as JSON lines."""

import argparse
import contextlib
import functools
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pydantic
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from spanfill.cli.options import add_model_arguments, settings_from, terminal_progress
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.errors import InputError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import PROJECT_FILES, Settings
from spanfill.engine.files.source import read_source
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import PLAIN_TEXT, language_for_id, language_for_path
from spanfill.engine.syntax.validity import is_checked
from spanfill.engine.text.lines import LINE_BREAK, LineIndex

_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINES_AROUND = 4
_WIDEST_LINE = 200
_INDEX_SECONDS = 30  # after this long, the answer draws on the files read so far, which are the nearest


class _JsonHole(pydantic.BaseModel, strict=True):
    prefix: str
    suffix: str
    language: str
    max_lines: pydantic.PositiveInt | None = None
    path: str | None = pydantic.Field(None, pattern=r"^[^\x00]*$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="the file that has the hole; it is never changed")
    add("--at", type=_position, metavar="LINE:COL", help="where the hole is; both count from 1")
    add("--language", metavar="ID", help="an LSP language id; default: from the file's name")
    add("--jsonl", action="store_true", help="fill the holes on standard input, one JSON object a line")
    add("--workspace", type=Path, metavar="DIR", help="the project to draw on; default: FILE's, or none")
    add_model_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if (workspace := arguments.workspace) and not os.path.isdir(workspace):
        raise InputError(f"--workspace: {workspace} is not a folder")
    if arguments.jsonl and not (arguments.file or arguments.at):
        return _fill_lines(settings_from(arguments, workspace), workspace and workspace.resolve())
    if arguments.file and arguments.at and not arguments.jsonl:
        return _fill_file(arguments)
    raise InputError("give either FILE and --at LINE:COL, or --jsonl")


def _fill_file(arguments: argparse.Namespace) -> int:
    path = arguments.file
    if reason := PrivacyGate([Path.cwd()]).hides(path):
        raise InputError(f"{path} is not read: {reason}")
    settings = settings_from(arguments, path.parent)
    text = read_source(path).text
    line, column = arguments.at
    offset = _offset(text, line, column, path)
    language = arguments.language or (language_for_path(path) or PLAIN_TEXT).id
    _warn_if_unchecked(language)
    prefix, suffix, path = text[:offset], text[offset:], path.resolve()
    with _indexing([arguments.workspace or _project_of(path)], settings) as index:
        index.update(path, lambda: text, language=language_for_id(language))
        index.start()
        completer = _completer(settings)
        index.wait(_INDEX_SECONDS)
        elsewhere = index.elsewhere(path, language_for_id(language))
    hole = Hole(prefix, suffix, language, explicit=True, elsewhere=elsewhere, path=path)
    completion = completer.complete(hole)
    _show(hole, completion, line)
    return 0


def _indexing(roots: list[Path], settings: Settings) -> contextlib.closing[WorkspaceIndex]:
    """`exclude` is cleared because the index reads it itself, relative to each settings file's folder."""
    return contextlib.closing(WorkspaceIndex(roots, replace(settings, exclude=())))


def _project_of(path: Path) -> Path:
    """The folder that an editor would have open: the repository, else the nearest with settings."""
    marked = (
        folder
        for name in (".git", *PROJECT_FILES)
        for folder in path.parents
        if os.path.exists(folder / name)
    )
    return next(marked, path.parent)


def _fill_lines(settings: Settings, workspace: Path | None) -> int:
    with _indexing([workspace] if workspace else [], settings) as index:
        index.start()
        completer = _completer(settings)
        index.wait()  # for all of it, so that the answers are the same on every run
        gate = PrivacyGate([workspace or Path.cwd()])

        def complete(given: _JsonHole) -> Completion:
            path = (workspace or Path.cwd()) / given.path if given.path else None
            if path and (reason := gate.hides(path)):
                raise InputError(f"{given.path} is not read: {reason}")
            _warn_if_unchecked(given.language)
            elsewhere = index.elsewhere(path, language_for_id(given.language))
            hole = Hole(given.prefix, given.suffix, given.language, given.max_lines, explicit=True)
            return completer.complete(replace(hole, elsewhere=elsewhere, path=path))

        _answer_lines(complete)
    return 0


def _answer_lines(complete: Callable[[_JsonHole], Completion]) -> None:
    for line in sys.stdin.buffer:
        if not line.strip():
            continue
        fields: dict[str, Any] = {}
        try:
            fields = _decoded(line)
            done = complete(_validated(fields))
            answer = {"text": done.text, "confidence": round(done.confidence, 4), "show": done.show}
            answer |= {"steps": done.steps, "ms": round(done.ms, 1)}
            answer |= {"start": done.start.text} if done.start else {}
        except InputError as error:
            answer = {"error": str(error)}
        print(json.dumps({"id": fields.get("id"), **answer}), flush=True)


def _completer(settings: Settings) -> Completer:
    with terminal_progress() as progress:
        return Completer(open_denoiser(settings, progress), settings)


def _decoded(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode("utf-8-sig"))
        if isinstance(fields, dict):
            json.dumps(fields.get("id"), allow_nan=False)  # it has to go back out as JSON
            return fields
    except (ValueError, RecursionError) as error:
        raise InputError(f"the line is not JSON: {error}") from None
    raise InputError("the line is not a JSON object")


def _validated(fields: dict[str, Any]) -> _JsonHole:
    try:
        return _JsonHole.model_validate(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        cause = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg']}"
        raise InputError(f"`{first['loc'][0]}` {cause}") from None


@functools.cache  # once for each language
def _warn_if_unchecked(language: str) -> None:
    if not is_checked(language_for_id(language)):
        print(
            f"spanfill: there is no grammar for {language!a}, so its fillings are unchecked", file=sys.stderr
        )


def _position(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9]\d{0,9}):([1-9]\d{0,9})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not LINE:COL, with both counted from 1")
    return int(found[1]), int(found[2])


def _offset(text: str, line: int, column: int, path: Path) -> int:
    lines = LineIndex(text)
    if line > len(lines):
        raise InputError(f"line {line} is past the end of {path}, whose last line is {len(lines)}")
    last = len(lines.line(line - 1)) + 1
    if column > last:
        raise InputError(f"column {column} is past the end of line {line} of {path}, which is column {last}")
    return lines.offset(line - 1, column - 1)


def _show(hole: Hole, completion: Completion, line: int) -> None:
    """Prints the filling among its neighbouring lines, with `^` under it."""
    above = [row[-_WIDEST_LINE:] for row in LINE_BREAK.split(hole.prefix)[-_LINES_AROUND - 1 :]]
    below = [row[:_WIDEST_LINE] for row in LINE_BREAK.split(hole.suffix)[: _LINES_AROUND + 1]]
    parts = ((above, ""), (LINE_BREAK.split(completion.text), "bold green"), (below, ""))
    whole = Text.assemble(*((_printable("\n".join(rows)), style) for rows, style in parts))
    console = Console(soft_wrap=True, highlight=False)
    for number, row in enumerate(whole.split("\n"), line - len(above) + 1):
        span = next((span for span in row.spans if span.style), None)
        console.print(Text.assemble((f"{'>' if span else ' '}{number:4} | ", "dim"), row))
        if span and (marks := "^" * cell_len(row.plain[span.start : span.end].strip())):
            width = cell_len(row.plain[: span.end].rstrip())
            console.print(Text.assemble(("      | ", "dim"), (marks.rjust(width), span.style)))
    print(f"{_verdict(completion)} ({completion.ms:.0f} ms)", file=sys.stderr)


def _printable(text: str) -> str:
    """With no controls or tabs, and with an escape for each character that standard output cannot encode."""
    text, encoding = _UNPRINTABLE.sub("\ufffd", text).replace("\t", "    "), sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _verdict(completion: Completion) -> str:
    if not completion.text:
        return f"Nothing to add: {completion.reason}"
    if completion.show:
        editor = "shows it as you type"
    elif completion.start:
        editor = f"shows only its start, {completion.start.text!r}, until you ask for more"
    else:
        editor = f"shows it only if you ask: {completion.reason}"
    return f"{completion.confidence:.0%} likely to be right. An editor {editor}"

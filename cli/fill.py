"""`spanfill fill`: fills one hole in a file, or holes given as JSON lines."""

import argparse
import contextlib
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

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
_INDEX_SECONDS = 30  # then the answer comes from the nearest files, which are read first; chosen, not fitted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="it is never changed")
    parser.add_argument("--at", type=_position, metavar="LINE:COL", help="the cursor; both count from 1")
    parser.add_argument("--language", metavar="ID", help="an LSP language id; default: from the file's name")
    parser.add_argument("--jsonl", action="store_true", help="answer each hole on standard input")
    parser.add_argument(
        "--workspace", type=Path, metavar="DIR", help="the project that votes; default: FILE's, or none"
    )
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
        known = index.knowledge_for(path, prefix, suffix, language_for_id(language))
    hole = Hole(prefix, suffix, language, explicit=True, **known)
    completion = completer.complete(hole)
    _show(hole, completion, line)
    return 0


def _indexing(roots: list[Path], settings: Settings) -> contextlib.closing[WorkspaceIndex]:
    """The index reads each settings file's `exclude` itself, from that file's own folder."""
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

        def informed(hole: Hole, name: str) -> Hole:
            path = (workspace or Path.cwd()) / name if name else None
            if path and (reason := gate.hides(path)):
                raise InputError(f"{name} is not read: {reason}")
            known = index.knowledge_for(path, hole.prefix, hole.suffix, language_for_id(hole.language))
            return replace(hole, **known)

        _answer_lines(lambda fields: completer.complete(informed(_hole(fields), fields.get("path") or "")))
    return 0


def _answer_lines(complete: Callable[[dict[str, Any]], Completion]) -> None:
    languages: set[str] = set()
    for line in sys.stdin.buffer:
        if not line.strip():
            continue
        fields: dict[str, Any] = {}
        try:
            fields = _decoded(line)
            done = complete(fields)
            if fields["language"] not in languages:
                languages.add(fields["language"])
                _warn_if_unchecked(fields["language"])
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


def _hole(fields: dict[str, Any]) -> Hole:
    for name in ("prefix", "suffix", "language"):
        if not isinstance(fields.get(name), str):
            raise InputError(f"`{name}` " + ("must be a string" if name in fields else "is missing"))
    max_lines, path = fields.get("max_lines"), fields.get("path")
    if path is not None and not (isinstance(path, str) and path.isprintable()):
        raise InputError("`path` must be a string that names a file")
    if max_lines is not None and (type(max_lines) is not int or max_lines < 1):
        raise InputError("`max_lines` must be a whole number, 1 or more")
    return Hole(fields["prefix"], fields["suffix"], fields["language"], max_lines, explicit=True)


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
    """The lines with the suggestion are marked by `>`, and on a terminal the suggestion is coloured."""
    above = [row[-_WIDEST_LINE:] for row in LINE_BREAK.split(hole.prefix)[-_LINES_AROUND - 1 :]]
    below = [row[:_WIDEST_LINE] for row in LINE_BREAK.split(hole.suffix)[: _LINES_AROUND + 1]]
    parts = ((above, ""), (LINE_BREAK.split(completion.text), "bold green"), (below, ""))
    whole = Text.assemble(*((_UNPRINTABLE.sub("\ufffd", "\n".join(rows)), style) for rows, style in parts))
    filled = range(line, line + len(parts[1][0]))
    console = Console(soft_wrap=True, highlight=False)
    for number, row in enumerate(whole.split("\n"), line - len(above) + 1):
        console.print(Text.assemble((f"{'>' if number in filled else ' '}{number:4} | ", "dim"), row))
    verdict = "an editor shows this unasked" if completion.show else f"not shown unasked: {completion.reason}"
    if completion.start:
        verdict = f"unasked, an editor shows its sure start, {completion.start.text!r}"
    figures = f"confidence {completion.confidence:.0%}, {completion.steps} steps, {completion.ms:.0f} ms"
    print(f"{figures}; {verdict}", file=sys.stderr)

"""Reports for programs: JSON, GitHub annotations and SARIF. Each is written as the files come in."""

import json
import os
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol, get_args
from urllib.parse import quote

from spanfill.cli.batch.outcome import EXIT_FAILURE, FileStatus, Finding, Outcome, Tally, findings_of, place
from spanfill.cli.batch.terminal import Stream, printable
from spanfill.cli.batch.text_report import UNSURE
from spanfill.engine.repairs.result import Fix
from spanfill.engine.text.lines import LineIndex

JSON_VERSION = 1
_RULES = {
    "syntax": "The file does not parse.",
    "schema": "The document does not match its schema.",
    "check": "The check command fails.",
}
_LEVELS = ("note", "warning", "error")  # by an outcome's severity


class Report(Protocol):
    def add(self, outcome: Outcome) -> None: ...

    def finish(self, tally: Tally, complete: bool) -> None: ...


class _Document:
    """A JSON document whose one long array is streamed. It is ASCII, so any stream can carry it."""

    def __init__(self, stream: Stream, opening: str) -> None:
        self._stream, self._opening = stream, opening

    def _item(self, item: dict[str, Any]) -> None:
        self._stream.write(f"{self._opening or ','}\n{json.dumps(item)}")
        self._opening = ""

    def _close(self, closing: str) -> None:
        self._stream.write(f"{self._opening}\n{closing}\n")


class JsonReport(_Document):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, f'{{"version": {JSON_VERSION}, "files": [')

    def add(self, outcome: Outcome) -> None:
        lines = LineIndex(outcome.text)
        old = LineIndex(outcome.source.text) if outcome.source and outcome.written else lines
        problems = [
            {
                "code": finding.problem.code,
                "message": finding.problem.message,
                **_json_range(lines, finding.problem.start, finding.problem.stop),
                "fixes": [_json_fix(lines, fix) for fix in finding.fixes],
            }
            for finding in findings_of(outcome)
        ]
        self._item(
            {
                "path": outcome.target.name,
                "status": outcome.status,
                "reason": _reason(outcome) or None,
                "problems": problems,
                "applied": [_json_fix(old, fix) for fix in outcome.applied],
            }
        )

    def finish(self, tally: Tally, complete: bool) -> None:
        counts = {status: tally.files[status] for status in get_args(FileStatus)}
        self._close(f'], "summary": {json.dumps({**counts, "complete": complete})}}}')


class GithubReport:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def add(self, outcome: Outcome) -> None:
        name, lines = outcome.target.name, LineIndex(outcome.text)
        for finding in findings_of(outcome):
            problem = finding.problem
            (line, column), (end_line, end_column) = place(lines, problem.start), place(lines, problem.stop)
            where = {"line": line, "endLine": end_line}
            if line == end_line:  # GitHub takes columns only within a line
                where |= {"col": column, "endColumn": end_column}
            self._annotate("error", problem.code, name, f"{name}:{line}:{column}: {_message(finding)}", where)
        if outcome.skipped:
            level = ("notice", "warning", "error")[outcome.severity]
            self._annotate(level, outcome.status, name, f"{name}: {outcome.skipped}", {})

    def finish(self, tally: Tally, complete: bool) -> None:
        pass

    def _annotate(self, level: str, kind: str, name: str, message: str, where: dict[str, int]) -> None:
        properties = {"title": f"spanfill ({kind})", "file": name, **where}
        listed = ",".join(
            f"{key}={_github_text(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in properties.items()
        )
        self._stream.write(f"::{level} {listed}::{_github_text(message)}\n")


class SarifReport(_Document):
    def __init__(self, stream: Stream) -> None:
        rules = [{"id": code, "shortDescription": {"text": text}} for code, text in _RULES.items()]
        tool = json.dumps({"driver": {"name": "spanfill", "version": version("spanfill"), "rules": rules}})
        super().__init__(
            stream,
            '{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", '
            f'"runs": [{{"tool": {tool}, "columnKind": "unicodeCodePoints", "results": [',
        )
        self._notifications: list[dict[str, Any]] = []

    def add(self, outcome: Outcome) -> None:
        name, lines = outcome.target.name, LineIndex(outcome.text)
        artifact = {"uri": Path(name).as_uri() if os.path.isabs(name) else quote(os.fsencode(name))}
        for finding in findings_of(outcome):
            region = _sarif_region(lines, finding.problem.start, finding.problem.stop)
            self._item(
                {
                    "ruleId": finding.problem.code,
                    "level": "error",
                    "message": _sarif_text(_message(finding)),
                    "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
                    "fixes": list(_sarif_fixes(artifact, lines, finding.fixes)),
                }
            )
        if reason := _reason(outcome):
            self._notifications.append(
                {
                    "level": _LEVELS[outcome.severity],
                    "message": _sarif_text(f"{outcome.status}: {reason}"),
                    "locations": [{"physicalLocation": {"artifactLocation": artifact}}],
                }
            )

    def finish(self, tally: Tally, complete: bool) -> None:
        invocation = {
            "executionSuccessful": complete and tally.exit_code != EXIT_FAILURE,
            "toolExecutionNotifications": self._notifications,
        }
        self._close(f'], "invocations": [{json.dumps(invocation)}]}}]}}')


MACHINE_REPORTS: dict[str, Callable[[Stream], Report]] = {
    "json": JsonReport,
    "github": GithubReport,
    "sarif": SarifReport,
}


def _reason(outcome: Outcome) -> str:
    return UNSURE if outcome.status == "unsure" else outcome.skipped


def _message(finding: Finding) -> str:
    fixes = [f"{'fix' if fix.safe else 'unsafe fix'}: {fix.title}" for fix in finding.fixes]
    return "; ".join([finding.problem.message, *fixes])


def _json_range(lines: LineIndex, start: int, stop: int) -> dict[str, Any]:
    (line, column), (end_line, end_column) = place(lines, start), place(lines, stop)
    return {"start": {"line": line, "column": column}, "end": {"line": end_line, "column": end_column}}


def _json_fix(lines: LineIndex, fix: Fix) -> dict[str, Any]:
    edits = [{**_json_range(lines, edit.start, edit.stop), "text": edit.text} for edit in fix.edits]
    return {"title": fix.title, "safe": fix.safe, "confidence": round(fix.confidence, 3), "edits": edits}


def _github_text(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _sarif_text(text: str) -> dict[str, str]:
    """In a SARIF message, `[text](target)` is a link and `{0}` a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": printable(text).translate(str.maketrans(escapes))}


def _sarif_region(lines: LineIndex, start: int, stop: int) -> dict[str, int]:
    names = ("startLine", "startColumn", "endLine", "endColumn")
    return dict(zip(names, (*place(lines, start), *place(lines, stop)), strict=True))


def _sarif_fixes(artifact: dict[str, str], lines: LineIndex, fixes: list[Fix]) -> Iterator[dict[str, Any]]:
    """A result's fixes are alternatives in SARIF, and ours are parts of one repair, so they become one."""
    if not fixes:
        return
    replacements = [
        {"deletedRegion": _sarif_region(lines, edit.start, edit.stop), "insertedContent": {"text": edit.text}}
        for fix in fixes
        for edit in fix.edits
    ]
    yield {
        "description": _sarif_text("; ".join(fix.title for fix in fixes)),
        "artifactChanges": [{"artifactLocation": artifact, "replacements": replacements}],
        "properties": {"safe": all(fix.safe for fix in fixes)},
    }

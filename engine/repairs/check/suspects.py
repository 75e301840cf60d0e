"""Ranks files and lines by what the failing command printed."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.repairs.check.source import Scope, Source
from spanfill.engine.text.edits import Edit

_MAX_FILES, _MAX_ROWS, _SUMMARY_LENGTH = 30, 1000, 1000  # chosen, not fitted, like the weights below
_LOCATION = re.compile(r"""([^\s"'(),:]+\.\w+)(?:", line |:|\(| line |: line )(\d+)""")
_DOES_NOT_COMPILE = re.compile(r"\d\)?: (?:fatal )?error\b|\berror(?:\[E| TS)\d|SyntaxError|\.go:\d+:\d+: ")
_WORD = re.compile(r"[^\W\d]\w*")
_FAILURES = re.compile(
    r"(\d+) (?:failed|failing|errors?)\b|(?:failures|errors)[=:] ?(\d+)|# fail (\d+)", re.I
)


@dataclass(frozen=True)
class Suspect:
    source: Source
    scope: Scope
    weights: Mapping[int, float]  # by row

    def weight_at(self, offset: int) -> float:
        return self.weights.get(self.source.lines.row(offset)) or min(self.weights.values())


def rows_named(output: str, path: Path) -> list[int]:
    """In the order printed. A tool may print a path from any folder, so only the ends are compared."""
    rows = []
    for name, number in _LOCATION.findall(output):
        parts = [part for part in re.split(r"[\\/]", name) if part not in ("", ".", "..")]
        shared = min(len(parts), len(path.parts))
        if tuple(parts[-shared:]) == path.parts[-shared:]:
            rows.append(int(number) - 1)
    return rows


def suspects(texts: Mapping[Path, str], output: str, read: Set[Path]) -> list[Suspect]:
    """The likeliest first."""
    words = set(_WORD.findall(output))
    words |= {re.sub(r"(?i)^test_?|_?tests?$", "", word) for word in words}

    def file_weight(path: Path) -> float:
        named = 4 if path.name in output and rows_named(output, path) else 2 if path.stem in words else 1
        return named * (1 if path in read or not read else 0.05)

    def defines_a_word(path: Path) -> bool:
        return not words.isdisjoint(re.findall(r"\b(?:def|fn|func|function|class) +(\w+)", texts[path]))

    ranked = sorted(texts, key=lambda path: -file_weight(path) * (1 + defines_a_word(path)))
    sources = [source for path in ranked[:_MAX_FILES] if (source := Source.of(path, texts[path]))]
    rows = {source.path: set(rows_named(output, source.path)) for source in sources}
    scopes = [(source, scope) for source in sources for scope in source.scopes if scope.nodes]

    def is_named(source: Source, scope: Scope) -> bool:
        return bool(scope.name) and (scope.name in words or not rows[source.path].isdisjoint(scope.rows))

    # A wrong value is often made by a function that has returned by the time anything fails.
    called = {
        source.text_of(node)
        for source, scope in scopes
        if is_named(source, scope)
        for node in scope.nodes
        if node.type.endswith("identifier")
    }
    found = []
    for source, scope in scopes:
        weight = 8 if is_named(source, scope) else 4 if scope.name in called else 1
        weight_of_scope = weight * file_weight(source.path)
        own_rows = sorted({source.lines.row(source.span(node)[0]) for node in scope.nodes})
        weights = {row: weight_of_scope * (3 if row in rows[source.path] else 1) for row in own_rows}
        found.append(Suspect(source, scope, weights))
    found.sort(key=lambda suspect: -max(suspect.weights.values()))
    kept: list[Suspect] = []
    for suspect in found:
        if sum(len(other.weights) for other in kept) < _MAX_ROWS:
            kept.append(suspect)
    return kept


def only_silences(source: Source, edit: Edit, output: str) -> bool:
    """Deleting the code that a tool complains of ends the complaint, and repairs nothing."""
    if edit.text.strip() or not source.text[edit.start : edit.stop].strip():
        return False
    first, last = source.lines.row(edit.start), source.lines.row(edit.stop)
    takes_named_line = first < last and any(first <= row <= last for row in rows_named(output, source.path))
    return takes_named_line or _DOES_NOT_COMPILE.search(output) is not None


def failure_count(output: str) -> int | None:
    """How many tests failed, if the output says."""
    counts = [int("".join(groups)) for groups in _FAILURES.findall(output[-_SUMMARY_LENGTH:])]
    return sum(counts) if counts else None

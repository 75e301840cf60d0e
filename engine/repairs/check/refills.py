"""The model's part: which code surprises it once masked, and what it would write there instead."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.check.source import Change, Source
from spanfill.engine.repairs.check.suspects import Suspect
from spanfill.engine.text.edits import narrowed
from spanfill.engine.text.lines import line_ending
from spanfill.engine.text.whitespace import to_canvas_whitespace

_MAX_LINES = 40
_LINES_A_HOLE = 5  # each hole costs a context pass, so lines are masked a few at a time
_MAX_LINE_LENGTH = 200
_MAX_PARTS = 12
_MASKS_A_BATCH = 3
_CANDIDATES = 4
_MAX_SURPRISE = 12.0  # nats
_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|^]+|\S")
# A refill has to repair the code, and not escape from the command.
_ESCAPES = re.compile(
    r"\b(?:_?exit|quit|abort|skip|xfail|system|popen|subprocess|rmtree|unlink|rmdir|kill|rm)\b"
)


@dataclass
class _SuspectLine:
    source: Source
    row: int
    weight: float
    parts: list[tuple[int, int]]  # the expressions in it
    surprises: list[tuple[float, int]] = field(default_factory=list)  # (nats, offset in the file)

    @property
    def surprise(self) -> float:
        return max((nats for nats, _ in self.surprises), default=0.0)


class Refills:
    def __init__(self, suspects: list[Suspect], infiller: Infiller, cancelled: IsCancelled) -> None:
        self._infiller, self._cancelled = infiller, cancelled
        lines = [
            _SuspectLine(suspect.source, row, weight, [])
            for suspect in suspects
            for row, weight in suspect.weights.items()
            if _is_maskable(suspect, row)
        ]
        kept = sorted(lines, key=lambda line: -line.weight)[:_MAX_LINES]
        self._lines: dict[tuple[Path, int], _SuspectLine] = {
            (line.source.path, line.row): line for line in kept
        }
        for suspect in suspects:
            for start, stop in map(suspect.source.span, suspect.scope.nodes):
                line = self._lines.get((suspect.source.path, suspect.source.row(start)))
                if line and suspect.source.row(stop) == line.row and suspect.source.may_change(start, stop):
                    line.parts.append((start, stop))
        self._measure_surprise()

    def factor(self, source: Source, change: Change) -> float:
        """How much likelier the model's surprise makes a change at that place."""
        line = self._lines.get((source.path, source.row(change.edit.start)))
        if line is None or not line.surprises:
            return 1.0
        near = [nats for nats, at in line.surprises if change.edit.start - 3 <= at <= change.edit.stop + 1]
        return 0.3 + max(near, default=0.0) / 2 + line.surprise / 10

    def batches(self) -> Iterator[list[Change]]:
        """Line by line: other versions of each, then lines that may be missing, then each expression."""
        lines = sorted(self._lines.values(), key=lambda line: -line.weight * (1 + line.surprise))
        for line in lines:
            yield self._refilled(line.source, _masks(line))
        for line in lines:
            start, stop = line.source.code_span(line.row)
            indent = line.source.text[line.source.line_starts[line.row] : start]
            yield self._refilled(line.source, [(start, start)], after=line_ending(line.source.text) + indent)
            yield self._refilled(line.source, [(start, stop)], max_lines=3)
        for line in lines:
            parts = [part for part in dict.fromkeys(line.parts) if part not in _masks(line)]
            parts.sort(
                key=lambda part: -max((n for n, at in line.surprises if part[0] <= at < part[1]), default=0)
            )
            for first in range(0, min(len(parts), _MAX_PARTS), _MASKS_A_BATCH):
                yield self._refilled(line.source, parts[first : first + _MASKS_A_BATCH])

    def _measure_surprise(self) -> None:
        holes: list[list[_SuspectLine]] = []
        for _, line in sorted(self._lines.items()):
            first = holes[-1][0] if holes else None
            if first and first.source is line.source and line.row < first.row + _LINES_A_HOLE:
                holes[-1].append(line)
            else:
                holes.append([line])
        for hole in holes:
            source = hole[0].source
            start, stop = source.code_span(hole[0].row)[0], source.code_span(hole[-1].row)[1]
            mask = Mask.over(source.text, start, stop, source.language)
            text = to_canvas_whitespace(mask.old)
            (score,) = self._infiller.score(mask, [text], self._cancelled)
            for low, high, log_probability in score.tokens:
                low = high - len(text[low:high].lstrip())
                owner = self._lines.get((source.path, hole[0].row + text.count("\n", 0, low)))
                if owner and low < high:
                    column = len(text[text.rfind("\n", 0, low) + 1 : low].lstrip())
                    # Which statement comes next is a surprise in any code.
                    nats = min(-log_probability, _MAX_SURPRISE) * (1.0 if column else 0.5)
                    owner.surprises.append((nats, source.code_span(owner.row)[0] + column))

    def _refilled(
        self, source: Source, masks: list[tuple[int, int]], after: str = "", max_lines: int = 1
    ) -> list[Change]:
        text, changes = source.text, []
        holes = [
            Mask(text[:start], text[start:stop], after + text[stop:], source.language)
            for start, stop in masks
        ]
        found = self._infiller.fill(
            holes,
            self._cancelled,
            max_lines=max_lines,
            max_tokens=32 * max_lines,
            candidates=_CANDIDATES,
            rejected=tuple(mask.old for mask in holes),
        )
        for (start, stop), mask, candidates in zip(masks, holes, found, strict=True):
            for candidate in candidates:
                new = mask.in_file(candidate.text) + after
                escapes = set(_ESCAPES.findall(new)) - set(_ESCAPES.findall(mask.old))
                if candidate.text.strip() and not escapes:
                    chance = math.exp(candidate.log_probability)
                    changes.append(Change(source.path, narrowed(text, start, stop, new), chance, "the model"))
        return sorted(changes, key=lambda change: -change.likelihood)


def _is_maskable(suspect: Suspect, row: int) -> bool:
    start, stop = suspect.source.code_span(row)
    is_signature = bool(suspect.scope.name) and row == suspect.scope.rows[0] and len(suspect.scope.rows) > 1
    stop_of_code = min((low for low, high in suspect.source.protected if start < low < stop), default=stop)
    return (
        1 < stop - start < _MAX_LINE_LENGTH
        and not is_signature
        and suspect.source.may_change(start, stop_of_code)
    )


def _masks(line: _SuspectLine) -> list[tuple[int, int]]:
    """The whole line, its most surprising token, and the rest of it from that token."""
    source = line.source
    start, stop = source.code_span(line.row)
    stop = min((low for low, _ in source.protected if start < low < stop), default=stop)  # a comment stays
    stop = start + len(source.text[start:stop].rstrip())
    masks = [(start, stop)]
    if line.surprises:
        at = max(line.surprises)[1]
        for token in _TOKEN.finditer(source.text, start, stop):
            if token.start() <= at < token.end():
                masks += [token.span(), (token.start(), stop)]
    return list(dict.fromkeys(masks))

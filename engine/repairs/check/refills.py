"""The model's part: which code surprises it once masked, and what it would write there instead."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import FillRequest, IsCancelled
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.check.suspects import Suspect
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.text.lines import LineIndex, line_ending
from spanfill.engine.text.whitespace import indent_of, to_canvas_whitespace

# Limits and weights are chosen, not fitted.
_MAX_LINES, _MAX_LINE_LENGTH, _MAX_PARTS = 40, 200, 12
_LINES_A_HOLE = 5  # each hole costs a context pass, so lines are masked a few at a time
_MASKS_A_BATCH, _CANDIDATES, _TOKENS_A_LINE = 3, 4, 32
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
    parts: list[tuple[int, int]] = field(default_factory=list)  # the expressions in it
    surprises: list[tuple[float, int]] = field(default_factory=list)  # (nats, offset in the file)

    @property
    def surprise(self) -> float:
        return max((nats for nats, _ in self.surprises), default=0.0)

    def surprise_in(self, span: tuple[int, int]) -> float:
        return max((nats for nats, at in self.surprises if span[0] <= at < span[1]), default=0.0)


class _OtherFillings(Infiller):
    def request(self, mask: Mask, **limits: Any) -> FillRequest:
        """Each mask of a batch steers round its own text alone, which may be just what another needs."""
        return super().request(mask, rejected=(to_canvas_whitespace(mask.old),), **limits)


class Refills:
    def __init__(self, suspects: list[Suspect], infiller: Infiller, cancelled: IsCancelled) -> None:
        self._infiller, self._cancelled = _OtherFillings(infiller.get_denoiser, infiller.settings), cancelled
        lines = [
            _SuspectLine(suspect.source, row, weight)
            for suspect in suspects
            for row, weight in suspect.weights.items()
            if _is_maskable(suspect, row)
        ]
        kept = sorted(lines, key=lambda line: -line.weight)[:_MAX_LINES]
        self._lines = {(line.source.path, line.row): line for line in kept}
        for suspect in suspects:
            for start, stop in map(suspect.source.span, suspect.scope.nodes):
                line = self._lines.get((suspect.source.path, suspect.source.lines.row(start)))
                if (
                    line
                    and suspect.source.lines.row(stop) == line.row
                    and suspect.source.may_change(start, stop)
                ):
                    line.parts.append((start, stop))
        self._measure_surprise()

    def factor(self, source: Source, change: Proposal) -> float:
        """How much likelier the model's surprise makes a change at that place."""
        (edit,) = change.edits
        line = self._lines.get((source.path, source.lines.row(edit.start)))
        if line is None or not line.surprises:
            return 1.0
        return 0.3 + line.surprise_in((edit.start - 3, edit.stop + 2)) / 2 + line.surprise / 10

    def batches(self) -> Iterator[tuple[Source, list[Proposal]]]:
        """Line by line: other versions of each, then lines that may be missing, then each expression."""
        lines = sorted(self._lines.values(), key=lambda line: -line.weight * (1 + line.surprise))
        for line in lines:
            yield self._refilled(line.source, _masks(line))
        for line in lines:
            start, stop = line.source.code_span(line.row)
            indent = indent_of(line.source.lines.line(line.row))
            yield self._refilled(line.source, [(start, start)], after=line_ending(line.source.text) + indent)
            yield self._refilled(line.source, [(start, stop)], max_lines=3)
        for line in lines:
            parts = [part for part in dict.fromkeys(line.parts) if part not in _masks(line)]
            parts.sort(key=line.surprise_in, reverse=True)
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
            shown = LineIndex(text)
            (score,) = self._infiller.score(mask, [text], self._cancelled)
            for low, high, log_probability in score.tokens:
                low = high - len(text[low:high].lstrip())
                row, column = shown.position(low)
                owner = self._lines.get((source.path, hole[0].row + row))
                if owner and low < high:
                    column = len(text[low - column : low].lstrip())
                    # Which statement comes next is a surprise in any code.
                    nats = min(-log_probability, _MAX_SURPRISE) * (1.0 if column else 0.5)
                    owner.surprises.append((nats, source.code_span(owner.row)[0] + column))

    def _refilled(
        self, source: Source, masks: list[tuple[int, int]], after: str = "", max_lines: int = 1
    ) -> tuple[Source, list[Proposal]]:
        text, changes = source.text, []
        holes = [Mask(text[:a], text[a:b], after + text[b:], source.language) for a, b in masks]
        limits = {"max_lines": max_lines, "max_tokens": _TOKENS_A_LINE * max_lines, "candidates": _CANDIDATES}
        found = self._infiller.fill(holes, self._cancelled, **limits)
        for (start, stop), mask, candidates in zip(masks, holes, found, strict=True):
            for candidate in candidates:
                new = mask.in_file(candidate.text) + after
                escapes = set(_ESCAPES.findall(new)) - set(_ESCAPES.findall(mask.old))
                if candidate.text.strip() and not escapes:
                    chance = math.exp(candidate.log_probability)
                    changes.append(source.proposal(start, stop, new, chance, "the model"))
        return source, sorted(changes, key=lambda change: change.cost)


def _is_maskable(suspect: Suspect, row: int) -> bool:
    start, stop = suspect.source.code_span(row)
    is_signature = bool(suspect.scope.name) and row == suspect.scope.rows[0] and len(suspect.scope.rows) > 1
    may_change = suspect.source.may_change(*_without_comment(suspect.source, row))
    return 1 < stop - start < _MAX_LINE_LENGTH and not is_signature and may_change


def _without_comment(source: Source, row: int) -> tuple[int, int]:
    start, stop = source.code_span(row)
    stop = min((low for low, _ in source.protected if start < low < stop), default=stop)
    return start, start + len(source.text[start:stop].rstrip())


def _masks(line: _SuspectLine) -> list[tuple[int, int]]:
    """The whole line, its most surprising token, and the rest of it from that token."""
    start, stop = _without_comment(line.source, line.row)
    masks = [(start, stop)]
    if line.surprises:
        at = max(line.surprises)[1]
        for token in _TOKEN.finditer(line.source.text, start, stop):
            if token.start() <= at < token.end():
                masks += [token.span(), (token.start(), stop)]
    return list(dict.fromkeys(masks))

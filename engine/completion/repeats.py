"""Finds the line of the file that the cursor's line is likeliest to repeat, with the chance that it does.

The model reads a few dozen lines, and this reads hundreds. Each line that goes on from what is typed
competes with the others, and with no repeat at all, in a softmax over the evidence below.
"""

import functools
import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from spanfill.engine.completion.gate import SHOW_FROM, candidate_with, confidence_of
from spanfill.engine.models.interface import Candidate, FillRequest
from spanfill.engine.text.lines import LINE_BREAK, line_end, line_start, lines_after, lines_before
from spanfill.engine.text.whitespace import indent_of, to_canvas_whitespace

# These five are chosen, not fitted.
_ABOVE, _BELOW = 20_000, 6_000  # characters
_LONGEST_LINE = 200
_ANCHOR = 6  # characters that must match, for a line that starts differently
_RECENT_LINES = 12
_TOKENS_PER_LINE = 38  # of the context's budget: the model copies well only from the nearest lines
# What a repeat's chance is worth when the model wrote something else. Fitted on held-out packages.
_PASSED_OVER = {"slope": 0.75, "intercept": -2.3}
_FAR_OFF = {"slope": 0.75, "intercept": -0.1}
_TOKEN = re.compile(r"\w+|[^\w\s]")
_NAME = re.compile(r"\b[^\W\d]\w*")


class Evidence(NamedTuple):
    """For one line as the source. Sizes and counts are logarithms, and a likeness is from 0 to 1."""

    constant: float
    like_previous: float  # the line above it, against the line above the cursor
    like_second: float
    like_next: float
    same_previous: float  # that line's size, if the two are equal
    same_indent: float
    distance: float
    closeness: float
    typed: float
    nothing_typed: float
    starts_differently: float
    rest: float
    foreign_names: float  # in the rest, and not in the last few lines
    previous_alone: float  # `like_previous` again, where nothing is typed
    rest_by_typed: float
    rest_of_other: float  # `rest` again, where the line starts differently


# From `python -m benchmarks.repeats`, which fits them on the training packages.
WEIGHTS = Evidence(
    -0.15, 0.65, 1.46, 1.4, 0.5, 0.86, -0.37, -2.01, 1.18, -3.48, -2.64, -1.02, -0.54, 3.69, -0.26, 0.39
)


class Repeat(NamedTuple):
    text: str = ""  # to insert at the cursor
    chance: float = 0.0  # that the author wrote exactly this
    distance: int = 0  # in lines that are not blank, to the nearest that has it


class _Lines(NamedTuple):
    """The lines that are not blank, with two empty ones at either end. The cursor's is empty too."""

    code: list[str]
    indents: list[str]
    cursor: int
    recent_names: frozenset[str]


def likeliest_repeat(prefix: str, suffix: str) -> Repeat:
    found = list(sources(prefix, suffix))
    odds: dict[str, float] = defaultdict(float)
    for text, evidence in found:
        odds[text] += math.exp(sum(map(operator.mul, WEIGHTS, evidence)))
    if not (best := max(odds, key=odds.__getitem__, default="")):
        return Repeat()
    closeness = max(evidence.closeness for text, evidence in found if text == best)
    return Repeat(to_canvas_whitespace(best), odds[best] / (1 + sum(odds.values())), round(1 / closeness))


def repeat_candidates(
    repeat: Repeat, request: FillRequest, from_model: Sequence[Candidate], calibration: Mapping[str, float]
) -> list[Candidate]:
    """The repeat, if it is likely enough to be shown in spite of what the model wrote."""
    if any(best.text.startswith(f"{repeat.text}\n") for best in from_model[:1]):
        return []  # the model agrees, and has more to say
    is_near = repeat.distance * _TOKENS_PER_LINE <= request.context_tokens
    confidence = confidence_of(math.log(repeat.chance or 1e-9), _PASSED_OVER if is_near else _FAR_OFF)
    if confidence < SHOW_FROM or len(repeat.text.encode()) > request.max_tokens:
        return []
    return [candidate_with(confidence, repeat.text, calibration)]


def sources(prefix: str, suffix: str) -> Iterator[tuple[str, Evidence]]:
    """What each line that matches would insert. That is nothing, if it ends where the typed text does."""
    start, end = line_start(prefix), line_end(suffix)
    if len(prefix) - start + end > _LONGEST_LINE:
        return
    indent, tail = indent_of(prefix[start:]), suffix[:end].rstrip()
    typed = prefix[start + len(indent) :]
    lines = _lines_around(lines_before(prefix, start, _ABOVE), lines_after(suffix, end, _BELOW))
    code, cursor = lines.code, lines.cursor
    known = lines.recent_names.union(_NAME.findall(typed))
    for row, line in enumerate(code):
        if line.startswith(typed):
            at = len(typed)
        elif len(typed) <= _ANCHOR or (at := line.find(typed[-_ANCHOR:]) + _ANCHOR) < _ANCHOR:
            continue
        stop = line.rfind(tail, at)  # an editor may have closed the brackets
        if stop < at or not line:
            continue
        distance, like_previous = abs(row - cursor), _likeness(code[row - 1], code[cursor - 1])
        rest, differs = math.log1p(stop - at), not line.startswith(typed)
        # At column 0 the indentation is still to be written.
        text = line[at:stop] if indent or typed else lines.indents[row] + line[at:stop]
        evidence = Evidence(
            constant=1,
            like_previous=like_previous,
            like_second=_likeness(code[row - 2], code[cursor - 2]),
            like_next=_likeness(code[row + 1], code[cursor + 1]),
            same_previous=math.log1p(len(code[row - 1])) * (code[row - 1] == code[cursor - 1]),
            same_indent=lines.indents[row] == indent,
            distance=math.log(distance),
            closeness=1 / distance,
            typed=math.log1p(len(typed)),
            nothing_typed=not typed,
            starts_differently=differs,
            rest=rest,
            foreign_names=math.log1p(len(set(_NAME.findall(line, at, stop)) - known)),
            previous_alone=like_previous * (not typed),
            rest_by_typed=rest * math.log1p(len(typed)),
            rest_of_other=rest * differs,
        )
        yield text, evidence


@functools.lru_cache(maxsize=4)
def _lines_around(above: str, below: str) -> _Lines:
    def usable(text: str) -> list[str]:
        short = (line for line in LINE_BREAK.split(text) if 0 < len(line.strip()) <= _LONGEST_LINE)
        return [line for line in short if line.expandtabs().isprintable()]  # never copy a BOM or a bad byte

    before = ["", "", *usable(above)]
    lines = [*before, "", *usable(below), "", ""]
    names = frozenset(_NAME.findall("\n".join(before[-_RECENT_LINES:])))
    return _Lines([line.strip() for line in lines], list(map(indent_of, lines)), len(before), names)


def _likeness(one: str, other: str) -> float:
    first, second = _tokens(one), _tokens(other)
    shared = len(first & second)
    return shared and shared / (len(first) + len(second) - shared)


@functools.lru_cache(maxsize=4096)
def _tokens(line: str) -> frozenset[str]:
    return frozenset(_TOKEN.findall(line))

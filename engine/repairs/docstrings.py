"""Finds a Python docstring that was never closed.

It runs on to the next one's start, and turns all the rest inside out. So the tokens say nothing here.
"""

import itertools
import re

from spanfill.engine.text.edits import Edit, insertion
from spanfill.engine.text.lines import line_bounds
from spanfill.engine.text.whitespace import indent_of

_LINE = re.compile(r"\n([ \t]*)(\S.*)")
_CODE = re.compile(
    r"(?:def|class|return|import|raise|assert|yield|await|async|#) \S|@\w|(?:pass|try:|\.\.\.)$"
    r"|from [\w.]+ import |(?:if|for|while|with) .*[:(]$|[\w.]+\(|[\w.\[\]\"]+(?:, \w+)*(?:: [^=]+)? [-+|]?= "
    r"|[a-z_]\w*: [\w.]+(?:\[.*\])?(?: \| \S+)*$"
)
_HEADER_REACH = 200  # characters
_MOST_PAIRS = 8


def lost_triple_quotes(text: str) -> list[Edit]:
    """Where two quotes lack their third; and the closing ones, above the first line that reads as code."""
    edits: list[Edit] = []
    for quote in "\"'":
        starts = [found.start() for found in re.finditer(quote * 3, text)]
        if len(starts) % 2:
            pair = rf"(?:^[ \t]*|= )[rf]?{quote * 2}(?=\w|$)|[^\s(=,{quote}]{quote * 2}$"
            pairs = itertools.islice(re.finditer(pair, text, re.MULTILINE), _MOST_PAIRS)
            edits += (insertion(found.end(), quote) for found in pairs)
            strings = zip(starts[::2], [*starts[1::2], len(text)], strict=True)
            start, stop = next(span for span in strings if span[1] == len(text) or _is_opener(text, span[1]))
            edits += filter(None, [_end_above_code(text, start, stop, quote * 3)])
    return edits


def _is_opener(text: str, offset: int) -> bool:
    start = line_bounds(text, offset)[0]
    is_below_header = text[max(0, start - _HEADER_REACH) : start].rstrip().endswith(":")
    return text[offset + 3 : offset + 4].isalpha() or (is_below_header and not text[start:offset].strip())


def _end_above_code(text: str, start: int, stop: int, quotes: str) -> Edit | None:
    line_start, first = line_bounds(text, start)
    indent, last = indent_of(text[line_start:first]), first
    for line in _LINE.finditer(text, first, stop):
        if len(line[1]) < len(indent) or (line[1] == indent and _CODE.match(line[2])):
            return insertion(last, quotes if last == first else f"\n{indent}{quotes}")
        last = line.end()
    return None

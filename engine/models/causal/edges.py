"""Where a partner's text goes on from, and where it ends. A server's too, so this imports no torch."""

import math
from dataclasses import replace

from spanfill.engine.models.interface import Canvas
from spanfill.engine.text.whitespace import indent_of

_COMPARED, _LONGEST_CONTINUATION = 1_000, 1_500  # characters. Chosen, not fitted


def continued(earlier: Canvas | None, canvas: Canvas) -> Canvas | None:
    """The earlier canvas with the lines since then as typed text, so that its prompt is still cached.

    None if the cursor has not simply moved down from there.
    """
    if earlier is None or (earlier.passages, earlier.path) != (canvas.passages, canvas.path):
        return None
    _, found, between = canvas.prefix.rpartition(earlier.prefix[-_COMPARED:] or "\0")
    if not found or len(between) > _LONGEST_CONTINUATION or earlier.suffix != canvas.suffix:
        return None
    return replace(earlier, typed=between + canvas.typed, tail=canvas.tail)


def end_of_block(canvas: Canvas, text: str, max_lines: int | None) -> int | None:
    """Where the text runs into the code below, leaves the cursor's scope, or passes the line limit."""
    *lines, last = (canvas.typed + text).split("\n")
    if not lines:
        return None
    if len(lines) >= (max_lines or math.inf):
        return len("\n".join(lines[:max_lines])) - len(canvas.typed)
    below = next((line.rstrip() for line in canvas.suffix.split("\n") if line.strip()), "")
    depth, depth_below = len(indent_of(lines[0])), len(indent_of(below))
    is_own_closer = below.lstrip()[:1] in ")]}" and depth_below >= depth
    if below and not is_own_closer and below in (later := [line.rstrip() for line in lines[1:]]):
        return len("\n".join(lines[: 1 + later.index(below)])) - len(canvas.typed)
    if last.strip() and last.lstrip()[0] not in ")]}":
        indent = len(indent_of(last))
        has_left = indent < depth and indent <= depth_below and not (indent == depth_below > 0)
        has_returned = indent == depth == 0 and len(lines) > 2 and not lines[-1].strip()
        if has_left or has_returned:
            return len(text) - len(last)
    return None


def before_tail(line: str, tail: str) -> str | None:
    """The part of a line, written without sight of the tail, that belongs before it."""
    wanted = tail.rstrip()
    if not wanted:
        return line.rstrip()
    if wanted in line:
        return line[: line.rindex(wanted)]
    starts = (wanted[:size] for size in range(len(wanted) - 1, 0, -1))
    return next((line[: line.index(start)] for start in starts if start.strip() and start in line), None)

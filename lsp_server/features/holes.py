"""Cuts the bounded window that the engine is given out of a document of any size."""

import re
from collections.abc import Sequence

from spanfill.engine.completion.hole import Hole
from spanfill.engine.text.lines import line_end
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.text import Text

_BEFORE = 40_000
_AFTER = 26_000  # characters: enough for the largest `context_tokens`
_HEAD = 3_000
_STRIDE = 4_096  # the window starts on a multiple, so the model's context outlasts a key in a very long line
_MAGIC = re.compile(r"^[ \t]*[%!].*\n?", re.MULTILINE)


def hole_at(document: Document, start: int, stop: int, cells_above: Sequence[Document] = ()) -> Hole:
    """The hole that replaces `start` to `stop`."""
    first, prefix = window_before(document.text, start)
    head = document.text.between(0, _HEAD) if first else ""
    for cell in reversed(cells_above):
        if first or len(prefix) - start > _BEFORE:
            head = cells_above[0].text.between(0, _HEAD)
            break
        first, source = window_before(cell.text, len(cell.text))
        if source := _MAGIC.sub("", source).rstrip():
            prefix = f"{source}\n\n{prefix}"
    return Hole(prefix, window_after(document.text, stop), document.language.id, head=head)


def window_before(text: Text, offset: int) -> tuple[int, str]:
    """Where the window starts, at the start of a line if one is near, and its text."""
    first = max(offset - _BEFORE, 0) // _STRIDE * _STRIDE
    window = text.between(first, offset)
    if first and (end := line_end(window)) < _STRIDE:
        skipped = end + (2 if window.startswith("\r\n", end) else 1)
        return first + skipped, window[skipped:]
    return first, window


def window_after(text: Text, offset: int) -> str:
    return text.between(offset, offset + _AFTER)

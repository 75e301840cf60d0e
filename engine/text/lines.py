"""Cuts bounded windows out of texts of any size. Only LF, CRLF and CR end a line."""

import re

_LINE_BREAK = re.compile(r"\r\n?|\n")


def line_start(text: str, offset: int | None = None) -> int:
    offset = len(text) if offset is None else offset
    after_feed = text.rfind("\n", 0, offset) + 1
    return max(after_feed, text.rfind("\r", after_feed, offset) + 1)


def line_end(text: str, offset: int = 0) -> int:
    found = _LINE_BREAK.search(text, offset)
    return found.start() if found else len(text)


def lines_before(text: str, offset: int, reach: int) -> str:
    """Up to `reach` characters that end at `offset`, from the start of a line where one is in reach."""
    if offset <= reach:
        return text[:offset]
    found = _LINE_BREAK.search(text, offset - reach, offset - 1)
    return text[found.end() if found else offset - reach : offset]


def lines_after(text: str, offset: int, reach: int) -> str:
    """Up to `reach` characters from `offset`, to the end of a line where one is in reach."""
    window = text[offset : offset + reach]
    if len(window) < reach:
        return window
    return window[: line_start(window)] if line_start(window) > 2 else window


def line_ending(*texts: str) -> str:
    """The first line break found near the start of any of the texts."""
    return next((found[0] for text in texts if (found := _LINE_BREAK.search(text))), "\n")

"""Finds lines, and cuts bounded windows out of texts of any size. Only LF, CRLF and CR end a line."""

import bisect
import re

LINE_BREAK = re.compile(r"\r\n?|\n")
LINE = re.compile(r".*\n|.+")  # with its line feed


class LineIndex:
    """For many look-ups in one text. Rows and columns count from 0, and columns count characters."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.starts = [0, *(found.end() for found in LINE_BREAK.finditer(text))]

    def __len__(self) -> int:
        return len(self.starts)

    def row(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def position(self, offset: int) -> tuple[int, int]:
        row = self.row(offset)
        return row, offset - self.starts[row]

    def bounds(self, row: int) -> tuple[int, int]:
        """Without the line break."""
        return self.starts[row], line_end(self.text, self.starts[row])

    def line(self, row: int) -> str:
        return self.text[slice(*self.bounds(row))]

    def offset(self, row: int, column: int) -> int:
        """Past the end of a line, or of the text, means that end."""
        start, stop = self.bounds(max(row, 0)) if row < len(self) else (len(self.text), len(self.text))
        return min(start + max(column, 0), stop)


def line_start(text: str, offset: int | None = None) -> int:
    offset = len(text) if offset is None else offset
    after_feed = text.rfind("\n", 0, offset) + 1
    return max(after_feed, text.rfind("\r", after_feed, offset) + 1)


def line_end(text: str, offset: int = 0) -> int:
    found = LINE_BREAK.search(text, offset)
    return found.start() if found else len(text)


def line_bounds(text: str, offset: int) -> tuple[int, int]:
    """Of the line that holds `offset`, without its line break."""
    return line_start(text, offset), line_end(text, offset)


def lines_around(text: str, start: int, stop: int, above: int, below: int) -> tuple[int, int]:
    """The lines from `start` to `stop`, and so many more that are not blank."""
    start, stop = line_bounds(text, start)[0], line_bounds(text, stop)[1]
    for _ in range(above):
        while start and text[start - 1].isspace():
            start -= 1
        start = line_bounds(text, start)[0]
    for _ in range(below):
        while stop < len(text) and text[stop].isspace():
            stop += 1
        stop = line_bounds(text, stop)[1]
    return start, stop


def lines_before(text: str, offset: int, reach: int) -> str:
    """Up to `reach` characters that end at `offset`, from the start of a line where one is in reach."""
    if offset <= reach:
        return text[:offset]
    found = LINE_BREAK.search(text, offset - reach, offset - 1)
    return text[found.end() if found else offset - reach : offset]


def lines_after(text: str, offset: int, reach: int) -> str:
    """Up to `reach` characters from `offset`, to the end of a line where one is in reach."""
    window = text[offset : offset + reach]
    if len(window) < reach:
        return window
    return window[: line_start(window)] if line_start(window) > 2 else window


def line_ending(*texts: str) -> str:
    """The first line break found near the start of any of the texts."""
    return next((found[0] for text in texts if (found := LINE_BREAK.search(text))), "\n")

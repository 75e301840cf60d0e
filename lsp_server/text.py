"""A document's text, and the only place where the protocol's positions meet character offsets.

pygls' own copy ends lines at form feeds and U+2028, which editors do not, and rebuilds the whole file on
every key.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from lsprotocol.types import Position, Range, TextEdit

from spanfill.engine.text.lines import LINE_BREAK, line_end

# Stands for a byte that is not UTF-8. It is one unit wide in every encoding, as such a byte is in Neovim.
UNDECODABLE = "\x1a"
_ESCAPED_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), UNDECODABLE)
_CHUNK_CHARACTERS = 8192  # what one key copies; chosen, not fitted
# The characters that the engine is given around a cursor: enough for the largest `context_tokens`.
WINDOW_BEFORE, _WINDOW_AFTER = 40_000, 26_000
_STRIDE = 4_096  # the window starts on a multiple, so the model's context outlasts a key in a very long line


@dataclass(frozen=True)
class Encoding:
    """What a position's `character` counts."""

    codec: str
    unit_bytes: int

    def encode(self, text: str) -> bytes:
        return text.encode(self.codec, "surrogatepass")

    def decode(self, data: bytes) -> str:
        try:
            return data.decode(self.codec, "surrogatepass")
        except UnicodeDecodeError:
            return data.decode(self.codec, "surrogateescape").translate(_ESCAPED_BYTES)

    def width(self, text: str) -> int:
        return len(text) if text.isascii() else len(self.encode(text)) // self.unit_bytes


ENCODINGS = {
    "utf-8": Encoding("utf-8", 1),
    "utf-16": Encoding("utf-16-le", 2),
    "utf-32": Encoding("utf-32-le", 4),
}


class _Chunk(NamedTuple):
    """Never ends inside a CRLF."""

    text: str
    characters: int
    units: int
    breaks: int


class Text:
    """Immutable, so a worker thread can keep one. An edit shares the chunks that it does not touch."""

    def __init__(self, content: str | list[_Chunk], encoding: Encoding) -> None:
        chunks = list(_chunked(content, encoding)) if isinstance(content, str) else content
        self.encoding = encoding
        self._chunks = chunks or [_Chunk("", 0, 0, 0)]
        # What lies before each chunk, and then the totals.
        self._characters, self._units, self._breaks = (
            list(accumulate(map(attrgetter(count), self._chunks), initial=0))
            for count in ("characters", "units", "breaks")
        )

    def __len__(self) -> int:
        return self._characters[-1]

    def __str__(self) -> str:
        return "".join(chunk.text for chunk in self._chunks)

    @property
    def line_count(self) -> int:
        return self._breaks[-1] + 1

    def between(self, start: int, stop: int) -> str:
        """Offsets outside the text are moved to its ends."""
        start = max(start, 0)
        first, last = self._index(self._characters, start), self._index(self._characters, stop)
        base = self._characters[first]
        joined = "".join(chunk.text for chunk in self._chunks[first : last + 1])
        return joined[start - base : max(stop - base, 0)]

    def lines(self, first: int, last: int, width: int) -> list[str]:
        """From row `first` to row `last`, each cut to `width` characters."""
        start, stop = self.offset(Position(first, 0)), self.offset(Position(last + 1, 0))
        stretch = self.between(start, min(stop, start + width) if first == last else stop)
        lines = LINE_BREAK.split(stretch) if "\r" in stretch else stretch.split("\n")
        return [line[:width] for line in lines[: last + 1 - first]]

    def window_before(self, offset: int) -> tuple[int, str]:
        """Where the window starts, at the start of a line if one is near, and its text."""
        first = max(offset - WINDOW_BEFORE, 0) // _STRIDE * _STRIDE
        window = self.between(first, offset)
        if first and (end := line_end(window)) < _STRIDE:
            skipped = end + (2 if window.startswith("\r\n", end) else 1)
            return first + skipped, window[skipped:]
        return first, window

    def window_after(self, offset: int) -> str:
        return self.between(offset, offset + _WINDOW_AFTER)

    def edited(self, where: Range, new: str) -> "Text":
        """Splices code units, as the editor does, so that even half a surrogate pair lands right."""
        start, stop = sorted((self._unit(where.start), self._unit(where.end)))
        # A unit on either side comes along, in case the edit completes a CRLF or a pair.
        first, last = self._index(self._units, start - 1), self._index(self._units, stop)
        encoding = self.encoding
        old = encoding.encode("".join(chunk.text for chunk in self._chunks[first : last + 1]))
        left, right = ((unit - self._units[first]) * encoding.unit_bytes for unit in (start, stop))
        middle = _chunked(encoding.decode(old[:left] + encoding.encode(new) + old[right:]), encoding)
        return Text([*self._chunks[:first], *middle, *self._chunks[last + 1 :]], encoding)

    def offset(self, position: Position) -> int:
        """Past the end of a line or of the text means that end; inside a character means its start."""
        unit = self._unit(position)
        index = self._index(self._units, unit)
        chunk, inside = self._chunks[index], unit - self._units[index]
        if chunk.units != chunk.characters:
            lengths = range(chunk.characters + 1)
            inside = bisect_right(lengths, inside, key=lambda n: self.encoding.width(chunk.text[:n])) - 1
        return self._characters[index] + inside

    def position(self, offset: int) -> Position:
        offset = min(max(offset, 0), len(self))
        offset -= self._inside_crlf(offset)
        index = self._index(self._characters, offset)
        before = self._chunks[index].text[: offset - self._characters[index]]
        line = self._breaks[index] + _count_breaks(before)
        return Position(line, self._units_before(offset) - self._units_before(self._line_start(line)))

    def range(self, start: int, stop: int) -> Range:
        return Range(self.position(start), self.position(stop))

    def text_edit(self, start: int, stop: int, new: str) -> TextEdit:
        """No position lies inside a CRLF, so an edit that ends there takes in the other half."""
        if self._inside_crlf(start):
            start, new = start - 1, "\r" + new
        if self._inside_crlf(stop):
            stop, new = stop + 1, new + "\n"
        return TextEdit(self.range(start, stop), new)

    def _inside_crlf(self, offset: int) -> bool:
        return self.between(offset - 1, offset + 1) == "\r\n"

    def _index(self, starts: list[int], at: int) -> int:
        return min(max(bisect_right(starts, at) - 1, 0), len(self._chunks) - 1)

    def _unit(self, position: Position) -> int:
        if position.line >= self.line_count:
            return self._units[-1]
        last = position.line == self.line_count - 1
        end = len(self) if last else self._line_break(position.line)[0]
        start = self._line_start(position.line)
        return min(self._units_before(start) + position.character, self._units_before(end))

    def _units_before(self, offset: int) -> int:
        index = self._index(self._characters, offset)
        before = self._chunks[index].text[: offset - self._characters[index]]
        return self._units[index] + self.encoding.width(before)

    def _line_start(self, line: int) -> int:
        return self._line_break(line - 1)[1] if line else 0

    def _line_break(self, line: int) -> tuple[int, int]:
        """The offsets of the break that ends `line`."""
        index = bisect_left(self._breaks, line + 1) - 1
        start, stop = _breaks_in(self._chunks[index].text)[line - self._breaks[index]]
        return self._characters[index] + start, self._characters[index] + stop


@lru_cache(maxsize=4)  # a key asks about the same chunk a dozen times
def _breaks_in(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in LINE_BREAK.finditer(text)]


def _chunked(text: str, encoding: Encoding) -> Iterator[_Chunk]:
    start = 0
    while start < len(text):
        stop = start + _CHUNK_CHARACTERS if len(text) - start >= 2 * _CHUNK_CHARACTERS else len(text)
        stop += text[stop - 1 : stop + 1] == "\r\n"
        piece = text[start:stop]
        yield _Chunk(piece, len(piece), encoding.width(piece), _count_breaks(piece))
        start = stop


def _count_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)

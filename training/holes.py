"""Cuts holes in real code, the way people leave them."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from tree_sitter import Node

from spanfill.engine.syntax.brackets import CLOSER_OF
from spanfill.engine.syntax.nodes import ancestors, last_row
from spanfill.engine.syntax.symbols import Symbols
from spanfill.engine.text.lines import LineIndex
from spanfill.engine.text.whitespace import indent_of
from spanfill.training.corpus import CorpusFile

# Every number in this file is chosen, not fitted. The shipped adapters were trained with them.
_MAX_HOLE_LINES, _MAX_LINE_LENGTH = 14, 110
_BLANK_APPEAL, _PROSE_APPEAL, _TOP_LEVEL_APPEAL, _SHORT_APPEAL = 0.02, 0.03, 0.15, 0.5  # a body's line has 1
_AT_OPENER_CHANCE, _OWN_TAIL_CHANCE = 0.5, 0.4  # of a hole between brackets
_AT_END_CHANCE, _INDENTED_CHANCE = 0.8, 0.7  # of a hole that needs nothing
_BLOCK = re.compile(r"block|body|compound_statement|statement_list|^module$|^program$|_unit$|^source_file$")


@dataclass(frozen=True)
class CutHole:
    """The file's `rows` give way to `typed + HOLE + tail`. The range is empty for a newly opened line."""

    rows: range
    typed: str
    answer: str
    tail: str = ""


class ParsedFile:
    def __init__(self, file: CorpusFile) -> None:
        self.language = file.language
        self.lines = file.text.split("\n")
        self.symbols, self._index = Symbols(file.text, file.language), LineIndex(file.text)

    def code_start(self, row: int) -> int:
        return self._index.offset(row, len(indent_of(self.lines[row])))

    def first_node(self, row: int) -> Node | None:
        column, root = len(indent_of(self.lines[row])), self.symbols.root
        return root and root.descendant_for_point_range((row, column), (row, column + 1))

    def function_at(self, row: int) -> Node | None:
        scopes = self.symbols.scope_at(self.code_start(row)).outwards()
        return next((scope.node for scope in scopes if scope.kind == "function"), None)

    def appeal(self, row: int) -> float:
        """The chance that a hole starts on this line. Function bodies are where people want help."""
        line = self.lines[row].strip()
        if not line or len(line) > _MAX_LINE_LENGTH:
            return 0.0 if line else _BLANK_APPEAL
        if not self.language.line_comment:
            return 1.0
        if any(re.search("comment|^string$", node.type) for node in ancestors(self.first_node(row))):
            return _PROSE_APPEAL
        function = self.function_at(row)
        in_body = function is not None and function.start_point.row < row
        return (1.0 if in_body else _TOP_LEVEL_APPEAL) * (_SHORT_APPEAL if len(line) < 3 else 1.0)


def cut_hole(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    (cut,) = rng.choices(list(_KINDS), list(_KINDS.values()))
    return cut(file, row, rng) or whole_line(file, row, rng)


def whole_line(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    return _lines(file, row, row, rng)


def rest_of_line(file: ParsedFile, row: int, rng: random.Random) -> CutHole | None:
    line = file.lines[row]
    columns = range(len(indent_of(line)) + 1, len(line))
    if not columns:
        return None
    column = rng.choice(columns)
    return CutHole(range(row, row + 1), line[:column], line[column:])


def _between_brackets(file: ParsedFile, row: int, rng: random.Random) -> CutHole | None:
    """Either in a finished line, or in a new one where the editor has closed each open bracket."""
    line = file.lines[row]
    pairs = _bracket_pairs(file, row) if line.isascii() else []
    if not pairs:
        return None
    opener, closer = rng.choice(pairs)
    column = opener + 1 if rng.random() < _AT_OPENER_CHANCE else rng.randint(opener + 1, closer)
    closers = sorted(right for left, right in pairs if left < column <= right)
    tail = (
        line[closers[0] :] if rng.random() < _OWN_TAIL_CHANCE else "".join(line[right] for right in closers)
    )
    return CutHole(range(row, row + 1), line[:column], line[column : closers[0]], tail)


def statements(file: ParsedFile, row: int, rng: random.Random) -> CutHole | None:
    """A few whole statements from this line on."""
    ends = _statement_ends(file, row)
    return _lines(file, row, rng.choice(ends[:3]), rng) if ends else None


def rest_of_body(file: ParsedFile, row: int, rng: random.Random) -> CutHole | None:
    """To the end of the block. From its first line, that is an empty body."""
    ends = _statement_ends(file, row)
    return _lines(file, row, ends[-1], rng) if ends else None


def any_lines(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    return _lines(file, row, min(row + rng.randint(1, 4), len(file.lines) - 1), rng)


def any_span(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    last = min(row + rng.choice((0, 0, 0, 1, 2)), len(file.lines) - 1)
    text = "\n".join(file.lines[row : last + 1])
    start = rng.randint(0, len(file.lines[row]))
    stop = rng.randint(max(start, len(text) - len(file.lines[last])), len(text))
    return CutHole(range(row, last + 1), text[:start], text[start:stop], text[stop:])


def finished_line(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    line = file.lines[row]
    column = len(line) if rng.random() < _AT_END_CHANCE else rng.randint(0, len(line))
    return CutHole(range(row, row + 1), line[:column], "", line[column:])


def needless_line(file: ParsedFile, row: int, rng: random.Random) -> CutHole:
    return CutHole(range(row, row), indent_of(file.lines[row]) if rng.random() < _INDENTED_CHANCE else "", "")


_KINDS: dict[Callable[[ParsedFile, int, random.Random], CutHole | None], int] = {
    whole_line: 38,
    rest_of_line: 14,
    _between_brackets: 12,
    statements: 7,
    rest_of_body: 7,
    any_lines: 5,
    any_span: 5,
    finished_line: 9,
    needless_line: 3,
}


def _lines(file: ParsedFile, first: int, last: int, rng: random.Random) -> CutHole:
    text = "\n".join(file.lines[first : last + 1])
    indent = len(indent_of(text))
    column = rng.choices((0, indent, rng.randint(indent, len(file.lines[first]))), (5, 4, last > first))[0]
    return CutHole(range(first, last + 1), text[:column], text[column:])


def _statement_ends(file: ParsedFile, row: int) -> list[int]:
    """The last row of the statement that starts on `row`, and of each that follows it in its block."""
    for node in ancestors(file.first_node(row)):
        if node.start_point.row != row or node.parent is None:
            break
        if node.is_named and _BLOCK.search(node.parent.type):
            ends = [last_row(later) for later in node.parent.named_children if later.start_point.row >= row]
            return [end for end in ends if end < row + _MAX_HOLE_LINES]
    return []


def _bracket_pairs(file: ParsedFile, row: int) -> list[tuple[int, int]]:
    """Columns of the brackets that open and close on this line. The file is sound, so its tree knows."""
    pairs = []
    pending = [file.symbols.root] if file.symbols.root else []
    while pending:
        children = [c for c in pending.pop().children if c.start_point.row <= row <= c.end_point.row]
        pending += children
        for index, opener in enumerate(children):
            if opener.type in CLOSER_OF:
                closer = next((c for c in children[index:] if c.type == CLOSER_OF[opener.type]), None)
                if closer and not closer.is_missing:
                    pairs.append((opener.start_point.column, closer.start_point.column))
    return pairs

"""Where a new import goes: into a list or among the lines that the file has, and in their order."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tree_sitter import Node

from spanfill.engine.repairs.check.source import Source
from spanfill.engine.text.edits import Edit, insertion
from spanfill.engine.text.lines import line_ending, line_start

_PREAMBLE = re.compile(r"package_\w+|hash_bang_line|inner_attribute_item|.*comment")
_WANTS_TWO_LINES = re.compile(r"(?:def|async|class)\b|@")


class NewImport(NamedTuple):
    statement: str
    edit: Edit
    weight: float  # of the evidence for it; that of one file in the same folder is 1


class ImportLine(NamedTuple):
    node: Node
    key: tuple[Any, ...]  # for sorting. Lines that differ in the first item are in groups of their own


def as_line(source: Source, statement: str, key: tuple[Any, ...], lines: Sequence[ImportLine]) -> Edit:
    ending = line_ending(source.text)
    if not lines:
        return _at_the_top(source, statement)
    peers = [line for line in lines if line.key[0] == key[0]]
    gap = "" if peers else ending
    earlier = [line for line in peers or lines if line.key <= key]
    start, stop = source.span(earlier[-1].node if earlier else (peers or lines)[0].node)
    first = line_start(source.text, start)
    indented = source.text[first:start] + statement if not source.text[first:start].strip() else statement
    if earlier:
        return insertion(source.lines.bounds(source.lines.row(stop - 1))[1], ending + gap + indented)
    return insertion(first, indented + ending + gap)


def into_list(source: Source, entry: str, entries: Sequence[Node], key: Callable[[str], Any]) -> Edit:
    start = source.span(entries[-1])[0]
    lead = source.text[line_start(source.text, start) : start]
    comma = ", " if lead.strip() else f",{line_ending(source.text)}{lead}"
    later = next((node for node in entries if key(source.text_of(node)) > key(entry)), None)
    if later:
        return insertion(source.span(later)[0], entry + comma)
    stop = source.span(entries[-1])[1]
    if not lead.strip() and source.text.startswith(",", stop):  # a comment may follow, and stays on its line
        return insertion(source.lines.bounds(source.lines.row(stop))[1], f"{comma[1:]}{entry},")
    return insertion(stop, comma + entry)


def _at_the_top(source: Source, statement: str) -> Edit:
    """Below a docstring, a package clause, a header guard and comments that stand apart from the code."""
    lines, ending, row = source.lines, line_ending(source.text), 0
    nodes = source.root.named_children
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        last = lines.row(source.span(node)[1] - 1)
        is_string = node.type == "expression_statement" and node.children[0].type == "string"
        if guard := re.match(
            r"#\s*(?:ifndef\s+(\w+)\s+#\s*define\s+\1\b|pragma\s+once)", source.text_of(node)
        ):
            row = lines.row(source.span(node)[0] + guard.end()) + 1
        if not (is_string or _PREAMBLE.fullmatch(node.type)):
            break
        stands_apart = following is None or lines.row(source.span(following)[0]) > last + 1
        is_directive = re.match(r"#!|//!|///\s*<|#.*coding[:=]", source.text_of(node))
        if "comment" not in node.type or stands_apart or is_directive:
            row = last + 1
    code = next((at for at in range(row, len(lines)) if lines.line(at).strip()), len(lines) - 1)
    wanted = 2 if source.language.id == "python" and _WANTS_TWO_LINES.match(lines.line(code)) else 1
    above = ending if row and not lines.line(row - 1).startswith("#!") else ""
    return Edit(
        lines.offset(row, 0), lines.offset(max(code, row), 0), above + statement + ending * (1 + wanted)
    )

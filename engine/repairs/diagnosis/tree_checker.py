"""Reads faults off tree-sitter's trees."""

import re
from collections.abc import Iterator

import tree_sitter

from spanfill.engine.repairs.result import Problem
from spanfill.engine.syntax.grammars import load_grammar, parse
from spanfill.engine.syntax.languages import Language

_MAX_FAULTS = 100
_MAX_TRACED = 12_000  # characters; tracing a parse is some fifty times slower than the parse
_POSITION = re.compile(r"row:(\d+), col:(\d+)")
# These grammars want a line break at the end, which the languages do not.
_FINAL_BREAK = "\n"
_TYPOGRAPHY = re.compile("\u201c|\u2018|\u2013|\u2014|\u2212".encode())
_LONGEST_QUOTED = 20  # bytes


class TreeChecker:
    overhead = 200

    def __init__(self, language: Language) -> None:
        self._language = language

    def faults(self, text: str) -> list[Problem]:
        source = (text if text.endswith("\n") else text + _FINAL_BREAK).encode()
        tree = parse(source, self._language)
        if tree is None:
            return []

        def offset(byte: int) -> int:
            return min(len(text), byte if text.isascii() else len(source[:byte].decode(errors="ignore")))

        root = tree.root_node
        found = _faulty_nodes(root) if root.has_error else _misread_names(root, source, self._language)
        nodes = zip(found, range(_MAX_FAULTS), strict=False)
        return [Problem(offset(node.start_byte), offset(node.end_byte), _describe(node)) for node, _ in nodes]

    def stuck_at(self, text: str, fault: Problem) -> int:
        """Recovery can put the error's node far from its cause. Only the parser's log has the very place."""
        if len(text) > _MAX_TRACED:
            return fault.start
        last, stuck = "", ""

        def listen(_: tree_sitter.LogType, message: str) -> None:
            nonlocal last, stuck
            if message.startswith("process version"):
                last = message
            elif not stuck and message.startswith("resume version"):  # every alternative has failed
                stuck = last

        source = (text + _FINAL_BREAK).encode()
        if (tree := parse(source, self._language)) is None:
            return fault.start
        # A second parse reuses what lies outside this "edit", so that little is logged.
        node = next(_faulty_nodes(tree.root_node))
        start, stop = node.start_byte, node.end_byte + 1
        tree.edit(start, stop, stop, node.start_point, node.end_point, node.end_point)
        tree_sitter.Parser(load_grammar(self._language), logger=listen).parse(source, tree)
        if not (position := _POSITION.search(stuck)):
            return fault.start
        lines, row = source.split(b"\n"), int(position[1])
        offset = len(b"\n".join([*lines[:row], lines[row][: int(position[2])]]).decode(errors="ignore"))
        return len(text) - len(text[offset:].lstrip())


def _faulty_nodes(root: tree_sitter.Node) -> Iterator[tree_sitter.Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        inner = [] if node.is_error else [child for child in node.children if child.has_error]
        if inner:
            pending += reversed(inner)
        else:
            yield node


def _misread_names(root: tree_sitter.Node, source: bytes, language: Language) -> Iterator[tree_sitter.Node]:
    """JavaScript's grammars take curly quotes and dashes for letters, which the language does not."""
    for found in _TYPOGRAPHY.finditer(source) if language.is_script else ():
        if (leaf := root.descendant_for_byte_range(*found.span())) and leaf.type.endswith("identifier"):
            yield leaf


def _describe(node: tree_sitter.Node) -> str:
    if node.is_missing:
        return f"expected {node.type.replace('_', ' ')}" if node.is_named else f"expected `{node.type}`"
    if (
        node.is_error
        and 0 < node.end_byte - node.start_byte <= _LONGEST_QUOTED
        and b"\n" not in (node.text or b"")
    ):
        return f"unexpected `{(node.text or b'').decode(errors='replace')}`"
    return "invalid syntax"

"""Finds out whether a command runs a place in the code, or only reads it.

A statement goes in before the place, in two forms that differ in one character of a string. One does nothing
and the other fails when it is run. A linter, type checker or compiler takes both or neither.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from spanfill.engine.repairs.check.source import Source
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_ending, line_start

_HARMLESS, _FATAL = "1", "x"
_STATEMENTS = {
    "python": 'int("@")',
    **dict.fromkeys(("javascript", "typescript", "typescriptreact"), 'JSON.parse("@");'),
    **dict.fromkeys(("c", "cpp", "objective-c"), "if (\"@\"[0] != '1') { __builtin_trap(); }"),
    "go": '_ = []int{0}[[]byte("@")[0]-49]',
    "rust": '"@".parse::<u8>().unwrap();',
    "java": 'Integer.parseInt("@");',
    "kotlin": '"@".toInt()',
    "scala": '"@".toInt',
    "csharp": 'int.Parse("@");',
    "ruby": 'Integer("@")',
    "php": 'json_decode("@", false, 9, JSON_THROW_ON_ERROR);',
    "lua": 'assert(tonumber("@"))',
    "perl": '"@" eq "1" or die;',
    "shellscript": "printf %d @ >/dev/null || exit 1",
    "r": 'stopifnot("@" == "1")',
    "elixir": 'String.to_integer("@")',
}
_BLOCK = re.compile(
    r"module|translation_unit|program|chunk|source_file|(?:statement_|do_)?block|statements|statement_list|then|else|do|do_group"
    r"|(?:compound|body)_statement|(?:function|constructor)_body|braced_expression"
)
_DECLARATIONS_ONLY = ("c", "cpp", "objective-c", "go", "rust", "java", "kotlin")  # outside functions
_MAX_PLACES = 2  # chosen, not fitted


def twins(path: Path, text: str, edit: Edit) -> Iterator[tuple[str, str]]:
    """A harmless and a fatal form of `text`, in which `edit` marks the place. The closest come first."""
    source = Source.of(path, text)
    if source is None or source.language.id not in _STATEMENTS:
        return
    statement = _STATEMENTS[source.language.id]
    for nodes in _places(source, edit)[:_MAX_PLACES]:
        harmless, fatal = (
            apply_edits(text, (_before(source, node, statement.replace("@", mark)) for node in nodes))
            for mark in (_HARMLESS, _FATAL)
        )
        yield harmless, fatal


def _places(source: Source, edit: Edit) -> list[list[Node]]:
    """The statements round the edit, innermost first. A constant has none, and is run where it is used."""
    at = edit.start + len(edit.text) - len(edit.text.lstrip())
    if not edit.text:  # what came before a deletion is still reached
        at = max(0, len(source.text[:at].rstrip()) - 1)
    at += len(source.text[at:]) - len(source.text[at:].lstrip())
    around = _statements_at(source, at)
    if source.language.id not in _DECLARATIONS_ONLY:
        return [[node] for node in around]
    if inner := [[node] for node in around if node.parent != source.root]:
        return inner
    line = source.text[line_start(source.text, at) : at]
    name = re.search(r"(\w+) *(?::[^=]*|\[\w*\] *)?=|#define +(\w+)", line)
    uses = re.finditer(rf"\b{name[1] or name[2]}\b", source.text) if name else ()
    users = (_statements_at(source, use.start())[:1] for use in uses)
    nodes = {node.id: node for found in users for node in found if node.parent != source.root}
    return [list(nodes.values())] if nodes else []


def _statements_at(source: Source, offset: int) -> list[Node]:
    found, node = [], source.node_at(offset)
    while node and node.parent:
        if node.is_named and _BLOCK.fullmatch(node.parent.type) and node.type != "statement_list":
            found.append(node)
        node = node.parent
    return found


def _before(source: Source, node: Node, statement: str) -> Edit:
    start = source.span(node)[0]
    indent = source.text[line_start(source.text, start) : start]
    if indent.strip():
        return Edit(start, start, statement.removesuffix(";") + "; ")
    return Edit(start, start, statement + line_ending(source.text) + indent)

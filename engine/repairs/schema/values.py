"""Reads a valid document into plain values, and notes where each one lies, or raises ValueError."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import tomli
import yaml

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.data.json_scalars import STRING
from spanfill.engine.repairs.data.toml_syntax import KEY, KEY_PART
from spanfill.engine.text.whitespace import without_unparsable

ValuePath = tuple[str | int, ...]  # the document's number, then keys and indexes

_MAX_YAML_VALUES = 1_000_000  # aliases can make a small file stand for billions
_JSON_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]|[^\s,:\[\]{{}}]+")
_TOML_GAP = re.compile(r"(?:[\s,]+|#[^\n]*)*")
_TOML_HEADER = re.compile(rf"(\[\[?)[ \t]*({KEY})[ \t]*\]\]?")
_TOML_PAIR = re.compile(rf"({KEY})[ \t]*=[ \t]*")
_TOML_SCALAR = re.compile(
    r'"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\]|\\.)*"|\'[^\']*\''
    r"|[^\s,\]}#]+(?: [0-9][^\s,\]}#]*)?",
    re.DOTALL,
)
_YAML_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


@dataclass
class Place:
    start: int
    stop: int
    key: tuple[int, int] | None = None
    # "flow": in brackets. "block": indented YAML. "table": under a TOML header.
    # "implied": a TOML table that only the keys or headers of its members name.
    layout: str = "flow"


@dataclass
class Tree:
    documents: list[Any] = field(default_factory=list)
    places: dict[ValuePath, Place] = field(default_factory=dict)
    unknown: set[ValuePath] = field(default_factory=set)  # values that a custom YAML tag computes

    def value(self, path: ValuePath) -> Any:
        value: Any = self.documents
        for step in path:
            value = value[step]
        return value


def read_json(text: str) -> Tree:
    """`text` has had its comments and trailing commas blanked."""
    tree = Tree()
    tokens = _JSON_TOKEN.finditer(text)

    def read(token: re.Match[str], path: ValuePath, key: tuple[int, int] | None) -> None:
        place = tree.places[path] = Place(*token.span(), key)
        for index, item in enumerate(tokens if token[0] in ("[", "{") else ()):
            if item[0] in ("]", "}"):
                place.stop = item.end()
                break
            if token[0] == "[":
                read(item, (*path, index), None)
            else:
                read(next(tokens), (*path, json.loads(item[0])), item.span())

    for number, first in enumerate(tokens):
        read(first, (number,), None)
        tree.documents.append(json.loads(text[first.start() : tree.places[number,].stop]))
    return tree


def read_yaml(text: str, old_rules: bool = False) -> Tree:
    """By YAML 1.2, where `no` is a string, or by 1.1, where it is false. Keys and dates stay strings."""
    tree = Tree()
    old_reader = yaml.SafeLoader("")

    def read(node: yaml.Node, path: ValuePath, key: yaml.Node | None) -> Any:
        if len(tree.places) > _MAX_YAML_VALUES:
            raise Unchecked(SkipCause.OVER_LIMIT, "its aliases expand to too many values")
        is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        start = node.start_mark.index
        if not is_block and (anchor := re.compile(r"&\S+ +").match(text, start)):
            start = anchor.end()
        stop = node.end_mark.index
        if is_block or getattr(node, "style", "") in ("|", ">"):
            stop = max(start, len(text[:stop].rstrip()))
        span = (key.start_mark.index, key.end_mark.index) if key else None
        tree.places[path] = Place(start, stop, span, "block" if is_block else "flow")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            tree.unknown.add(path)
        if isinstance(node, yaml.MappingNode):
            old_reader.flatten_mapping(node)
            return {str(k.value): read(v, (*path, str(k.value)), k) for k, v in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [read(item, (*path, index), None) for index, item in enumerate(node.value)]
        if old_rules and node.tag.endswith((":bool", ":int", ":float", ":null")):
            return old_reader.construct_object(node)
        is_plain = not getattr(node, "style", None) and not text.startswith("!!str", start)
        return plain_yaml_value(node.value) if is_plain else node.value

    try:
        for node in yaml.compose_all(without_unparsable(text), yaml.SafeLoader):
            if node.start_mark.index < node.end_mark.index:  # a stray `---` is no document to validate
                tree.documents.append(read(node, (len(tree.documents),), None))
    except yaml.YAMLError as error:
        raise ValueError(f"its values cannot be read: {getattr(error, 'problem', error)}") from None
    return tree


def plain_yaml_value(text: str) -> Any:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text[0] in "tT"
    if re.fullmatch(r"[-+]?[0-9]+|0x[0-9a-fA-F]+|0o[0-7]+", text):
        return int(text, 0 if text[1:2] in ("x", "o") else 10)
    if re.fullmatch(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)", text):
        return float(text.replace(".", ""))
    return float(text) if _YAML_FLOAT.fullmatch(text) else text


def read_toml(text: str) -> Tree:
    values = json.loads(json.dumps(tomli.loads(text), default=lambda date: date.isoformat()))
    tree = Tree([values], {(0,): Place(0, 0, layout="table")})
    counts: dict[ValuePath, int] = {}  # of the tables in each array of tables so far

    def match(pattern: re.Pattern[str], at: int) -> re.Match[str]:
        if found := pattern.match(text, at):
            return found
        raise ValueError("its values cannot be located")

    def descend(path: ValuePath, start: int, stop: int) -> tuple[ValuePath, tuple[int, int]]:
        span = start, stop
        for part in re.compile(KEY_PART).finditer(text, start, stop):
            if path in counts:
                path = (*path, counts[path] - 1)
            path, span = (*path, next(iter(tomli.loads(part[0] + "=0")))), part.span()
            tree.places.setdefault(path, Place(*span, span, "implied"))
        return path, span

    def read_pair(at: int, table: ValuePath) -> int:
        pair = match(_TOML_PAIR, at)
        return read_value(pair.end(), *descend(table, *pair.span(1)))

    def read_value(start: int, path: ValuePath, key: tuple[int, int] | None) -> int:
        if text[start] in "[{":
            at, index = match(_TOML_GAP, start + 1).end(), 0
            while text[at] not in "]}":
                at = read_value(at, (*path, index), None) if text[start] == "[" else read_pair(at, path)
                at, index = match(_TOML_GAP, at).end(), index + 1
            stop = at + 1
        else:
            stop = match(_TOML_SCALAR, start).end()
        tree.places[path] = Place(start, stop, key)
        return stop

    table: ValuePath = (0,)
    at = 0
    while (at := match(_TOML_GAP, at).end()) < len(text):
        if header := _TOML_HEADER.match(text, at):
            table, key = descend((0,), *header.span(2))
            if header[1] == "[[":
                counts[table] = counts.get(table, 0) + 1
                table = (*table, counts[table] - 1)
            tree.places[table] = Place(*header.span(), key, "table")
            at = header.end()
        else:
            at = tree.places[table].stop = read_pair(at, table)
    return tree

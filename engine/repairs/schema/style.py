"""Writes a value, or makes room for a new member, in the style of the text round it."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from spanfill.engine.repairs.schema.values import Place, Tree, ValuePath, plain_yaml_value
from spanfill.engine.text.lines import line_end, line_ending, line_start
from spanfill.engine.text.whitespace import indent_of


@dataclass(frozen=True)
class ValueSlot:
    """`before + value + after` goes in place of `text[start:stop]`."""

    start: int
    stop: int
    before: str = ""
    after: str = ""


def written(value: Any, language_id: str, like: str = "") -> str | None:
    """None if the format cannot hold the value. `like` is the text that it replaces."""
    if language_id == "toml":
        return _toml(value)
    if language_id == "yaml" and isinstance(value, str) and re.fullmatch(r"\w[\w./-]*(?: [\w./-]+)*", value):
        if like.startswith("'"):
            return f"'{value}'"
        if not like.startswith('"') and plain_yaml_value(value) == value and _reads_as_string(value):
            return value
    return json.dumps(value, ensure_ascii=False)


def written_key(key: str, language_id: str) -> str:
    if language_id == "toml" and re.fullmatch(r"[A-Za-z0-9_-]+", key):
        return key
    return written(key, language_id) or ""


def value_slot(text: str, place: Place) -> ValueSlot | None:
    if place.layout != "flow":
        return None
    empty = place.start == place.stop and text[place.start - 1 : place.start] != " "  # YAML's `key:`
    return ValueSlot(place.start, place.stop, " " if empty else "")


def member_slot(text: str, tree: Tree, missing: ValuePath, language_id: str) -> ValueSlot:
    """Room for a member after the last one of its object."""
    path, name = missing[:-1], written_key(str(missing[-1]), language_id)
    place, newline = tree.places[path], line_ending(text)
    if place.layout == "implied":  # a dotted key in the nearest table above
        owner = next(path[:n] for n in range(len(path), 0, -1) if tree.places[path[:n]].layout != "implied")
        name = ".".join([*(written_key(str(step), language_id) for step in path[len(owner) :]), name])
        path, place = owner, tree.places[owner]
    name += " = " if language_id == "toml" else ": "
    members = [tree.places[(*path, member)] for member in tree.value(path)]
    # A member merged in from a YAML anchor lies elsewhere.
    keys = sorted(m.key for m in members if m.key and place.start <= m.key[0] < place.stop)
    lead = text[line_start(text, keys[-1][0]) : keys[-1][0]] if keys else ""
    if place.layout == "table":
        if place.stop == 0:
            return ValueSlot(0, 0, name, newline)
        end = line_end(text, place.stop)
        return ValueSlot(end, end, newline + indent_of(lead) + name)
    if place.layout == "block":
        column = len(lead) if keys else place.start - line_start(text, place.start)
        end = line_end(text, _last_content(text, place, column))
        return ValueSlot(end, end, newline + " " * column + name)
    if not keys:
        return ValueSlot(place.start + 1, place.start + 1, name)
    end = max(member.stop for member in members if member.stop < place.stop)
    if not lead.strip():
        return ValueSlot(end, end, "," + newline + lead + name)
    tight = language_id != "yaml" and re.compile(r":\S").match(text, keys[-1][1])
    return ValueSlot(end, end, "," + name.rstrip() if tight else ", " + name)


def _last_content(text: str, place: Place, column: int) -> int:
    """A block's span runs on to the next token, over comments and dashes that belong to what follows."""
    at = place.stop
    while (start := line_start(text, at)) > place.start:
        line = text[start:at]
        if not re.match(rf" {{0,{column}}}#", line) and line.strip():
            break
        at = len(text[:start].rstrip())
    return at


def _reads_as_string(plain: str) -> bool:
    tag: str = yaml.SafeLoader("").resolve(yaml.ScalarNode, plain, (True, False))
    return tag.endswith(":str")


def _toml(value: Any) -> str | None:
    if not isinstance(value, dict | list):
        return None if value is None else json.dumps(value, ensure_ascii=False)
    items = [_toml(item) for item in (value.values() if isinstance(value, dict) else value)]
    if None in items:
        return None
    if isinstance(value, list):
        return "[" + ", ".join(map(str, items)) + "]"
    pairs = (f"{written_key(key, 'toml')} = {item}" for key, item in zip(value, items, strict=True))
    return "{" + ", ".join(pairs) + "}"

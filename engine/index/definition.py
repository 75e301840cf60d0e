"""A definition as the index keeps it."""

import re
from typing import Literal, NamedTuple

DefinitionKind = Literal["function", "type", "constant"]

NAME = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


class Definition(NamedTuple):
    name: str  # a constructor goes by its class's name
    owner: str  # the class, or other container, that it is a member of
    kind: DefinitionKind
    signature: str  # as the canvas shows it


def words_of(text: str) -> list[str]:
    """`parseHTTPDate_v2` gives parse, http, date and v."""
    return [word.lower() for word in _WORD.findall(text)]


def folded(name: str) -> str:
    """One spelling for `maxSize`, `max_size` and `_max_size`."""
    return name.replace("_", "").lower()

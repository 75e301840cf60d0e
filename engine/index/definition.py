"""A definition as the index keeps it, and its signature as the canvas shows it."""

import re
from typing import Literal, NamedTuple

from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import delimiter_pattern

DefinitionKind = Literal["function", "type", "constant"]

NAME = re.compile(r"[^\W\d]\w*")
BRACKETED = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_MAX_CHARACTERS = 160  # the adapter was trained on no longer signature
_ANNOTATION = re.compile(rf"(?<=\w): (?:[\w.|'\" ]|{BRACKETED})+?(?=[,)]| =)")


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


def without(kinds: tuple[str, ...], text: str, language: Language) -> str:
    """Leaves out the lexer's "comment" or "string" tokens. `text` has LF line ends."""
    return delimiter_pattern(language).sub(lambda found: "" if found.lastgroup in kinds else found[0], text)


def one_line(signature: str, language: Language) -> str:
    """The canvas is cut between lines, so a signature on one line arrives whole or not at all."""
    if "\n" in signature:
        code = without(("comment",), signature, language) or signature  # a macro is all comment to the lexer
        signature = re.sub(r"(?<=[(\[])\s+|,?\s+(?=[)\]])", "", code)
    signature = " ".join(signature.split())
    if len(signature) > _MAX_CHARACTERS and signature.startswith(("def ", "async def ")):
        signature = _ANNOTATION.sub("", signature).replace(" = ", "=")
    if len(signature) > _MAX_CHARACTERS:
        start, comma, _ = signature[: _MAX_CHARACTERS - 6].rpartition(", ")
        signature = f"{start}, ...)" if comma else signature[:_MAX_CHARACTERS]
    return signature

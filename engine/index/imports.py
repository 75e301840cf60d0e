"""Reads import statements by pattern, which works on half-typed code and on any window of a file."""

import functools
import re
from typing import NamedTuple

from spanfill.engine.index.definition import NAME, without
from spanfill.engine.syntax.languages import Language

_STATEMENT = re.compile(
    r"""^[ \t]*(?:
        from[ ]+[\w.]+[ ]+import[ ]*(?:\([^()]{0,2000}\)|(?:\\\n|.)*)
      | import\b[^\n{(]*(?:\{[^{}]{0,2000}\}.*|\([^()]{0,2000}\))?
      | (?:pub[ ])?(?:use|using)[ ][^;=()]{1,2000};
      | (?:\#[ ]*include|require(?:_relative|_once)?|source)[ ("'<].*
      | (?:const|let|var|local)[ ]+(?:\{[^{}]{0,2000}\}|\w+)[ ]*=[ ]*require\b.*
    )""",
    re.MULTILINE | re.VERBOSE,
)
_PATH = re.compile(r"""["'<]([^"'<>\n]+)["'>]|^\s*from +([\w.]+)""")
_EXTENSION = re.compile(r"\.(?:[mc]?[jt]sx?|h|hh|hpp|hxx|rb|lua|php|sh)$")
_BOUND = re.compile(r"(?<![\w.:\\])((?:\w++(?:\.|::|\\))*+)(\w++|\*)(?:(?: as |: )(\w++))?(?![.:\\])")
_KEYWORDS = frozenset(
    {"import", "from", "use", "using", "pub", "static", "type", "include", "require", "require_relative",
     "require_once", "source", "const", "let", "var", "local", "self", "function"}
)  # fmt: skip


class Import(NamedTuple):
    alias: str  # what the file calls it; empty if the module's names all arrive unqualified
    name: str  # what its own file calls it; empty for a whole module
    path: tuple[str, ...]  # of the module that it comes from

    @property
    def modules(self) -> list[str]:
        """`from a import b` may mean the module a or the module b."""
        return [name for name in (*self.path[-1:], self.name) if name]


@functools.lru_cache(maxsize=8)
def read_imports(text: str, language: Language) -> tuple[tuple[Import, ...], str]:
    """The imports, and the text without them."""
    statements = [without(("comment",), statement, language) for statement in _STATEMENT.findall(text)]
    # Go lists several modules in one statement, a line each.
    parts = [p for s in statements for p in (s.split("\n") if re.match(r"\s*import \(", s) else [s])]
    return tuple(found for part in parts for found in _imports(part)), _STATEMENT.sub("", text)


def _imports(statement: str) -> list[Import]:
    path: tuple[str, ...] = ()
    if found := _PATH.search(statement):
        path = tuple(NAME.findall(_EXTENSION.sub("", found[1]).replace("-", "") if found[1] else found[2]))
        statement = statement[: found.start()] + statement[found.end() :]
    elif "::{" in statement:
        start, _, statement = statement.partition("::{")
        path = tuple(NAME.findall(start)[1:])
    imports = [
        Import(alias or name.strip("*"), name.strip("*"), (*path, *NAME.findall(qualifier)))
        for qualifier, name, alias in _BOUND.findall(statement)
        if name not in _KEYWORDS
    ]
    return imports or ([Import(path[-1], "", path)] if path else [])

"""What the text around a cursor says about the definitions that it needs.

Imports are read by pattern, which works on half-typed code and on any window of a file.
"""

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from spanfill.engine.index.definition import NAME, without
from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.outline import outer_rows_by_indentation
from spanfill.engine.text.lines import lines_before
from spanfill.engine.text.whitespace import indent_of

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
_IMPORT_WORDS = frozenset(
    {"import", "from", "use", "using", "pub", "static", "type", "include", "require", "require_relative",
     "require_once", "source", "const", "let", "var", "local", "self", "function"}
)  # fmt: skip
# fmt: off
KEYWORDS = frozenset({
    "abstract", "and", "assert", "async", "await", "bool", "boolean", "break", "case", "catch", "char",
    "class", "const", "continue", "def", "default", "defer", "delete", "double", "elif", "else", "end",
    "enum", "except", "export", "extends", "false", "final", "finally", "float", "for", "from", "func",
    "function", "impl", "import", "int", "interface", "lambda", "let", "local", "long", "match", "mut", "new",
    "nil", "none", "not", "null", "pass", "private", "protected", "pub", "public", "raise", "range", "return",
    "self", "static", "struct", "super", "switch", "the", "then", "this", "throw", "throws", "true", "try",
    "type", "typeof", "var", "void", "while", "with", "yield",
})
# fmt: on
SELF = ("self", "this", "cls", "super", "Self")

_ACCESS = r"(?:\??\.|->|::|(?<=\w):(?=\w))"
_CALL = re.compile(r"\b([^\W\d]\w*+)!?\(")
_USE = re.compile(r"([.>:]|\b(?:def|fn|func|function) )?\b([^\W\d]\w*+)!?\(")
_REFERENCE = re.compile(rf"(?:(?:\b(\w++)|[)\]])?({_ACCESS}))?(\b[^\W\d]\w*+)?$")
_IMPORTING = re.compile(r"\s*from [\w.]*?(\w+) import (?:.*, *)?(\w*)")
_DECLARING = re.compile(r"\b(?:def|class|function|func|fn|fun|struct|let|const|var|local|for|as)\s+\w*$")
_NO_CALLS = re.compile(r"\s*(?:/?\* |/\*\*|(?:from|import|package|(?:async |pub )?(?:def|fn)) [^:{]*$)")
_CLASS_LINE = re.compile(
    r"\b(?:class|impl|trait|interface|object|struct)\b(.*)|^func \((.*?)\)|^(\w+)\.proto"
)
TYPE_NAME = re.compile(r"\b_?[A-Z]\w*")
# Chosen, not fitted. All but the last two count characters.
_HALF_WEIGHT = 500  # a call this far from the cursor counts half
_NEAR_ABOVE, _NEAR_BELOW = 1_500, 500
_OPEN_CALL_REACH = 400  # how far above the line a call may have been opened
_LONGEST_REFERENCE, _LONGEST_TYPE = 200, 60
_MAX_CALLS, _MAX_DECLARATIONS = 60, 3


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
        if name not in _IMPORT_WORDS
    ]
    return imports or ([Import(path[-1], "", path)] if path else [])


@dataclass(frozen=True)
class Surroundings:
    """Read once, when the cursor reaches a line."""

    above: str
    imports: tuple[Import, ...]
    unused: frozenset[str]  # aliases that are imported, and as yet not used
    calls: dict[str, float]  # by `name` or `.name`; the more often and the nearer, the greater
    names: frozenset[str]  # all that are in the window
    near_names: frozenset[str]
    scopes: frozenset[str]  # names on the lines that enclose the cursor
    classes: tuple[str, ...]  # the enclosing class, and those that it extends


@dataclass(frozen=True)
class Reference:
    """`receiver.name`, or a bare name."""

    name: str
    receiver: str = ""  # empty too if it is an expression
    is_member: bool = False


def read_surroundings(head: str, above: str, line: str, below: str, language: Language) -> Surroundings:
    """`head` is the start of the file, or "" if `above` reaches back to it."""
    head_imports, head_code = read_imports(head, language)
    imports, code = read_imports(above, language)
    imports = tuple(dict.fromkeys((*head_imports, *imports)))
    names = frozenset(NAME.findall(f"{head_code}\n{code}\n{below}"))
    lines = [*code.split("\n")[:-1], f"{indent_of(line)}x"]
    outer = [lines[row] for row in outer_rows_by_indentation(lines)[1:]]
    class_line = next(filter(None, map(_CLASS_LINE.search, outer)), None)
    return Surroundings(
        above=code,
        imports=imports,
        unused=frozenset(found.alias for found in imports if found.alias and found.alias not in names),
        calls=_calls(code, below),
        names=names,
        near_names=frozenset(NAME.findall(code[-_NEAR_ABOVE:] + below[:_NEAR_BELOW])),
        scopes=frozenset(name for text in outer if _is_header(text) for name in _CALL.findall(text)[:1]),
        classes=tuple(TYPE_NAME.findall("".join(class_line.groups("")))) if class_line else (),
    )


def read_typed(above: str, typed: str, language: Language) -> tuple[Reference | None, Reference | None]:
    """The innermost call that is still open at the cursor, and the name that is being typed."""
    if importing := _IMPORTING.fullmatch(typed):
        return None, Reference(importing[2], importing[1], True)
    line = nesting_of(typed, language)
    if line.in_comment or _NO_CALLS.match(typed):
        return None, None
    text = typed if ")" in line.closers() else lines_before(above, len(above), _OPEN_CALL_REACH) + typed
    # A brace from an earlier line opens a block, whose statements are no arguments of the call around it.
    openers = reversed(nesting_of(text, language).openers)
    bound = next((at for at, kind in openers if kind == "(" or (kind == "{" and "\n" in text[at:])), None)
    callee = "" if bound is None or text[bound] == "{" else text[:bound].removesuffix("!")
    return _reference(callee), None if line.quote else _reference(typed)


@functools.lru_cache(maxsize=8)
def declared_types(variable: str, above: str) -> list[str]:
    """Type names, and functions whose result it holds, from the variable's last few declarations."""
    name = re.escape(variable)
    typed_after = rf"{name}\b(?: ?:?= ?(?!=)|: ?| [*&]?(?=[\w.]*[A-Z]))(.{{0,80}})"
    found = []
    for use in re.finditer(rf"{name}\b", above):
        before = above[max(0, use.start() - _LONGEST_TYPE) : use.start()]
        if before[-1:].isalnum() or before.endswith("_"):
            continue
        if declared := re.search(r"\b([A-Z]\w*)(?:<.*>)?[ *&]+$", before):
            found.append(declared[1])
        elif after := re.compile(typed_after).match(above, use.start()):
            value = re.split(r"[(,){;]", after[1])[0]
            called = NAME.findall(value)[-1:] if after[1][len(value) :].startswith("(") else []
            found += TYPE_NAME.findall(value) or called
    return list(dict.fromkeys(reversed(found)))[:_MAX_DECLARATIONS]


def _reference(code: str) -> Reference | None:
    code = code[-_LONGEST_REFERENCE:]
    found = _REFERENCE.search(code)
    if not found or not found[0] or _DECLARING.search(code):
        return None
    return Reference(found[3] or "", found[1] or "", bool(found[2]))


def _calls(above: str, below: str) -> dict[str, float]:
    weights: dict[str, float] = defaultdict(float)
    for use in _USE.finditer(above + below):
        if len(use[1] or "") < 2:  # not a definition
            name = f".{use[2]}" if use[1] else use[2]
            weights[name] += 1 / (1 + abs(use.start() - len(above)) / _HALF_WEIGHT)
    return dict(Counter(weights).most_common(_MAX_CALLS))


def _is_header(line: str) -> bool:
    opens_block = line.rstrip().endswith((":", "{", ",", "("))
    return opens_block and NAME.findall(line)[0] not in ("if", "for", "while")

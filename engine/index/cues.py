"""What the text around a cursor says about the definitions that it needs."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.index.definition import NAME, words_of
from spanfill.engine.index.imports import Import, read_imports
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.outline import outer_rows_by_indentation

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
_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_DECLARING = re.compile(r"\b(?:def|class|function|func|fn|fun|struct|let|const|var|local|for|as)\s+\w*$")
_NO_CALLS = re.compile(r"\s*(?:/?\* |/\*\*|(?:from|import|package|(?:async |pub )?(?:def|fn)) [^:{]*$)")
_CLASS_LINE = re.compile(
    r"\b(?:class|impl|trait|interface|object|struct)\b(.*)|^func \((.*?)\)|^(\w+)\.proto"
)
_TYPE_NAME = re.compile(r"\b_?[A-Z]\w*")
_HALF_WEIGHT_CHARACTERS = 500  # a call this far from the cursor counts half
_MAX_NAMES = 60
_MAX_TERMS = 20


@dataclass(frozen=True)
class Surroundings:
    """Read once, when the cursor reaches a line."""

    above: str
    imports: tuple[Import, ...]
    unused: frozenset[str]  # aliases that are imported, and as yet not used
    calls: dict[str, float]  # by `name` or `.name`; the more often and the nearer, the greater
    echoes: dict[str, float]  # calls made elsewhere between lines like those around the cursor; 0 to 1
    names: frozenset[str]  # all that are in the window
    near_names: frozenset[str]
    scopes: frozenset[str]  # names on the lines that enclose the cursor
    classes: tuple[str, ...]  # the enclosing class, and those that it extends
    comment: list[str]  # words of the comment just above the line
    topic: list[str]  # words of the enclosing function's name, and of the nearest lines
    variables: list[str]  # words of the names in scope
    recent: Sequence[str]  # names on the lines edited last, the latest first


@dataclass(frozen=True)
class Reference:
    """`receiver.name`, or a bare name."""

    name: str
    receiver: str = ""  # empty too if it is an expression
    is_member: bool = False


def read_surroundings(
    head: str, above: str, line: str, below: str, language: Language, recent: Sequence[str]
) -> Surroundings:
    """`head` is the start of the file, or "" if `above` reaches back to it."""
    head_imports, head_code = read_imports(head)
    imports, code = read_imports(above)
    imports = tuple(dict.fromkeys((*head_imports, *imports)))
    names = frozenset(NAME.findall(f"{head_code}\n{code}\n{below}"))
    lines = code[-6_000:].split("\n")[:-1]
    indent = line[: len(line) - len(line.lstrip())]
    # An editor may not have indented the new line yet.
    last = [f"{indent}x"] if indent else []
    outer = [lines[row] for row in outer_rows_by_indentation(lines + last) if row < len(lines)]
    outer = outer if indent else outer[1:] or outer
    nearest = [text for text in lines[-12:] if text.strip()][::-1]
    function = next((found for text in outer if (found := _CALL.search(text)) and _is_term(found[1])), None)
    if function and function.string in nearest:
        nearest = nearest[: nearest.index(function.string) + 1]
    in_scope = " ".join([line, *nearest[:4], function.string if function else "", *nearest[4:8]])
    return Surroundings(
        above=code,
        imports=imports,
        unused=frozenset(found.alias for found in imports if found.alias and found.alias not in names),
        calls=_calls(code, below),
        echoes=_echoes(code[-8_000:], below),
        names=names,
        near_names=frozenset(NAME.findall(code[-1_500:] + below[:500])),
        scopes=frozenset(name for text in outer if _is_header(text) for name in _CALL.findall(text)[:1]),
        classes=_classes(code, indent or (nearest[0] if nearest else "")),
        comment=_terms(words_of(_comment(nearest, language))),
        topic=_terms(words_of(" ".join([function[1] if function else "", line, *nearest[:2], below[:80]]))),
        variables=_terms(words_of(_STRING.sub("", in_scope))),
        recent=recent,
    )


def called_names(text: str) -> list[str]:
    return _CALL.findall(text)


def read_typed(above: str, typed: str, language: Language) -> tuple[Reference | None, Reference | None]:
    """The innermost call that is still open at the cursor, and the name that is being typed."""
    if importing := _IMPORTING.fullmatch(typed):
        return None, Reference(importing[2], importing[1], True)
    code = _STRING.sub("0", typed)
    if _NO_CALLS.match(code) or (language.line_comment and language.line_comment in code):
        return None, None
    quote = next((at for at, character in enumerate(code) if character in language.quotes), None)
    text = _STRING.sub("0", above[-400:]) + code[:quote]
    opened = []
    for bracket in re.finditer(r"[(){}]", text):
        if bracket[0] in "({":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
    # A brace from an earlier line opens a block, whose statements are no arguments of the call around it.
    bound = next((at for at in reversed(opened) if text[at] == "(" or "\n" in text[at:]), None)
    callee = (
        "" if bound is None or text[bound] == "{" else text[max(0, bound - 200) : bound].removesuffix("!")
    )
    return _reference(callee), _reference(code) if quote is None else None


@functools.lru_cache(maxsize=8)
def declared_types(variable: str, above: str) -> list[str]:
    """Type names, and functions whose result it holds, from the variable's last few declarations."""
    name = re.escape(variable)
    typed_after = rf"{name}\b(?: ?:?= ?(?!=)|: ?| [*&]?(?=[\w.]*[A-Z]))(.{{0,80}})"
    found = []
    for use in re.finditer(rf"{name}\b", above):
        before = above[max(0, use.start() - 60) : use.start()]
        if before[-1:].isalnum() or before.endswith("_"):
            continue
        if declared := re.search(r"\b([A-Z]\w*)(?:<.*>)?[ *&]+$", before):
            found.append(declared[1])
        elif after := re.compile(typed_after).match(above, use.start()):
            value = re.split(r"[(,){;]", after[1])[0]
            called = NAME.findall(value)[-1:] if after[1][len(value) :].startswith("(") else []
            found += _TYPE_NAME.findall(value) or called
    return list(dict.fromkeys(reversed(found)))[:3]


def type_names(text: str) -> list[str]:
    return _TYPE_NAME.findall(text)


def _reference(code: str) -> Reference | None:
    found = _REFERENCE.search(code[-200:])
    if not found or not found[0] or _DECLARING.search(code[-200:]):
        return None
    return Reference(found[3] or "", found[1] or "", bool(found[2]))


def _uses(text: str) -> Iterator[tuple[str, int]]:
    """Each call, as `name` or `.name`, and its offset."""
    for found in _USE.finditer(text):
        if len(found[1] or "") < 2:
            yield f".{found[2]}" if found[1] else found[2], found.start()


def _calls(above: str, below: str) -> dict[str, float]:
    weights: Counter[str] = Counter()
    for call, offset in _uses(above + below):
        weights[call] += round(100 / (1 + abs(offset - len(above)) / _HALF_WEIGHT_CHARACTERS))
    return {name: weight / 100 for name, weight in weights.most_common(_MAX_NAMES)}


def _echoes(above: str, below: str) -> dict[str, float]:
    """Code repeats itself: what followed these lines before is likely to follow them again."""
    lines = [line for line in above.split("\n") if line.strip()]
    here = len(lines)
    lines += ["", *(line for line in below.split("\n") if line.strip())]
    names = [frozenset(), frozenset(), *(frozenset(NAME.findall(line)) for line in lines), frozenset()]

    def around(row: int) -> tuple[frozenset[str], ...]:
        return names[row], names[row + 1], names[row + 3]

    echoes: dict[str, float] = {}
    for row, line in enumerate(lines):
        if "(" in line:
            pairs = zip((0.2, 0.5, 0.3), around(row), around(here), strict=True)
            likeness = sum(weight * len(a & b) / len(a | b) for weight, a, b in pairs if a)
            echoes |= {name: likeness for name, _ in _uses(line) if likeness > echoes.get(name, 0.15)}
    return dict(Counter(echoes).most_common(10))


def _is_header(line: str) -> bool:
    return line.rstrip().endswith((":", "{", ",", "(")) and NAME.findall(line)[0] not in (
        "if",
        "for",
        "while",
    )


def _classes(above: str, line: str) -> tuple[str, ...]:
    if not line[:1].isspace():
        return ()
    lines = [*above.split("\n"), line + "x"]
    for row in outer_rows_by_indentation(lines):
        if found := _CLASS_LINE.search(lines[row]):
            return tuple(_TYPE_NAME.findall(found[1] or found[2] or found[3] or ""))
    return ()


def _comment(nearest: list[str], language: Language) -> str:
    """The comment or docstring that ends just above the cursor."""
    marks = tuple(filter(None, (language.line_comment, "/*", "*", '"""')))
    count = next((n for n, line in enumerate(nearest) if not line.lstrip().startswith(marks)), len(nearest))
    return " ".join(nearest[:count])


def _is_term(word: str) -> bool:
    return len(word) > 2 and word not in KEYWORDS


def _terms(words: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(_is_term, words)))[:_MAX_TERMS]

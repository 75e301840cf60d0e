"""Splits code into tokens. Unlike a parser's, these tokens do not depend on the code being right."""

import functools
import re
from typing import NamedTuple

from spanfill.engine.syntax.grammars import load_grammar
from spanfill.engine.syntax.languages import Language

_DEEPEST_INDENT = 400  # characters; a longer start of a line is not searched


class Token(NamedTuple):
    kind: str  # "word", "number", "string" or "mark"; a quote that is never closed is a mark
    text: str
    start: int
    stop: int
    indent: int  # in columns if the token is the first on its line, and otherwise -1


def _quoted(quote: str, across_lines: bool = False) -> str:
    stops = "" if across_lines else r"\n"
    # An escaped quote opens nothing, or a string that is never closed would be scanned once for each.
    return rf"(?<!\\){quote}(?:[^{quote}\\{stops}]|\\[\s\S])*+{quote}"


def _template(depth: int) -> str:
    inner = rf"|{_template(depth - 1)}" if depth else ""
    return rf"`(?:[^`\\$]|\\[\s\S]|\$\{{(?:[^`{{}}]|\{{[^`{{}}]*+\}}{inner})*+\}}|\$)*+`"


_DOUBLE, _SINGLE = _quoted('"'), _quoted("'")
_TRIPLE = r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"""'
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_BLOCK_COMMENT = r"/\*[\s\S]*?(?:\*/|\Z)"
_SLASH_COMMENTS = rf"//[^\n]*|{_BLOCK_COMMENT}"
_NESTED_COMMENTS = rf"/\*(?:[^*/]|\*(?!/)|/(?!\*)|{_BLOCK_COMMENT})*+\*/|{_SLASH_COMMENTS}"
_DIRECTIVE = r"\#[ \t]*(?!include)[a-z]+(?:[^\n\\/]|\\[\s\S]|" + _BLOCK_COMMENT + "|/)*+"
_REGEX = (
    r"(?:(?<=[(,=:\[!&|?;])|(?<=[(,=:\[!&|?;>{\s]\s)|(?<=return\s)|(?<=\n))"
    r"/(?![*/>])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,500}+\]){1,2000}+/[a-z]*"
)
_LONG_BRACKET = r"\[(?P<{0}>=*)\[[\s\S]*?\](?P={0})\]"
_ANY_TRIPLE = _TRIPLE + "|" + _TRIPLE.replace('"', "'")
_C = (
    rf"{_SLASH_COMMENTS}|{_DIRECTIVE}",
    rf'(?:u8|[uUL])?(?:R"(?P<tag>[^(\s]{{0,16}})\([\s\S]*?\)(?P=tag)"|{_DOUBLE}|{_SINGLE})',
)
_SCRIPT = (rf"{_SLASH_COMMENTS}|\A\#![^\n]*", f"{_DOUBLE}|{_SINGLE}|{_template(2)}|{_REGEX}")
_JVM = (_SLASH_COMMENTS, f"{_TRIPLE}|{_DOUBLE}|{_CHARACTER}")
_JSON = (rf"(?<!:)(?:{_SLASH_COMMENTS})|(?<!\S)\#[^\n]*", f"{_DOUBLE}|{_SINGLE}")
_LONG_DOUBLE, _LONG_SINGLE = _quoted('"', True), _quoted("'", True)
# Language id: (comments, strings).
_PATTERNS = {
    "python": (r"\#[^\n]*", rf"(?i:[rbuft]|[bft]r|r[bft])?(?:{_ANY_TRIPLE}|{_DOUBLE}|{_SINGLE})"),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "typescriptreact": _SCRIPT,
    "go": (_SLASH_COMMENTS, f"{_DOUBLE}|{_CHARACTER}|`[^`]*`"),
    "rust": (_NESTED_COMMENTS, rf'[bc]?(?:r(?P<tag>\#*)"[\s\S]*?"(?P=tag)|{_LONG_DOUBLE}|{_CHARACTER})'),
    "java": _JVM,
    "kotlin": (_NESTED_COMMENTS, _JVM[1]),
    "scala": (_NESTED_COMMENTS, _JVM[1]),
    "c": _C,
    "cpp": _C,
    "objective-c": _C,
    "csharp": (f"{_SLASH_COMMENTS}|{_DIRECTIVE}", rf'\$*(?:@\$?"(?:[^"]|"")*+"|{_JVM[1]})'),
    "php": (rf"{_SLASH_COMMENTS}|\#(?!\[)[^\n]*", f"{_LONG_DOUBLE}|{_LONG_SINGLE}"),
    "lua": (
        rf"--{_LONG_BRACKET.format('level')}|--[^\n]*",
        f"{_DOUBLE}|{_SINGLE}|{_LONG_BRACKET.format('tag')}",
    ),
    "shellscript": (r"(?<![^\s;])\#[^\n]*", f"{_LONG_DOUBLE}|'[^']*'"),
    "json": _JSON,
    "jsonl": _JSON,
    "toml": (r"\#[^\n]*", rf"{_ANY_TRIPLE}|{_DOUBLE}|'[^'\n]*'"),
    "yaml": (r"(?<!\S)\#[^\n]*", rf"(?<!\w)(?:{_DOUBLE}|'[^'\n]*')"),
    "css": (_BLOCK_COMMENT, f"{_DOUBLE}|{_SINGLE}"),
    "html": (r"<!--[\s\S]*?(?:-->|\Z)", _DOUBLE),
}
_NUMBER = r"\d(?:[eE][+-]\d|\w|\.(?![.A-Za-z_])|\.[eEfF]\b)*"
_MARK = r"\.\.[.=]?|[=!]==|>>>=?|(?:<<|>>|\*\*|//|&&|\|\||\?\?)=?|\+\+|--|->|=>|::|\?\.|[-+*/%&|^<>=!:]=|\S"
_WORDS = {"rust": r"'?[^\W\d]\w*", "c": r"\#?[^\W\d]\w*", "cpp": r"\#?[^\W\d]\w*", "python": r"[^\W\d]\w*"}
# Grammars read these as names or as literals, but they behave as keywords.
_KEYWORD_LIKE = (
    "true false null nil None True False this self super undefined int char bool void float double"
)


def lex(text: str, language: Language, start: int = 0, stop: int | None = None) -> list[Token]:
    """Leaves out comments. `text` has LF line ends, and `start` is not inside a token."""
    tokens = []
    line = text.rfind("\n", 0, start) + 1
    last = start if start - line > _DEEPEST_INDENT or text[line:start].strip() else -1
    for found in _lexer(language).finditer(text, start, len(text) if stop is None else stop):
        kind = found.lastgroup
        if kind is None or kind == "comment":
            continue
        begin, indent = found.start(), -1
        line_break = text.rfind("\n", max(last, 0), begin)
        if line_break >= 0 or last < 0:
            lead = text[line_break + 1 : begin]
            indent = len(lead[: len(lead) - len(lead.lstrip())].expandtabs(4))
        last = found.end()
        tokens.append(Token(kind, found[0], begin, last, indent))
    return tokens


@functools.cache
def grammar_tokens(language: Language) -> frozenset[str]:
    """The keywords and the punctuation of the language."""
    grammar = load_grammar(language)
    if grammar is None:
        return frozenset()
    kinds = (
        grammar.node_kind_for_id(kind) or ""
        for kind in range(grammar.node_kind_count)
        if grammar.node_kind_is_visible(kind) and not grammar.node_kind_is_named(kind)
    )
    return frozenset(kind for kind in kinds if re.fullmatch(r"[A-Za-z]\w+|[^\w\s]{1,3}", kind))


@functools.cache
def keywords(language: Language) -> frozenset[str]:
    return frozenset(filter(str.isidentifier, grammar_tokens(language))).union(_KEYWORD_LIKE.split())


@functools.cache
def delimiter_pattern(language: Language) -> re.Pattern[str]:
    """Comments, strings, brackets and lone quotes alone, which is several times faster than `lex`."""
    return re.compile(rf"{_literals(language)}|(?P<mark>[][(){{}}{language.quotes}])")


@functools.cache
def _lexer(language: Language) -> re.Pattern[str]:
    word = _WORDS.get(language.id, r"(?:[^\W\d]|\$)[\w$]*")
    number = _NUMBER.replace(r"|\w|", r"|\w|'(?=\w\w)|") if language.id in ("c", "cpp") else _NUMBER
    return re.compile(f"{_literals(language)}|(?P<word>{word})|(?P<number>{number})|(?P<mark>{_MARK})")


def _literals(language: Language) -> str:
    line_comment = re.escape(language.line_comment) + r"[^\n]*" if language.line_comment else "(?!)"
    usual = f"{_ANY_TRIPLE}|{_DOUBLE}|{_SINGLE}" if language.quotes else "(?!)"
    comments, strings = _PATTERNS.get(
        language.id, (_SLASH_COMMENTS if language.line_comment == "//" else line_comment, usual)
    )
    return f"(?P<comment>{comments})|(?P<string>{strings})"

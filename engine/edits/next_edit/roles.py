"""What a line or a name seems to be, from the line alone. These are evidence for the gate, not facts."""

import functools
import re
from typing import Literal

from spanfill.engine.edits.next_edit.differences import is_word, tokens_of
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.languages import Language

# The limits are chosen, not fitted.
_MAX_USES = 100  # of a name, among which its bindings are sought
_FUNCTION_LINES = 100
_DECLARERS = (
    "def class let const var val func fn fun function type interface struct enum trait mod mut as for"
)
_LEADERS_OF_A_USE = (
    "return new throw throws raise await yield if elif else while in of not and or is case match assert with "
    "extends implements instanceof typeof go defer range del from impl"
)
_DECLARES, _LEADS_A_USE = frozenset(_DECLARERS.split()), frozenset(_LEADERS_OF_A_USE.split())
_IMPORT = re.compile(r"\s*(?:import\b|from \S+ import\b|(?:pub )?use |export .* from |#include|using )")
_GO_IMPORT = re.compile(r'(?:import |\t)(?:(?!return)(\w+) )?"(?:[\w.-]+/)*?(\w+)(?:/v\d+)?"')
_HEADER = re.compile(
    r"\s*(?:[\w()]+ )*(?:def|fn|func|fun|function)\b"
    r"|\s*(?!(?:if|for|while|switch|catch|return|else|new|try|match|await)\b)"
    r"(?:[\w<>\[\],.?@]+ )*#?\w+(?:<.*>)?"
    r"\((?:(?!=>|->|['\"]).)*\)[^(){}=;]*\{\s*\}?$"
    r"|\s*(?:public|private|protected|static|abstract)\b[^=]*\("
    r"|.*\b(?:const|let) \w+ = (?:async )?\(.*=>"
)
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"?|(?<![&<\w])[bfr]?'(?:[^'\\]|\\.)*'?|`[^`]*`?)""")
_INTERPOLATED = re.compile(r"\{[^{}]*$")


def is_import(line: str) -> bool:
    return bool(_IMPORT.match(line) or _GO_IMPORT.fullmatch(line))


@functools.lru_cache(maxsize=4096)
def is_header(line: str) -> bool:
    """Whether it starts the definition of a function."""
    return "(" in line and bool(_HEADER.match(line))


def zone(line: str, offset: int, language: Language) -> Literal["comment", "string", "code"]:
    before = line[:offset]
    comment = language.line_comment
    if line.lstrip().startswith(("* ", "/*")) or (comment and comment in _QUOTED.sub("", before)):
        return "comment"
    for quoted in _QUOTED.finditer(line):
        if quoted.start() < offset < quoted.end():
            return "code" if _INTERPOLATED.search(before, quoted.start()) else "string"
    return "code"


def callee(line: str, offset: int) -> str:
    """The token before the innermost bracket that is open there, if that is on the line."""
    tokens, names = tokens_of(line[:offset]), []
    for at, text in enumerate(tokens.texts):
        if text in CLOSER_OF:
            names.append(tokens.at(at - 1))
        elif text in OPENER_OF:
            del names[-1:]
    return names[-1] if names else ""


@functools.lru_cache(maxsize=4096)
def binds(line: str, name: str, language: Language) -> bool:
    """Whether the line gives the name its meaning."""
    if language.id == "go" and (package := _GO_IMPORT.fullmatch(line)):
        return name == (package[1] or package[2])
    tokens = tokens_of(line)
    for at in (at for at, text in enumerate(tokens.texts) if text == name):
        before, after = tokens.at(at - 1), tokens.at(at + 1)
        if zone(line, tokens.starts[at], language) != "code":
            continue
        if before in _DECLARES or (is_import(line) and after not in (".", "::")):
            return True
        if before == ".":
            if after == "=" and tokens.at(at - 2) == "self":
                return True
            continue
        starts_an_item = before in ("(", ",") and is_header(line)
        follows_a_type = (is_word(before) and before not in _LEADS_A_USE) or before in (">", "]")
        leads = set(tokens.texts[:at])
        is_target = {"=", ":="} & set(tokens.texts[at:]) and not leads & {"=", ":=", "."}
        if (
            (starts_an_item and (not name[0].isupper() or after in (":", ",", ")", "=")))
            or (follows_a_type and after in ("=", ";", ",", ")", "(", ":") and not leads & _DECLARES)
            or (after == "(" and is_header(line) and "(" not in tokens.texts[2:at])
            or (
                is_target
                and after in ("=", ":=", ",", ":", "}", "]", ")")
                and ("(" not in leads or "let" in leads)
            )
            or (at == 0 and after in (":", "?"))
        ):
            return True
    return False


def scope_start(page: Page, row: int) -> int:
    """The row of the last function's header, or else some way up."""
    headers = (at for at in range(row, row - _FUNCTION_LINES, -1) if is_header(page.line(at)))
    return next(headers, row - _FUNCTION_LINES // 3)


def binding_rows(page: Page, name: str) -> list[int]:
    if name not in page.bindings:
        rows = page.rows_with(name)[:_MAX_USES]
        page.bindings[name] = [row for row in rows if binds(page.lines[row], name, page.language)]
    return page.bindings[name]

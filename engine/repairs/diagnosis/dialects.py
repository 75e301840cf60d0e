"""Recognises valid text that a language's parsers reject: templates, other languages and macros."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.result import Problem
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.lines import lines_around

C_FAMILY = ("c", "cpp", "objective-c")
SCRIPTS = ("javascript", "typescript", "typescriptreact")
_HEAD = 4_000  # characters in which a file says what it is
_MAX_LINE = 240
_LONG_LINE = re.compile(rf"^(.{{{_MAX_LINE}}}).+", re.MULTILINE)
_CONFLICT = re.compile(r"^<{7}(?: .*)?$|^>{7} .+$", re.MULTILINE)
_TEMPLATE_NAME = re.compile(r"\{\{.*\}\}|\.(?:tmpl|tpl|template|j2|jinja2?|in|erb|ejs|mako)\.\w+$")
_TEMPLATE_TAG = re.compile(
    r"\{%[-+]?\s*\w+.*%\}|<%[-=_#@]?\s.*%>|<%=.*%>|\{\{[-~]?\s*(?:[#/^>]\s*\w|\.[A-Z]|end\b|cookiecutter\b).*\}\}"
    r"|\{#.*#\}|^[ \t]*%\s*end(?:if|for)\b|^[ \t]*#(?:foreach|set)\s*\(|<#(?:if|list)\b",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"\{\{\{?[-~]? *[\w.$]+(?: *\|[^{}]*|\([^{}]*\)| [\w. ]+)? *[-~]?\}\}|@\w+@|%\w+%")
_DOLLAR_PLACEHOLDER = re.compile(r"\$\{[\w.:-]+\}")
_PYTHON_PLACEHOLDER = re.compile(r"\$[A-Za-z_]\w|%\(\w+\)[sdr]")
_SHELL_LIKE = ("shellscript", "makefile", "dockerfile", "perl", "php", "hcl")
_MARKUP = re.compile(r"\s*(?:<\?xml\b|<!DOCTYPE\b|<TS\b|<html\b)", re.IGNORECASE)
_SHEBANG = re.compile(
    r"#!.*?\b(python2|zsh|fish|t?csh|ksh|tclsh|wish|expect|perl|ruby|node|python|(?:ba)?sh)\b"
)
_SHEBANG_LANGUAGES = {"python": ("python",), "perl": ("perl",), "ruby": ("ruby",), "node": SCRIPTS}
# Language id: (what the text is instead, its marks in the code).
_DIALECTS = {
    "javascript": (
        "JavaScript with Flow or TypeScript types, or with proposed syntax",
        r"^[ \t]*(?:import|export) type(?:of)? |^[ \t]*(?:export )?(?:opaque |declare )?type \w+(?:<.*>)? *="
        r"|^[ \t]*declare (?:var|function|class|module|export)\b|^[ \t]*(?:export )?interface \w+.*\{"
        r"|\bfunction\b[ \w$*]*(?:<.*>)?\((?:\s*[\w$]+\??: *[?\w{(]|[^()]*\): *[?\w{])"
        r"|\b(?:const|let|var) [\w$]+: *[?\w].*=|\([\w$]+\??: *[?\w][^()]*\)(?:: [^=]+)? *(?:=>|\{)"
        r"| \|> |= *do \{|::[\w$]|^[ \t]*\.(?:pragma|import) |^[ \t]*#(?:if|ifdef|ifndef|include|endif)\b",
    ),
    "shellscript": (
        "zsh, or a script with data after its end",
        r"^[ \t]*(?:setopt|autoload|emulate|zstyle|zmodload|compdef|@test) |\$\{[(+=~^]|\bZSH_VERSION\b"
        r"|^(?:exit\b|exec +[^\d<>{ ]).*\n\s*\S",
    ),
    "python": ("Cython", r"^[ \t]*(?:cp?def|ctypedef|cimport) \w|^from [\w.]+ cimport "),
    "c": ("Objective-C", r"^[ \t]*@(?:interface|protocol|class|implementation)\b"),
    "objective-c": ("MATLAB or Mathematica", r"^[ \t]*(?:function\b|classdef\b|%|\(\*|end\s*$)"),
    "lua": (
        "Luau, or another dialect of Lua",
        r"^[ \t]*(?:(?:export )?type \w+.*=|continue\s*$|global \w)"
        r"|\blocal \w+ *: *\w|\bfunction\b.*\(\w+: | [-+*/]= |!=|[=(,] *if ",
    ),
    "perl": ("Prolog", r"^[ \t]*:- |\) :-"),
}
_MACRO_LIKE = re.compile(
    r"\b(?:[A-Z][A-Z0-9_]{2,}|_\w+|[A-Za-z]\w*_[A-Z]{2,}\w*|\w*(?:for_?each|FOREACH)\w*|(?:PRI|SCN)\w+)\b"
)
# It derails the parse of the whole class, so its faults may lie far from it.
_CLASS_MACRO = re.compile(r"\b(?:class|struct) [A-Z][A-Z0-9_]{2,} \w+ *(?:[:{]|final\b|$)", re.MULTILINE)
_CONSTANT = re.compile(r"NULL|EOF|[A-Z0-9]+_(?:MAX|MIN)|EXIT_[A-Z]+")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)


def refuse_conflict(text: str) -> None:
    if ("<<<<<<<" in text or ">>>>>>> " in text) and (found := _CONFLICT.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise Unchecked(
            SkipCause.CONFLICT, f"it has merge-conflict markers (line {line}); resolve the conflict first"
        )


def refuse_foreign(text: str, language: Language, filename: str, faults: Sequence[Problem]) -> None:
    """Raises Unchecked if the text, which has faults, is not plain code in `language`."""
    refuse_conflict(text)
    head = text[:_HEAD]
    if language.id not in ("html", "php") and _MARKUP.match(head):
        raise Unchecked(SkipCause.FOREIGN, f"it is XML or HTML, not {language.id}")
    if shebang := _SHEBANG.match(head):
        program = shebang[1]
        if language.id not in _SHEBANG_LANGUAGES.get(program, ("shellscript",) * (program in ("sh", "bash"))):
            raise Unchecked(SkipCause.FOREIGN, f"its first line says that it is a {program} script")
    if language.id == "javascript" and re.search(r"@(?:no)?flow\b", head):
        raise Unchecked(SkipCause.FOREIGN, "it is JavaScript with Flow types")
    code = _code_only(text, language)
    name, marks = _DIALECTS.get(language.id, ("", "(?!)"))
    if re.search(marks, _cut_lines(code), re.MULTILINE):
        raise Unchecked(SkipCause.FOREIGN, f"it looks like {name}")
    # With a backtick lost, a template literal's own `${name}` stands outside any string.
    has_dollars = language.id in _SHELL_LIKE or (language.id in SCRIPTS and "`" in text)
    placeholders = [_PLACEHOLDER, *[_DOLLAR_PLACEHOLDER] * (not has_dollars)]
    placeholders += [_PYTHON_PLACEHOLDER] * (language.id == "python")
    near = "\n".join(_near(code, fault, 0) for fault in faults)
    tagged = _TEMPLATE_TAG.search(_cut_lines(code)) or _TEMPLATE_NAME.search(PurePath(filename).as_posix())
    if tagged or any(placeholder.search(near) for placeholder in placeholders):
        raise Unchecked(SkipCause.FOREIGN, "it looks like a template")


def refuse_macros(text: str, language: Language, faults: Sequence[Problem]) -> None:
    """Raises Unchecked if a macro may explain one of the faults of a text in C or its kin."""
    defined = {
        name: bool(re.fullmatch(r"\s+\(?-?\d[\w.]*\)?\s*", body)) for name, body in _DEFINE.findall(text)
    }
    code = _code_only(text, language)
    for fault in faults:
        near = _near(code, fault, 1)
        names = {*_MACRO_LIKE.findall(near), *(defined.keys() & re.findall(r"\w+", near))}
        macros = [name for name in names if not defined.get(name) and not _CONSTANT.fullmatch(name)]
        macros += _CLASS_MACRO.findall(code, 0, fault.stop)
        if macros or re.search(r"^[ \t]*#[ \t]*(?!include)", _near(text, fault, 1), re.MULTILINE):
            raise Unchecked(SkipCause.FOREIGN, "it uses macros, which the parser cannot expand")


def _near(text: str, fault: Problem, lines: int) -> str:
    start, stop = lines_around(text, fault.start, fault.stop, lines, lines)
    if fault.start - text.rfind("\n", 0, fault.start) > _MAX_LINE:
        start = fault.start - _MAX_LINE // 2
    return _cut_lines(text[start : min(stop, fault.stop + _HEAD)])


def _cut_lines(text: str) -> str:
    """The patterns above backtrack, and would take minutes over one minified line."""
    return _LONG_LINE.sub(r"\1", text)


def _code_only(text: str, language: Language) -> str:
    """With strings and comments blanked. Offsets stay, and so do comments that may be a template's."""
    pieces: list[str] = []
    done = 0
    for token in lex(text, language):
        gap = text[done : token.start]
        kept = len(gap) < 2 or gap.isspace() or (pieces and pieces[-1] == "{" and gap[0] == "#")
        pieces += [gap if kept else re.sub(".", " ", gap)]
        pieces += [re.sub(".", '"', token.text) if token.kind == "string" else token.text]
        done = token.stop
    return "".join(pieces) + re.sub(".", " ", text[done:])

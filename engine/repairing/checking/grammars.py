"""Diagnoses the languages that only tree-sitter judges, and decides how far to believe it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from spanfill.engine.errors import InputError
from spanfill.engine.repairing.brackets import CLOSER_OF, pair_brackets, suspect
from spanfill.engine.repairing.checking.checker import Reading
from spanfill.engine.repairing.checking.dialects import C_FAMILY, CONDITIONAL, excuse, refuse_foreign
from spanfill.engine.repairing.checking.trees import TreeChecker
from spanfill.engine.repairing.lexing import Token, lex
from spanfill.engine.repairing.plain import line_bounds
from spanfill.engine.repairing.result import Problem
from spanfill.engine.syntax.languages import Language, language_for_id

MAX_NESTING = 200  # open brackets; Python's own limit
# Any fault is believed of these grammars, apart from their known gaps.
_COMPLETE = ("javascript", "go", "java", "lua")
# Of these, only a fault that the tokens alone confirm. Of all others, none.
_CONFIRMABLE = (
    *_COMPLETE,
    "typescript",
    "typescriptreact",
    "rust",
    "csharp",
    "php",
    "c",
    "cpp",
    "css",
    "kotlin",
)
_NEEDS_SEMICOLONS = ("rust", "csharp", "php")
_NEEDS_OPERAND = frozenset(("=", "==", "!=", "===", "!==", "+=", "-=", "||", "/", "%"))
_TYPED = TreeChecker(language_for_id("typescriptreact"))
_CPP_MARKS = re.compile(
    r"^\s*(?:(?:class|namespace|using|constexpr|virtual) \w|template *<|public:|namespace *\{)|\w::\w",
    re.MULTILINE,
)


def read_with_grammar(text: str, language: Language, filename: str) -> Reading | None:
    """None if the text is valid. Raises InputError if it cannot be judged."""
    checker = TreeChecker(language)
    if not (faults := checker.faults(text)):
        return None
    if language.id == "c" and not filename.endswith(".c") and _CPP_MARKS.search(text):
        return read_with_grammar(text, language_for_id("cpp"), filename)
    if language.id == "typescript" and "</" in text and not _TYPED.faults(text):
        return None
    refuse_foreign(text, language, filename, faults)
    if language.id == "javascript" and re.search(r": \w|<[A-Z]", text) and not _TYPED.faults(text):
        raise InputError("it looks like JavaScript with Flow or TypeScript types")
    tokens = lex(text, language)
    depths = itertools.accumulate((t.text in CLOSER_OF) - (t.text in CLOSER_OF.values()) for t in tokens)
    if max(depths, default=0) > MAX_NESTING:
        raise InputError(f"nested too deeply: more than {MAX_NESTING} open brackets")
    lone = _lone_bracket(text, tokens, language)
    doubt = excuse(text, language, faults)
    if doubt and not lone:
        raise InputError(doubt)
    # A lone brace sets off faults far from itself. Other faults of a complete grammar are where they seem.
    if lone and (doubt or len(faults) == 1 or language.id not in _COMPLETE or text[lone.start] in "{}"):
        return Reading((lone,), language, checker, text, one_fix_only=bool(doubt))
    problems: dict[int, Problem] = {}
    for fault in faults:
        sure = language.id in _COMPLETE or _is_confirmed(text, language, fault)
        if fault is faults[0] and "\n" in text[fault.start : fault.stop].strip():
            stuck = min(checker.stuck_at(text, fault), len(text.rstrip()) - 1)
            fault = replace(fault, start=stuck, stop=len(text))
        start, stop = line_bounds(text, fault.start)
        problems.setdefault(start, replace(fault, stop=min(fault.stop, stop), sure=sure))
    return Reading(tuple(problems.values()), language, checker, text)


def allows_safe_fixes(language: Language) -> bool:
    """In C and its kin, a macro from another file can make any text valid, and any fix wrong."""
    return language.id not in C_FAMILY


def _lone_bracket(text: str, tokens: Sequence[Token], language: Language) -> Problem | None:
    """No dialect or newer syntax leaves a bracket unpaired, so this holds whatever the grammar lacks."""
    if language.id not in _CONFIRMABLE or any(token.text in "\"'`\\" for token in tokens):
        return None  # a stray quote or backslash: some literal was misread, and its brackets with it
    if language.id in (*C_FAMILY, "csharp") and (CONDITIONAL.search(text) or "define" in text):
        return None
    if language.id == "php" and re.search(r"<<<|\?>\s*\S", text):
        return None
    if not (found := suspect(tokens, pair_brackets(tokens))):
        return None
    bracket = found[0]
    message = (
        f"`{bracket.text}` was never closed" if bracket.text in CLOSER_OF else f"unmatched `{bracket.text}`"
    )
    return Problem(bracket.start, bracket.stop, message)


def _is_confirmed(text: str, language: Language, fault: Problem) -> bool:
    if language.id not in _CONFIRMABLE or language.id in (*C_FAMILY, "css", "kotlin"):
        return False
    start, stop = line_bounds(text, fault.start)
    if fault.message == "expected `;`" and not text[fault.start : stop].partition("//")[0].strip():
        return language.id in _NEEDS_SEMICOLONS
    tokens = lex(text, language, max(start, fault.start - 200), min(stop, fault.stop + 200))
    return any(
        (
            left.text in _NEEDS_OPERAND
            and right.text in (";", ")", ",", "]", "=")
            and left.stop >= fault.start - 2
        )
        or (left.kind in ("number", "string") and right.kind in ("number", "string"))
        for left, right in itertools.pairwise(tokens)
    )

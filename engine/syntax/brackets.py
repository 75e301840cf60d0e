"""Finds what is open at the end of a text. Unlike a parser, it is not thrown by half-typed code."""

import functools
import re
from dataclasses import dataclass

from spanfill.engine.syntax.languages import Language

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Nesting:
    openers: tuple[tuple[int, str], ...]  # (offset, bracket), the outermost first
    faults: int  # closers that match nothing, and strings that a line break cuts off
    quote: str = ""  # of the string that the text ends in
    in_comment: bool = False

    @property
    def imbalance(self) -> int:
        return len(self.openers) + self.faults + bool(self.quote)

    def closers(self, after: int = 0, before: float = float("inf")) -> str:
        """What closes the brackets that were opened between these offsets."""
        return "".join(CLOSER_OF[bracket] for at, bracket in reversed(self.openers) if after <= at < before)


def nesting_of(text: str, language: Language) -> Nesting:
    openers: list[tuple[int, str]] = []
    faults, quote, in_comment = 0, "", False
    for token in _tokens(language).finditer(text):
        at_end = token.end() == len(text)
        if token["comment"] is not None:
            in_comment = at_end and not token[0].endswith("*/")
        elif mark := token["long"] or token["short"]:
            if not (token["long_end"] or token["short_end"]):
                quote, faults = (mark, faults) if at_end else ("", faults + 1)
        elif token[0] in CLOSER_OF:
            openers.append((token.start(), token[0]))
        elif openers and CLOSER_OF[openers[-1][1]] == token[0]:
            openers.pop()
        elif len(token[0]) == 1:
            faults += 1
    return Nesting(tuple(openers), faults, quote, in_comment)


@functools.cache
def _tokens(language: Language) -> re.Pattern[str]:
    comments = [re.escape(language.line_comment) + r"[^\r\n]*"] if language.line_comment else []
    if language.line_comment == "//":
        comments.append(r"/\*.*?(?:\*/|\Z)")
    long_marks = [mark if mark == "`" else mark * 3 for mark in language.quotes]
    short_marks = [mark for mark in language.quotes if mark != "`"]
    comment, long, short = ("|".join(options) or "(?!)" for options in (comments, long_marks, short_marks))
    return re.compile(
        rf"(?P<comment>{comment})"
        rf"|(?P<long>{long})(?:\\.|(?!(?P=long)).)*+(?P<long_end>(?P=long))?"
        rf"|(?P<short>{short})(?:\\\r\n|\\.|(?!(?P=short))[^\r\n])*+(?P<short_end>(?P=short))?"
        r"|'\\?[][(){}\"]'|[][(){}]",  # a character literal, where a lone ' starts no string
        re.DOTALL,
    )

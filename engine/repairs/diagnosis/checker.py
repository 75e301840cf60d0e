"""What the search needs from a parser, and what a diagnosis hands to it."""

import re
from dataclasses import dataclass
from typing import Protocol

from spanfill.engine.repairs.result import FaultKind, Problem
from spanfill.engine.syntax.languages import Language

WHOLE_UP_TO = 5_000  # characters; edits of a longer text are first tried on an excerpt

# Parsers have no codes for their errors, so their messages are classified here and nowhere else.
_KINDS = {
    FaultKind.LEXICAL: "^(?:unmatched|closing paren|unterm|invalid (?:char|dec)|leading zeros)|never closed$",
    FaultKind.EMPTY_BLOCK: "(?i)expected an indented block",
    FaultKind.INDENTATION: "(?i)indent",
    FaultKind.MISPLACED: "outside|in loop",
    FaultKind.LONE_TRY: "'except' or 'finally'",
    FaultKind.BAD_ESCAPE: "unicodeescape",
}


def parsers_problem(start: int, stop: int, message: str) -> Problem:
    kind = next((kind for kind, words in _KINDS.items() if re.search(words, message)), FaultKind.OTHER)
    return Problem(start, stop, message, kind=kind)


class Checker(Protocol):
    overhead: int  # what one call costs before it reads anything, in characters parsed

    def faults(self, text: str) -> list[Problem]:
        """In order; perhaps only the first. Raises Unchecked if the text is beyond the parser."""

    def stuck_at(self, text: str, fault: Problem) -> int:
        """Where the parser could go no further, given its first fault. The cause is seldom later."""


@dataclass(frozen=True)
class Reading:
    """A text with problems, and how to repair it."""

    problems: tuple[Problem, ...]
    language: Language  # a header may turn out to be C++
    checker: Checker
    text: str  # what the checker is to read: lines that are not the language's own are blanked, in place
    one_fix_only: bool = False  # further faults may be the parser's own, so they must not be worked on

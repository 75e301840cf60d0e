"""What the search needs from a parser, and what a diagnosis hands to it."""

from dataclasses import dataclass
from typing import Protocol

from spanfill.engine.repairs.result import Problem
from spanfill.engine.syntax.languages import Language


class Checker(Protocol):
    overhead: int  # what one call costs before it reads anything, in characters parsed

    def faults(self, text: str) -> list[Problem]:
        """In order; perhaps only the first. Raises InputError if the text is beyond the parser."""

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

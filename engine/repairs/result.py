"""What a repair finds and proposes. Offsets count characters in the text that was given."""

from dataclasses import dataclass, replace
from enum import StrEnum

from spanfill.engine.text.edits import Edit


@dataclass(frozen=True)
class Problem:
    start: int
    stop: int
    message: str
    code: str = "syntax"  # or "schema", or "check"
    sure: bool = True  # False if the parser may be the one that is wrong; editors never show those
    subject: str = ""  # the path of a value that a schema rejects


class Doubt(StrEnum):
    """Why a fix is not safe. Of several, the one that is listed first counts."""

    LOSES_CONTENT = "it removes a name, a number or a string"
    CHANGES_STRING = "it changes the value of a string"
    CUT_OFF = "the text may have been cut off"
    PYTHON_2 = "the file needs more than new syntax to run on Python 3"
    GUESS = "it is a guess"
    RIVAL = "another reading is close"
    UNCONFIRMED = "only a grammar vouches for it, which knows no macros and not every literal"


@dataclass(frozen=True)
class Fix:
    """Verified by the parser. Only a safe one is applied without being asked for by name."""

    title: str
    edits: tuple[Edit, ...]  # in order, and not overlapping
    safe: bool
    confidence: float = 0.0
    subjects: tuple[str, ...] = ()  # of the problems that it mends, which may be far from its edits
    doubt: Doubt | None = None  # of an unsafe fix, where it is known
    unwraps: bool = False  # it only drops the prose and fences around a document

    def moved(self, distance: int) -> "Fix":
        return replace(self, edits=tuple(edit.moved(distance) for edit in self.edits))

    def doubted(self, *doubts: Doubt | None) -> "Fix":
        """Unsafe, if there is any doubt."""
        gravest = next((doubt for doubt in Doubt if doubt in (self.doubt, *doubts)), None)
        return replace(self, safe=False, doubt=gravest) if gravest else self


@dataclass(frozen=True)
class Repair:
    text: str  # with `fixes` applied; the original if there are none
    problems: tuple[Problem, ...] = ()  # of the original
    fixes: tuple[Fix, ...] = ()  # applied; their edits refer to the original and do not overlap
    withheld: tuple[Fix, ...] = ()  # unsafe ones, left out because they were not allowed
    remaining: tuple[Problem, ...] = ()  # of `text`
    skipped: str = ""  # why the text was not checked; if set, it must not be called clean

"""What a repair finds and proposes. Offsets count characters in the text that was given."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.text.edits import Edit


class FaultKind(Enum):
    """What a parser's message means, as far as the search for a fix cares."""

    OTHER = auto()
    LEXICAL = auto()  # of brackets, quotes, characters or numbers
    EMPTY_BLOCK = auto()
    INDENTATION = auto()
    MISPLACED = auto()  # such as `return` outside a function
    LONE_TRY = auto()
    BAD_ESCAPE = auto()
    BARE_GENERATOR = auto()


@dataclass(frozen=True)
class Problem:
    start: int
    stop: int
    message: str
    code: str = "syntax"  # or "schema", or "check"
    sure: bool = True  # False if the parser may be the one that is wrong; editors never show those
    subject: str = ""  # the path of a value that a schema rejects
    kind: FaultKind = FaultKind.OTHER
    region: str = ""  # the notebook cell or the row's field that it is in


@dataclass(frozen=True)
class Proposal:
    """A change that may mend a fault, and has yet to be verified."""

    title: str
    edits: tuple[Edit, ...]
    cost: float  # of the mistake that it undoes, in nats: the rarer the mistake, the higher
    conservative: bool = False  # it neither makes up nor drops a name, a value or an operator
    guess: tuple[int, int] | None = None  # the part of its one edit's text that is a guessed name or value
    dropped_words: int = 0
    is_python2: bool = False  # it converts a statement, and so shows that the file is Python 2


class Doubt(StrEnum):
    """Why a fix is not safe. Of several, the one that is listed first counts."""

    DROPS_TEXT = "it drops text that was pasted along with the code"
    LOSES_CONTENT = "it removes a name, a number or a string"
    CHANGES_STRING = "it changes the value of a string"
    CUT_OFF = "the text may have been cut off"
    PYTHON_2 = "the file needs more than new syntax to run on Python 3"
    GUESS = "it is a guess"
    RIVAL = "another reading is close"
    UNCONFIRMED = "only a grammar vouches for it, which knows no macros and not every literal"
    IN_DOCS = "code in docs may be incomplete on purpose"


@dataclass(frozen=True)
class Fix:
    """Verified by the parser. Only a safe one is applied without being asked for by name."""

    title: str
    edits: tuple[Edit, ...]  # in order, and not overlapping
    safe: bool
    confidence: float = 0.0
    subjects: tuple[str, ...] = ()  # of the problems that it mends, which may be far from its edits
    doubt: Doubt | None = None  # of an unsafe fix, where it is known
    unwraps: bool = False  # it only takes off a pasted form, such as a fence and its prose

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
    skip_cause: SkipCause | None = None

    @classmethod
    def unchecked(cls, text: str, error: Unchecked) -> "Repair":
        return cls(text, skipped=str(error), skip_cause=error.cause)

"""What a repair finds and proposes. Offsets count characters in the text that was given."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.text.edits import Edit, apply_edits


class FaultKind(Enum):
    """What a parser's message means, as far as the search for a fix cares."""

    OTHER = auto()
    LEXICAL = auto()  # of brackets, quotes, characters or numbers
    EMPTY_BLOCK = auto()
    INDENTATION = auto()
    MISPLACED = auto()  # such as `return` outside a function
    LONE_TRY = auto()
    BAD_ESCAPE = auto()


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


class FixKind(StrEnum):
    """What a fix does, as reports and `--extend-safe-fixes` name it. The later, the more it presumes."""

    PASTE = "paste"  # takes off a pasted form: a fence, prompts, line numbers, curly quotes
    SYNTAX = "syntax"  # changes marks, keywords or indentation, in the one way that is likely
    SYNTAX_GUESS = "syntax-guess"  # makes up or drops content to make the text parse, or has a close rival
    DOUBLED_LINE = "doubled-line"  # deletes one of two equal lines
    LOST_LINE = "lost-line"  # puts back a line, or the rest of one
    SCHEMA = "schema"  # changes a key or a value so that a document fits its schema
    IMPORT = "import"  # adds an import or an include
    MISSPELLING = "misspelling"  # replaces an unknown name with a known one that is spelt much like it
    SUGGESTION = "suggestion"  # any other edit that a compiler or a linter proposed itself
    LOGIC = "logic"  # changes what the code does; never safe


class UnsafeReason(StrEnum):
    """Why a fix is not safe, the gravest first."""

    CHANGES_LOGIC = "it changes what the code does"
    DROPS_TEXT = "it drops text that was pasted along with the code"
    LOSES_CONTENT = "it removes a name, a number or a string"
    CHANGES_STRING = "it changes the value of a string"
    CUT_OFF = "the text may have been cut off"
    PYTHON_2 = "the file needs more than new syntax to run on Python 3"
    GUESS = "it is a guess"
    RIVAL = "another reading is close"
    MAY_BE_MEANT = "the change that it takes back may have been meant"
    TEXT_MAY_BE_LOST = "nothing shows that no text was lost here"
    UNCONFIRMED = "only a grammar vouches for it, which knows no macros and not every literal"
    IN_DOCS = "code in docs may be incomplete on purpose"
    NEEDS_UNSAFE_FIX = "it helps only together with an unsafe fix"


# A syntax fix that is unsafe for these reasons alone is still the one likely way to make the text parse.
_NO_GUESS = {
    UnsafeReason.TEXT_MAY_BE_LOST,
    UnsafeReason.UNCONFIRMED,
    UnsafeReason.IN_DOCS,
    UnsafeReason.NEEDS_UNSAFE_FIX,
}


@dataclass(frozen=True)
class Fix:
    """A change that a parser or a command has verified. It is safe if no reason speaks against it."""

    title: str
    edits: tuple[Edit, ...]  # in order, and not overlapping
    kind: FixKind = FixKind.SYNTAX
    unsafe_reasons: tuple[UnsafeReason, ...] = ()  # kept in order, the gravest first
    confidence: float = 0.0  # it orders fixes, and is not calibrated
    subjects: tuple[str, ...] = ()  # of the problems that it mends, which may be far from its edits
    safe: bool = field(init=False)  # a field and no property, so that `dataclasses.asdict` has it

    def __post_init__(self) -> None:
        given = {*self.unsafe_reasons, *([UnsafeReason.CHANGES_LOGIC] if self.kind is FixKind.LOGIC else [])}
        object.__setattr__(self, "unsafe_reasons", tuple(one for one in UnsafeReason if one in given))
        object.__setattr__(self, "safe", not given)
        if self.kind in (FixKind.SYNTAX, FixKind.SYNTAX_GUESS):
            object.__setattr__(self, "kind", FixKind.SYNTAX_GUESS if given - _NO_GUESS else FixKind.SYNTAX)

    @property
    def doubt(self) -> UnsafeReason | None:
        """The gravest unsafe reason, which is the one that reports show."""
        return self.unsafe_reasons[0] if self.unsafe_reasons else None

    def moved(self, distance: int) -> "Fix":
        return replace(self, edits=tuple(edit.moved(distance) for edit in self.edits))

    def unsafe_for(self, *reasons: UnsafeReason | None) -> "Fix":
        """With these reasons against it too. None stands for no reason."""
        return replace(self, unsafe_reasons=(*self.unsafe_reasons, *filter(None, reasons)))

    def cleared_of(self, *reasons: UnsafeReason) -> "Fix":
        """Without the reasons that some evidence has answered. A change of logic stays unsafe."""
        return replace(self, unsafe_reasons=tuple(set(self.unsafe_reasons) - set(reasons)))


@dataclass(frozen=True)
class Proposal:
    """A change that may mend a fault, and has yet to be verified. Every search proposes these."""

    title: str
    edits: tuple[Edit, ...]
    cost: float  # of the mistake that it undoes, in nats: the rarer the mistake, the higher
    conservative: bool = False  # it neither makes up nor drops a name, a value or an operator
    guess: tuple[int, int] | None = None  # the part of its one edit's text that is a guessed name or value
    dropped_words: int = 0
    is_python2: bool = False  # it converts a statement, and so shows that the file is Python 2
    kind: FixKind = FixKind.SYNTAX
    problem: str = ""  # what was wrong, for JSON, whose parser tells too little
    closes: bool = False  # it ends a string, a bracket or a document that was left open

    def as_fix(self, confidence: float = 0.0) -> Fix:
        """For once it is verified. One that is not conservative is a guess."""
        fix = Fix(self.title, self.edits, self.kind, confidence=confidence)
        return fix if self.conservative else fix.unsafe_for(UnsafeReason.GUESS)


def edits_of(changes: Iterable[Fix | Proposal]) -> list[Edit]:
    return [edit for change in changes for edit in change.edits]


def apply_all(text: str, changes: Iterable[Fix | Proposal]) -> str:
    return apply_edits(text, edits_of(changes))


def all_or_nothing(fixes: Iterable[Fix]) -> tuple[Fix, ...]:
    """For fixes that work only together: if one is unsafe, the others are unsafe on its account."""
    fixes = tuple(fixes)
    if all(fix.safe for fix in fixes):
        return fixes
    return tuple(fix.unsafe_for(UnsafeReason.NEEDS_UNSAFE_FIX) if fix.safe else fix for fix in fixes)


def allowed(fixes: Sequence[Fix], kinds: Collection[FixKind]) -> tuple[Fix, ...]:
    """Of one document's fixes, those to apply: the safe ones, or all if the unsafe ones are of `kinds`."""
    if all(fix.kind in kinds or fix.doubt in (None, UnsafeReason.NEEDS_UNSAFE_FIX) for fix in fixes):
        return tuple(fixes)
    return tuple(fix for fix in fixes if fix.safe)


@dataclass(frozen=True)
class Repair:
    text: str  # with `fixes` applied; the original if there are none
    problems: tuple[Problem, ...] = ()  # of the original
    fixes: tuple[Fix, ...] = ()  # applied; their edits refer to the original and do not overlap
    withheld: tuple[Fix, ...] = ()  # unsafe ones, left out because they were not allowed
    remaining: tuple[Problem, ...] = ()  # of `text`
    skipped: str = ""  # why the text was not checked; if set, it must not be called clean
    skip_cause: SkipCause | None = None
    # Other readings of the faults, never applied. Each could replace the nearest of `fixes` and `withheld`.
    alternatives: tuple[Fix, ...] = ()

    @classmethod
    def unfixed(cls, text: str, problems: tuple[Problem, ...]) -> "Repair":
        return cls(text, problems, remaining=problems)

    @classmethod
    def unchecked(cls, text: str, error: Unchecked) -> "Repair":
        return cls(text, skipped=str(error), skip_cause=error.cause)

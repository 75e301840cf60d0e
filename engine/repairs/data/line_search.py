"""Mends YAML or TOML one error at a time: propose edits near it, and ask the format's parser."""

import functools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.data.slips import ascii_twin, literal_backslashes
from spanfill.engine.repairs.part import PartialRepair, graded, problem_at
from spanfill.engine.repairs.result import Problem, Proposal, all_or_nothing
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.repairs.rule import RepairRule
from spanfill.engine.repairs.search import Judge, Progress, RepairStep, search
from spanfill.engine.syntax.brackets import CLOSER_OF, pair_brackets
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.syntax.lexer import delimiter_pattern, lex
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_bounds, line_end, line_start
from spanfill.engine.text.whitespace import indent_of, to_plain

# Limits and costs are chosen, not fitted.
_MAX_WORK = 6_000_000  # characters parsed for one document
_BRANCHES, _MAX_DEAD_ENDS = 3, 11
_MAX_PRUNED_FIXES = 20
_MAX_TWINS, _MAX_SPACE_RUNS, _MAX_COMMAS, _MAX_CLOSERS = 8, 4, 30, 6  # tried on one line
LONGEST_LINE = 2000
_CLOSE_CALL = 0.35
_STILL_BROKEN = 0.7  # the cost of leaving an error further on
_STUCK = 0.6  # the further cost of leaving one on the same line
# TOML is lexed as YAML too: there a quote after a letter opens nothing, which suits text that has lost one.
_LEXED_AS = language_for_id("yaml")


class FaultCause(Enum):
    """What the parser's message means, where that matters."""

    OTHER = auto()
    BAD_ALIAS = auto()
    IN_BRACKETS = auto()
    IN_QUOTES = auto()
    REDEFINITION = auto()


class Fault(NamedTuple):
    at: int
    message: str
    opened_at: int  # the start of what the parser was reading
    cause: FaultCause = FaultCause.OTHER


@dataclass(frozen=True)
class Line:
    document: str = field(compare=False, repr=False)
    start: int
    stop: int  # before its line break

    @classmethod
    def at(cls, document: str, offset: int) -> "Line":
        return cls(document, *line_bounds(document, min(offset, len(document.rstrip()))))

    @functools.cached_property
    def text(self) -> str:
        return self.document[self.start : self.stop]

    @functools.cached_property
    def masked(self) -> str:
        """Up to its comment, with each string made all quotes."""
        return delimiter_pattern(_LEXED_AS).sub(_masked, self.text).rstrip()

    @property
    def indent(self) -> str:
        return indent_of(self.text)

    @property
    def is_last(self) -> bool:
        return not self.document[self.stop :].strip()

    def above(self) -> Iterator["Line"]:
        """Nearest first, without blank lines and comments."""
        line = self
        while line.start:
            stop = line.start - 1 - self.document.endswith("\r\n", 0, line.start)
            line = Line(self.document, line_start(self.document, stop), stop)
            if line.text.lstrip()[:1] not in ("", "#"):
                yield line

    def below(self) -> Iterator["Line"]:
        found = re.compile(r"[^\r\n]+").finditer(self.document, self.stop)
        return (Line(self.document, *line.span()) for line in found if line[0].strip())

    def change(
        self, start: int, stop: int, new: str, cost: float, title: str, safe: bool = False
    ) -> Proposal:
        return Proposal(title, (Edit(start, stop, new).moved(self.start),), cost, safe)

    def insert(self, at: int, new: str, cost: float, safe: bool = False) -> Proposal:
        return self.change(at, at, new, cost, f"Insert `{new}`" if new.strip() else "Insert a space", safe)

    def close(self, at: int, new: str, cost: float, what: str) -> Proposal:
        return Proposal(f"Close the {what}", (Edit(at, at, new).moved(self.start),), cost, closes=True)


class Spot(NamedTuple):
    """What a rule is given."""

    fault: Fault
    here: Line  # the fault's own line
    lines: Sequence[Line]  # those that may hold the slip


class LineSyntax(ABC):
    language_id: str

    def __init__(self, rules: Sequence[RepairRule[Spot]] = ()) -> None:
        self._rules = rules

    @abstractmethod
    def first_fault(self, text: str) -> Fault | None: ...

    @abstractmethod
    def spot(self, text: str, fault: Fault) -> Spot | None:
        """None if the fault is not to be mended."""

    def is_valid(self, text: str) -> bool:
        return self.first_fault(text) is None

    def swallows(self, text: str, proposal: Proposal) -> bool:
        """Whether the proposal makes data part of a string or a comment."""
        return False

    def mend(self, text: str, cancelled: IsCancelled, *, fixes: bool = True) -> PartialRepair:
        if self.is_valid(text):
            return PartialRepair()
        judge = Judge(lambda text: list(filter(None, [self.first_fault(text)])), _MAX_WORK, cancelled)
        start = Progress(Revision.of(text), judge.faults(text))
        steps = functools.partial(self._steps, judge, set())
        done = search(start, judge, steps, _MAX_DEAD_ENDS) if fixes else None
        if done is None:
            return PartialRepair((_problem(start.revision, start.faults[0]),))
        revision = done.revision
        # One parser may object to valid text, so each fix has to be one that cannot be spared.
        for fix in revision.fixes if 1 < len(revision.fixes) <= _MAX_PRUNED_FIXES else ():
            without = revision.without(fix)
            revision = without if self.is_valid(without.text) else revision
        problems = dict.fromkeys(_problem(state.revision, state.faults[0]) for state, _ in done.path)
        return PartialRepair(tuple(problems), all_or_nothing(revision.fixes))

    def _steps(
        self, judge: Judge[Fault], seen: set[int], state: Progress[Fault]
    ) -> Iterator[RepairStep[Fault]]:
        text, fault = state.revision.text, state.faults[0]
        spot = self.spot(text, fault)
        proposals = [one for rule in self._rules if spot for one in rule.proposals(spot, self.language_id)]
        ranked = []
        for proposal in sorted(proposals, key=lambda proposal: proposal.cost):
            new = apply_edits(text, proposal.edits)
            if judge.budget > 0 and new != text and hash(new) not in seen:
                seen.add(hash(new))
                left = judge.faults(new)
                cost = proposal.cost + (_still_broken(new, proposal, fault, left[0]) if left else 0.0)
                if cost < math.inf and not self.swallows(text, proposal):
                    ranked.append((cost, proposal, left))
        ranked.sort(key=lambda advance: advance[0])
        for rank, (cost, proposal, left) in enumerate(ranked[:_BRANCHES]):
            is_alone = rank == 0 and all(other[0] > cost + _CLOSE_CALL for other in ranked[1:])
            fix = graded(
                proposal.title, proposal.edits, proposal.conservative and is_alone and judge.budget > 0
            )
            yield RepairStep(fix, [] if left and self.is_valid(apply_edits(text, fix.edits)) else left)


def _still_broken(new: str, proposal: Proposal, fault: Fault, left: Fault) -> float:
    """The cost of the fault that is `left` in the new text; infinite unless the parser got further."""
    growth = sum(len(e.text) - (e.stop - e.start) for e in proposal.edits if e.start <= fault.at)
    first = proposal.edits[0]
    reached = max(fault.at + growth, first.start + len(first.text))
    reached -= first.start <= fault.at < first.stop and bool(first.text)  # what follows is new ground
    # An unclosed quote is reported far below, so closing it may show an error higher up.
    if proposal.closes and fault.opened_at < reached and left.opened_at > line_end(new, fault.opened_at):
        return _STILL_BROKEN
    return math.inf if left.at <= reached else _STILL_BROKEN + _STUCK * (left.at <= line_end(new, reached))


def _problem(revision: Revision, fault: Fault) -> Problem:
    at = revision.offsets().backward(min(fault.at, len(revision.text.rstrip())))
    return problem_at(revision.original, at, at, fault.message)


def _masked(found: re.Match[str]) -> str:
    return "" if found["comment"] else '"' * len(found[0]) if found["string"] else found[0]


def unclosed_brackets(text: str) -> str:
    """What closes them, innermost first. Parentheses are text in these formats."""
    tokens = [token for token in lex(to_plain(text), _LEXED_AS) if token.text not in ("(", ")")]
    return "".join(CLOSER_OF[tokens[at].text] for at, _ in reversed(pair_brackets(tokens).still_open))


def backslash_proposals(text: str, start: int, quotes: str) -> Iterator[Proposal]:
    """For the contents of a string, from `start`. They may end in a backslash, as a folder's path does."""
    contents = re.compile(rf"(?:\\.|(?!{quotes})[^\\])*+", re.DOTALL).match(text, start)
    folder = re.compile(r'[^"\r\n]*\\(?="[ \t]*(?:[,\]}#\r\n]|\Z))').match(text, start)
    for cost, found in ((0.0, folder), (0.05, contents)):
        if found and (edits := literal_backslashes(text, *found.span(), '"\r\n')):
            yield Proposal("Escape the backslashes", tuple(edits), cost)


def comment_proposals(line: Line, at: int, mark: str) -> Iterator[Proposal]:
    """Another language's comment. Only words show it: `10 // 2` divides, and `//host/a` is a path."""
    before, after = line.text[:at].strip(), line.text[at + len(mark) :]
    if not before and (mark != "//" or after[:1] in " \t"):
        yield line.change(at, at + len(mark), "#", 0.0, f"Write `#` for `{mark}`", safe=True)
    elif before and re.match(r" ?[^\W\d]+ [^\W\d]" if before[-1].isdigit() else r" [^\W\d]", after):
        yield line.change(at, at + len(mark), "#", 0.0, f"Write `#` for `{mark}`")


def on_each_line(propose: Callable[[Line], Iterator[Proposal]]) -> Callable[[Spot], Iterator[Proposal]]:
    return lambda spot: (proposal for line in spot.lines for proposal in propose(line))


@on_each_line
def twins(line: Line) -> Iterator[Proposal]:
    """Text pasted from a web page has no-break spaces and long dashes where a parser wants plain ones."""
    found_twins = [(at, twin) for at, char in enumerate(line.masked) if (twin := ascii_twin(char))]
    for at, twin in found_twins[:_MAX_TWINS]:
        space = " " * (twin == ":" and line.text[at + 1 : at + 2].strip() != "")
        yield line.change(at, at + 1, twin + space, 0.0, f"Write `{twin}` for `{line.text[at]}`", safe=True)
    head = re.split(r"[\"'#]", line.text, maxsplit=1)[0]
    for found in list(re.finditer("[ \xa0]*\xa0[ \xa0]*", head))[:_MAX_SPACE_RUNS]:
        yield line.change(*found.span(), " " * len(found[0]), 0.0, "Use plain spaces", safe=True)


def flow_proposals(line: Line, end: int) -> Iterator[Proposal]:
    """Slips in the `[a, b]` and `{k: v}` that both formats have. `end` is where the line's comment starts."""
    masked = line.masked[:end]
    gaps = re.finditer(r"(?<=[^\s,\[{=:-])(?= +[^\s,\]}=:])|(?<=[\]}])(?=[\[{])", masked)
    for found in list(gaps)[:_MAX_COMMAS]:
        yield line.insert(found.start(), ",", 0.1, safe=masked[found.start() - 1] in "\"']}")
    yield line.insert(end, ",", 0.1, safe=True)
    for found in re.finditer(r"(?<=[,\[{]) *,", masked):
        yield line.change(*found.span(), "", 0.1, "Remove the extra `,`")
    if masked.endswith((",", ";")):
        yield line.change(end - 1, end, "", 0.0, f"Remove the trailing `{masked[-1]}`", safe=True)
    for found in list(re.finditer(r"[\]}]", masked))[-_MAX_CLOSERS:]:
        other = "}" if found[0] == "]" else "]"
        yield line.insert(len(masked[: found.start()].rstrip()), other, 0.2)
        for place in re.finditer(r"[=:] +(?=\S)", masked[: found.start()]) if found[0] == "]" else ():
            yield line.insert(place.end(), "[", 0.3 - place.end() / 10_000)
        yield line.change(*found.span(), other, 0.3, f"Write `{other}`")
        yield line.change(*found.span(), "", 0.4, f"Remove the extra `{found[0]}`")

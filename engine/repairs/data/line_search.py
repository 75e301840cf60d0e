"""Mends YAML or TOML one error at a time: propose edits near it, and ask the format's parser."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from spanfill.engine.models.interface import IsCancelled, stop_if
from spanfill.engine.repairs.data.slips import ascii_twin, literal_backslashes
from spanfill.engine.repairs.part import Mending, graded, problem_at
from spanfill.engine.repairs.result import Problem
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_end, line_start

_MAX_PARSED_CHARACTERS = 6_000_000
_MAX_ROUNDS = 200
_BRANCHES = 3
_CLOSE_CALL = 0.35
_STILL_BROKEN = 0.7  # the cost of leaving an error further on
_STUCK = 0.6  # the further cost of leaving one on the same line
_BRACKETS = re.compile(r""""(?:[^"\\]|\\.)*+"|(?<!\w)'[^'\r\n]*'|#[^\r\n]*|[\[\]{}]""")


@dataclass(frozen=True)
class Fault:
    at: int
    message: str
    opened_at: int  # the start of what the parser was reading


@dataclass(frozen=True)
class Proposal:
    cost: float  # about 1 for one slip
    title: str
    edits: tuple[Edit, ...]
    safe: bool = False  # if no other proposal does as well


@dataclass(frozen=True)
class Line:
    start: int
    text: str  # without its line break

    @property
    def stop(self) -> int:
        return self.start + len(self.text)

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]

    def change(
        self, start: int, stop: int, new: str, cost: float, title: str, safe: bool = False
    ) -> Proposal:
        return Proposal(cost, title, (Edit(self.start + start, self.start + stop, new),), safe)

    def insert(self, at: int, new: str, cost: float, safe: bool = False) -> Proposal:
        return self.change(at, at, new, cost, f"Insert `{new}`" if new.strip() else "Insert a space", safe)


class LineSyntax(ABC):
    @abstractmethod
    def first_fault(self, text: str) -> Fault | None: ...

    @abstractmethod
    def proposals(self, text: str, fault: Fault) -> Iterator[Proposal]: ...

    def is_valid(self, text: str) -> bool:
        return self.first_fault(text) is None

    def swallows(self, text: str, proposal: Proposal) -> bool:
        """Whether the proposal makes data part of a string or a comment."""
        return False

    def mend(self, text: str, cancelled: IsCancelled, *, fixes: bool = True) -> Mending:
        fault = None if self.is_valid(text) else self.first_fault(text)
        if fault is None:
            return Mending()
        found = _LineSearch(self, cancelled).solve(Revision.of(text), fault, ()) if fixes else None
        if found is None:
            return Mending((_problem(Revision.of(text), fault),))
        revision, problems = found
        # One parser's complaint may be about valid text, so each fix has to be one that cannot be spared.
        for fix in revision.fixes if 1 < len(revision.fixes) <= 20 else ():
            without = Revision.of(text, (other for other in revision.fixes if other is not fix))
            revision = without if self.is_valid(without.text) else revision
        return Mending(tuple(dict.fromkeys(problems)), revision.fixes).all_or_nothing()


class _LineSearch:
    def __init__(self, syntax: LineSyntax, cancelled: IsCancelled) -> None:
        self._syntax, self._cancelled = syntax, cancelled
        self._budget = _MAX_PARSED_CHARACTERS
        self._seen: set[int] = set()
        self._dead_ends = 0

    def solve(
        self, revision: Revision, fault: Fault, problems: tuple[Problem, ...]
    ) -> tuple[Revision, tuple[Problem, ...]] | None:
        problems = (*problems, _problem(revision, fault))
        ranked = sorted(self._advances(revision.text, fault), key=lambda advance: advance[0])
        for rank, (cost, proposal, after) in enumerate(ranked[:_BRANCHES]):
            alone = rank == 0 and all(other[0] > cost + _CLOSE_CALL for other in ranked[1:])
            safe = proposal.safe and alone and self._budget > 0
            mended = revision.then(graded(proposal.title, proposal.edits, safe))
            if after is None or self._syntax.is_valid(mended.text):
                return mended, problems
            if len(problems) < _MAX_ROUNDS and self._dead_ends < 12:
                if found := self.solve(mended, after, problems):
                    return found
                self._dead_ends += 1
        return None

    def _advances(self, text: str, fault: Fault) -> Iterator[tuple[float, Proposal, Fault | None]]:
        """The proposals after which the parser gets further."""
        for proposal in sorted(self._syntax.proposals(text, fault), key=lambda proposal: proposal.cost):
            stop_if(self._cancelled)
            new = apply_edits(text, proposal.edits)
            if self._budget <= 0 or new == text or hash(new) in self._seen:
                continue
            self._seen.add(hash(new))
            self._budget -= len(text) + 500
            after = self._syntax.first_fault(new)
            growth = sum(len(e.text) - (e.stop - e.start) for e in proposal.edits if e.start <= fault.at)
            first = proposal.edits[0]
            reached = max(fault.at + growth, first.start + len(first.text))
            reached -= first.start <= fault.at < first.stop and bool(first.text)  # what follows is new ground
            # An unclosed quote is reported far below, so closing it may show an error higher up.
            rewound = after and fault.opened_at < reached and after.opened_at > line_end(new, fault.opened_at)
            rewound = rewound and "Close" in proposal.title
            if (after and after.at <= reached and not rewound) or self._syntax.swallows(text, proposal):
                continue
            stuck = after is not None and after.at <= line_end(new, reached) and not rewound
            yield proposal.cost + _STILL_BROKEN * (after is not None) + _STUCK * stuck, proposal, after


def _problem(revision: Revision, fault: Fault) -> Problem:
    at = revision.original_offset(min(fault.at, len(revision.text.rstrip())))
    return problem_at(revision.original, at, at, fault.message)


def line_at(text: str, offset: int) -> Line:
    start = line_start(text, min(offset, len(text.rstrip())))
    return Line(start, text[start : line_end(text, start)])


def lines_above(text: str, line: Line) -> Iterator[Line]:
    """Nearest first, without blank lines and comments."""
    while line.start:
        stop = line.start - (2 if text.endswith("\r\n", 0, line.start) else 1)
        start = stop
        while start and text[start - 1] not in "\r\n":
            start -= 1
        line = Line(start, text[start:stop])
        if line.text.strip() and not line.text.lstrip().startswith("#"):
            yield line


def lines_from(text: str, start: int) -> Iterator[Line]:
    for found in re.compile(r"[^\r\n]+").finditer(text, start):
        if found[0].strip():
            yield Line(found.start(), found[0])


def unclosed_brackets(text: str) -> str:
    """What closes them, innermost first."""
    closers: list[str] = []
    for token in _BRACKETS.findall(text):
        if token in ("[", "{"):
            closers.append("]" if token == "[" else "}")
        elif closers and token == closers[-1]:
            closers.pop()
    return "".join(reversed(closers))


def backslash_proposals(text: str, start: int, quotes: str) -> Iterator[Proposal]:
    """For the contents of a string, from `start`. They may end in a backslash, as a folder's path does."""
    contents = re.compile(rf"(?:\\.|(?!{quotes})[^\\])*+", re.DOTALL).match(text, start)
    folder = re.compile(r'[^"\r\n]*\\(?="[ \t]*(?:[,\]}#\r\n]|\Z))').match(text, start)
    for cost, found in ((0.8, folder), (0.85, contents)):
        if found and (edits := literal_backslashes(text, *found.span(), '"\r\n')):
            yield Proposal(cost, "Escape the backslashes", tuple(edits))


def comment_proposals(line: Line, at: int, mark: str) -> Iterator[Proposal]:
    """Another language's comment. Only words show it: `10 // 2` divides, and `//host/a` is a path."""
    before, after = line.text[:at].strip(), line.text[at + len(mark) :]
    if not before and (mark != "//" or after[:1] in " \t"):
        yield line.change(at, at + len(mark), "#", 0.5, f"Write `#` for `{mark}`", safe=True)
    elif before and re.match(r" ?[^\W\d]+ [^\W\d]" if before[-1].isdigit() else r" [^\W\d]", after):
        yield line.change(at, at + len(mark), "#", 0.5, f"Write `#` for `{mark}`")


def twin_proposals(line: Line) -> Iterator[Proposal]:
    """Text pasted from a web page has no-break spaces and long dashes where a parser wants plain ones."""
    twins = [(at, twin) for at, char in enumerate(_masked(line.text)) if (twin := ascii_twin(char))]
    for at, twin in twins[:8]:
        space = " " * (twin == ":" and line.text[at + 1 : at + 2].strip() != "")
        yield line.change(at, at + 1, twin + space, 0.3, f"Write `{twin}` for `{line.text[at]}`", safe=True)
    head = re.split(r"[\"'#]", line.text, maxsplit=1)[0]
    for found in list(re.finditer("[ \xa0]*\xa0[ \xa0]*", head))[:4]:
        yield line.change(*found.span(), " " * len(found[0]), 0.3, "Use plain spaces", safe=True)


def _masked(code: str) -> str:
    return _BRACKETS.sub(lambda found: found[0] if len(found[0]) == 1 else "s" * len(found[0]), code)


def flow_proposals(line: Line, end: int) -> Iterator[Proposal]:
    """Slips in the `[a, b]` and `{k: v}` that both formats have. `end` is where the line's comment starts."""
    code = line.text[:end]
    masked = _masked(code)
    for found in list(re.finditer(r"(?<=[^\s,\[{=:-])(?= +[^\s,\]}=:])|(?<=[\]}])(?=[\[{])", masked))[:30]:
        yield line.insert(found.start(), ",", 1.0, safe=code[found.start() - 1] in "\"']}")
    yield line.insert(end, ",", 1.0, safe=True)
    for found in re.finditer(r"(?<=[,\[{]) *,", masked):
        yield line.change(*found.span(), "", 1.0, "Remove the extra `,`")
    if masked.endswith((",", ";")):
        yield line.change(end - 1, end, "", 0.9, f"Remove the trailing `{masked[-1]}`", safe=True)
    for found in list(re.finditer(r"[\]}]", masked))[-6:]:
        other = "}" if found[0] == "]" else "]"
        yield line.insert(len(masked[: found.start()].rstrip()), other, 1.1)
        for place in re.finditer(r"[=:] +(?=\S)", masked[: found.start()]) if found[0] == "]" else ():
            yield line.insert(place.end(), "[", 1.2 - place.end() / 10_000)
        yield line.change(*found.span(), other, 1.2, f"Write `{other}`")
        yield line.change(*found.span(), "", 1.3, f"Remove the extra `{found[0]}`")

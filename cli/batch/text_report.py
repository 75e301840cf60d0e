"""The report for people: each problem in its lines, with its fix."""

import re
import unicodedata
from collections.abc import Iterator

from spanfill.cli.batch.outcome import Finding, Lines, Outcome, Tally, findings_of
from spanfill.cli.batch.terminal import Stream, printable
from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.text.edits import Edit, apply_edits

_WIDTH = 120  # characters shown of a line
_MOST_FIX_LINES = 6  # of each side
UNSURE = "the parser rejects it, but may be the one that is wrong"


class TextReport:
    def __init__(self, stream: Stream, *, brief: bool, verbose: bool) -> None:
        """A `brief` one goes beside a patch or a fixed text, and has a line for each problem."""
        self._stream, self._brief, self._verbose = stream, brief, verbose
        self._styled = stream.styled

    def add(self, outcome: Outcome) -> None:
        if rows := "".join(f"{row}\n" for row in self._rows(outcome)):
            self._stream.write(rows)

    def finish(self, tally: Tally, complete: bool) -> None:
        pass

    def _rows(self, outcome: Outcome) -> Iterator[str]:
        name = self._styled("bold", printable(outcome.target.name))
        if outcome.source and outcome.applied:
            old = Lines(outcome.source.text)
            for fix in outcome.applied:
                line, column = old.position(fix.edits[0].start)
                label = self._styled("green", "fixed" if fix.safe else "fixed (unsafe)")
                yield f"{name}:{line}:{column}: {label}: {printable(fix.title)}"
                if not self._brief:
                    yield from (*self._change(old, fix), "")
        lines = Lines(outcome.text)
        for finding in findings_of(outcome):
            yield from self._finding(name, lines, finding)
        if outcome.skipped:
            yield f"{name}: {self._styled('yellow', outcome.status)}: {printable(outcome.skipped)}"
        elif outcome.status == "unsure" and (self._verbose or outcome.target.named):
            line, _ = lines.position(outcome.repair.problems[0].start)
            yield f"{name}:{line}: {self._styled('yellow', 'unsure')}: {UNSURE}"

    def _finding(self, name: str, lines: Lines, finding: Finding) -> Iterator[str]:
        problem = finding.problem
        line, column = lines.position(problem.start)
        note = " (no fix found)" if self._brief and not finding.has_a_fix else ""
        code = self._styled("red", problem.code)
        yield f"{name}:{line}:{column}: {code}: {printable(problem.message)}{note}"
        if self._brief:
            return
        yield from self._context(lines, problem)
        for fix in finding.fixes:
            label, why = "fix" if fix.safe else "unsafe fix", f" ({fix.doubt})" if fix.doubt else ""
            yield f"  {self._styled('cyan', label)}: {printable(fix.title)}{why}"
            yield from self._change(lines, fix)
        yield ""

    def _context(self, lines: Lines, problem: Problem) -> Iterator[str]:
        line, column = lines.position(problem.start)
        for number in range(max(1, line - 1), min(len(lines), line + 1) + 1):
            text = lines.line(number)
            if number == line:
                before, rest = _around(text, column - 1)
                yield self._row(f"{number} |", before + rest)
                marked = min(_width(rest), _width(_shown(text[column - 1 :][: problem.stop - problem.start])))
                yield self._row("|", " " * _width(before) + self._styled("red", "^" * max(1, marked)))
            elif text.strip():
                yield self._row(f"{number} |", "".join(_around(text, 0)))

    def _change(self, lines: Lines, fix: Fix) -> Iterator[str]:
        (first, column), (last, _) = lines.position(fix.edits[0].start), lines.position(fix.edits[-1].stop)
        start, stop = lines.start(first), lines.start(last) + len(lines.line(last))
        old = lines.text[start:stop]
        new = apply_edits(old, [Edit(edit.start - start, edit.stop - start, edit.text) for edit in fix.edits])
        sides = [re.split(r"\r\n?|\n", text) for text in (old, new)]
        while all(sides) and sides[0][-1] == sides[1][-1] and len(sides[0]) + len(sides[1]) > 2:
            sides = [side[:-1] for side in sides]
        while all(sides) and sides[0][0] == sides[1][0] and len(sides[0]) + len(sides[1]) > 2:
            sides, first, column = [side[1:] for side in sides], first + 1, 1
        for sign, style, side in (("-", "red", sides[0]), ("+", "green", sides[1])):
            for index, text in enumerate(side[:_MOST_FIX_LINES]):
                shown = "".join(_around(text, 0 if index else column - 1))
                yield self._row(f"{first + index} {sign}", self._styled(style, shown))
            if len(side) > _MOST_FIX_LINES:
                yield self._row(sign, f"... and {_count(len(side) - _MOST_FIX_LINES, 'more line')}")

    def _row(self, gutter: str, text: str) -> str:
        return f"{self._styled('dim', gutter.rjust(7))} {text}".rstrip()


def summary(tally: Tally, *, diff: bool, unsafe: bool) -> str:
    files = tally.files
    if not files:
        return "No files to check.\n"
    names = ("clean", "fixed", "broken", "unsure", "skipped", "failed")
    counts = ", ".join(f"{files[name]} {name}" for name in names if files[name])  # type: ignore[index]
    rows = [f"{_count(files.total(), 'file')}: {counts}."]
    if diff and (shown := tally.safe + tally.unsafe * unsafe):
        rows.append(f"The patch holds {_count(shown, 'fix')}.")
    elif tally.safe:
        rows.append(f"--fix applies {_count(tally.safe, 'fix')}.")
    if tally.unsafe and not (diff and unsafe):
        flags = "--diff" if diff else "--fix"
        rows.append(f"{flags} --unsafe-fixes adds {_count(tally.unsafe, 'unsafe fix')}, to be reviewed.")
    if files["unsure"]:
        rows.append(f"Unsure: {UNSURE} (-v lists them).")
    return "\n".join(rows) + "\n"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def _around(line: str, at: int) -> tuple[str, str]:
    """What is shown of a line before and after an offset in it."""
    start = max(0, min(at - _WIDTH // 2, len(line) - _WIDTH))
    stop = start + _WIDTH
    return "..." * (start > 0) + _shown(line[start:at]), _shown(line[at:stop]) + "..." * (stop < len(line))


def _shown(code: str) -> str:
    return printable(code.replace("\t", "    "))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)

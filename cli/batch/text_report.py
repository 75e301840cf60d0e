"""The report for people: each problem in its lines, with its fix."""

from collections.abc import Iterator
from typing import get_args

from rich.cells import cell_len

from spanfill.cli.batch.outcome import FileStatus, Finding, Outcome, Tally, findings_of, place
from spanfill.cli.batch.terminal import Stream, printable
from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.text.edits import apply_edits
from spanfill.engine.text.lines import LINE_BREAK, LineIndex

# Chosen to fit a terminal.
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
            old = LineIndex(outcome.source.text)
            for fix in outcome.applied:
                line, column = place(old, fix.edits[0].start)
                label = self._styled("green", "fixed" if fix.safe else "fixed (unsafe)")
                yield f"{name}:{line}:{column}: {label}: {printable(fix.title)}"
                if not self._brief:
                    yield from (*self._change(old, fix), "")
        lines = LineIndex(outcome.text)
        for finding in findings_of(outcome):
            yield from self._finding(name, lines, finding)
        if outcome.skipped:
            yield f"{name}: {self._styled('yellow', outcome.status)}: {printable(outcome.skipped)}"
        elif outcome.status == "unsure" and (self._verbose or outcome.target.named):
            line, _ = place(lines, outcome.repair.problems[0].start)
            yield f"{name}:{line}: {self._styled('yellow', 'unsure')}: {UNSURE}"

    def _finding(self, name: str, lines: LineIndex, finding: Finding) -> Iterator[str]:
        problem = finding.problem
        line, column = place(lines, problem.start)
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

    def _context(self, lines: LineIndex, problem: Problem) -> Iterator[str]:
        line, column = place(lines, problem.start)
        for number in range(max(1, line - 1), min(len(lines), line + 1) + 1):
            text = lines.line(number - 1)
            if number == line:
                before, rest = _around(text, column - 1)
                yield self._row(f"{number} |", before + rest)
                marked = min(
                    cell_len(rest), cell_len(_shown(text[column - 1 :][: problem.stop - problem.start]))
                )
                yield self._row("|", " " * cell_len(before) + self._styled("red", "^" * max(1, marked)))
            elif text.strip():
                yield self._row(f"{number} |", "".join(_around(text, 0)))

    def _change(self, lines: LineIndex, fix: Fix) -> Iterator[str]:
        (first, column), (last, _) = place(lines, fix.edits[0].start), place(lines, fix.edits[-1].stop)
        start, stop = lines.starts[first - 1], lines.bounds(last - 1)[1]
        old = lines.text[start:stop]
        sides = [LINE_BREAK.split(text) for text in (old, apply_edits(old, fix.moved(-start).edits))]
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
    counts = ", ".join(f"{files[name]} {name}" for name in get_args(FileStatus) if files[name])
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

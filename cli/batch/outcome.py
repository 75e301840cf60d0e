"""What became of one file, with each fix beside its problem, and of all of them."""

import bisect
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from spanfill.cli.batch.targets import Target
from spanfill.engine.files.source import SourceText
from spanfill.engine.repairs.result import Fix, Problem, Repair
from spanfill.engine.text.edits import OffsetMap
from spanfill.engine.text.lines import LineIndex

FileStatus = Literal["clean", "fixed", "broken", "unsure", "skipped", "failed"]

EXIT_CLEAN, EXIT_PROBLEMS, EXIT_FAILURE = 0, 1, 2
_NOTHING = Repair("")


@dataclass(frozen=True)
class Outcome:
    target: Target
    source: SourceText | None = None
    repair: Repair = _NOTHING
    written: bool = False
    skipped: str = ""  # why it was not checked, or not written
    # What skipping it means for the exit code: 0 if it is not ours to check, 1 if it should have been
    # checked or written, 2 if the fault is ours.
    severity: int = EXIT_CLEAN

    def skip(self, reason: str, severity: int) -> "Outcome":
        return replace(self, skipped=reason, severity=severity)

    @property
    def text(self) -> str:
        """What the file holds now."""
        return self.repair.text if self.written else self.source.text if self.source else ""

    @property
    def problems(self) -> list[Problem]:
        """Those in `text`. One that the parser may be wrong about counts only once a fix has borne it out."""
        if self.written:
            return [problem for problem in self.repair.remaining if problem.sure]
        return [problem for problem in self.repair.problems if problem.sure or self.repair.fixes]

    @property
    def applied(self) -> tuple[Fix, ...]:
        return self.repair.fixes if self.written else ()

    @property
    def status(self) -> FileStatus:
        if self.skipped:
            return "failed" if self.severity == EXIT_FAILURE else "skipped"
        if self.problems:
            return "broken"
        return "fixed" if self.written else "unsure" if self.repair.problems else "clean"


@dataclass
class Tally:
    files: Counter[FileStatus] = field(default_factory=Counter)
    problems: int = 0
    applied: int = 0
    safe: int = 0  # fixes on offer
    unsafe: int = 0
    exit_code: int = EXIT_CLEAN

    def add(self, outcome: Outcome) -> None:
        self.files[outcome.status] += 1
        problems = len(outcome.problems)
        self.problems += problems
        self.applied += len(outcome.applied)
        self.exit_code = max(self.exit_code, outcome.severity, EXIT_PROBLEMS if problems else EXIT_CLEAN)
        if problems and not outcome.skipped:
            for fix in (*(() if outcome.written else outcome.repair.fixes), *outcome.repair.withheld):
                self.safe += fix.safe
                self.unsafe += not fix.safe


def place(lines: LineIndex, offset: int) -> tuple[int, int]:
    """As reports give it: the line and the column count from 1."""
    row, column = lines.position(offset)
    return row + 1, column + 1


@dataclass
class Finding:
    problem: Problem
    fixes: list[Fix]  # on offer, and not yet applied
    has_a_fix: bool  # perhaps one that is listed with another problem


def findings_of(outcome: Outcome) -> list[Finding]:
    """All offsets are in `outcome.text`."""
    all_mended = bool(outcome.repair.fixes) and not outcome.repair.remaining
    findings = [Finding(one, [], all_mended) for one in sorted(outcome.problems, key=lambda p: p.start)]
    by_subject: dict[str, list[Finding]] = {}
    for finding in findings:
        by_subject.setdefault(finding.problem.subject, []).append(finding)
    for fix in _on_offer(outcome) if findings else ():
        # Each record of a file may have this subject. A problem starts ahead of its fix.
        groups = (by_subject[subject] for subject in fix.subjects if subject in by_subject)
        mended = [group[max(0, _count_up_to(group, fix.edits[-1].stop) - 1)] for group in groups]
        mended = mended or [_nearest(findings, fix.edits[0].start)]
        mended[0].fixes.append(fix)
        for finding in mended:
            finding.has_a_fix = True
    return findings


def _count_up_to(findings: list[Finding], offset: int) -> int:
    return bisect.bisect_right(findings, offset, key=lambda finding: finding.problem.start)


def _nearest(findings: list[Finding], at: int) -> Finding:
    after = _count_up_to(findings, at)
    near = findings[max(0, after - 1) : after + 1]
    return min(near, key=lambda f: max(f.problem.start - at, at - f.problem.stop, 0))


def _on_offer(outcome: Outcome) -> list[Fix]:
    repair = outcome.repair
    if outcome.written:
        done = OffsetMap(edit for fix in repair.fixes for edit in fix.edits)
        fixes = [_moved(fix, done) for fix in repair.withheld]
    else:
        fixes = [*repair.fixes, *repair.withheld]
    return sorted((fix for fix in fixes if fix.edits), key=lambda fix: fix.edits[0].start)


def _moved(fix: Fix, done: OffsetMap) -> Fix:
    """The fix in a text to which `done` has been applied. It has no edits if they are in the way."""
    if any(done.overlaps(edit.start, edit.stop) for edit in fix.edits):
        return replace(fix, edits=())
    edits = []
    for edit in fix.edits:
        start = done.forward(edit.start)
        # An insertion stays ahead of a replacement that starts at the same offset.
        ahead = (
            at for other, at, _ in done.placed_near(start, start) if other.stop > edit.start >= other.start
        )
        edits.append(edit.moved(next(ahead, start) - edit.start))
    return replace(fix, edits=tuple(edits))

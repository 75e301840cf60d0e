"""An outcome in the terms that every report uses: lines, columns, and each fix beside its problem."""

import bisect
import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

from spanfill.cli.batch.outcome import Outcome
from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.text.edits import Edit

_LINE_BREAK = re.compile(r"\r\n?|\n")


class Lines:
    """Lines and columns count from 1, and columns count characters."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text))]

    def __len__(self) -> int:
        return len(self._starts)

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def start(self, line: int) -> int:
        return self._starts[line - 1]

    def line(self, line: int) -> str:
        stop = self._starts[line] if line < len(self) else len(self.text)
        return self.text[self.start(line) : stop].rstrip("\r\n")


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
        done = [edit for fix in repair.fixes for edit in fix.edits]
        fixes = [_moved(fix, done) for fix in repair.withheld]
    else:
        fixes = [*repair.fixes, *repair.withheld]
    return sorted((fix for fix in fixes if fix.edits), key=lambda fix: fix.edits[0].start)


def _moved(fix: Fix, done: Sequence[Edit]) -> Fix:
    """The fix in a text to which `done` has been applied. It has no edits if they are in the way."""
    edits = []
    for edit in fix.edits:
        if any(other.start < edit.stop and edit.start < other.stop for other in done):
            return dataclasses.replace(fix, edits=())
        shift = sum(
            len(other.text) - (other.stop - other.start) for other in done if other.stop <= edit.start
        )
        edits.append(Edit(edit.start + shift, edit.stop + shift, edit.text))
    return dataclasses.replace(fix, edits=tuple(edits))

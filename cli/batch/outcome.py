"""What became of one file, and of all of them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from spanfill.cli.batch.targets import Target
from spanfill.engine.files.source import SourceText
from spanfill.engine.repairs.result import Fix, Problem, Repair

FileStatus = Literal["clean", "fixed", "broken", "unsure", "skipped", "failed"]

EXIT_CLEAN, EXIT_PROBLEMS, EXIT_FAILURE = 0, 1, 2
NOTHING = Repair("")


@dataclass(frozen=True)
class Outcome:
    target: Target
    source: SourceText | None = None
    repair: Repair = NOTHING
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

"""One run of `spanfill repair`: where the texts come from, who repairs them, and where the results go."""

import argparse
import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from spanfill.cli.batch import delivery
from spanfill.cli.batch.machine_reports import GithubReport, JsonReport, SarifReport
from spanfill.cli.batch.outcome import Outcome, Tally
from spanfill.cli.batch.patch import patch_folder
from spanfill.cli.batch.pipeline import repair_all
from spanfill.cli.batch.scan import Scanner, failed
from spanfill.cli.batch.targets import Target, Targets
from spanfill.cli.batch.terminal import Screen, Stream
from spanfill.cli.batch.text_report import TextReport, summary
from spanfill.cli.batch.worker import LocalWorker, RepairWorker, RunOptions, Task
from spanfill.engine.errors import SpanfillError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.source import UnusableFile, check_size

STDIN = "-"
Scanned = Iterable[tuple[Outcome, Task | None]]


class Report(Protocol):
    def add(self, outcome: Outcome) -> None: ...

    def finish(self, tally: Tally, complete: bool) -> None: ...


MACHINE_REPORTS: dict[str, Callable[[Stream], Report]] = {
    "json": JsonReport,
    "github": GithubReport,
    "sarif": SarifReport,
}


class Batch:
    def __init__(
        self, arguments: argparse.Namespace, options: RunOptions, screen: Screen, gate: PrivacyGate
    ) -> None:
        self._arguments, self._options, self._screen, self._gate = arguments, options, screen, gate
        self._scanner = Scanner(options.schema, arguments.schema or "")
        self._from_stdin = arguments.paths == [STDIN]
        self._stdin = b""

    def run(self) -> int:
        arguments, screen, tally = self._arguments, self._screen, Tally()
        stdout_is_taken = arguments.diff or (arguments.fix and self._from_stdin)
        stream = screen.err if stdout_is_taken else screen.out
        text = TextReport(stream, brief=stdout_is_taken, verbose=arguments.verbose)
        is_text = arguments.output_format == "text"
        report: Report = text if is_text else MACHINE_REPORTS[arguments.output_format](stream)
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its warnings there
            outcomes = self._repaired(self._scanned(stack), stack)
            try:
                for outcome in map(self._deliver, outcomes):
                    tally.add(outcome)
                    screen.advance()
                    if outcome.status != "clean":
                        report.add(outcome)
            except (SpanfillError, KeyboardInterrupt):
                report.finish(tally, complete=False)  # whoever reads it still gets a whole document
                raise
        report.finish(tally, complete=True)
        if is_text or not stdout_is_taken:
            screen.err.write(summary(tally, diff=arguments.diff, unsafe=self._options.unsafe))
            if arguments.diff and tally.problems and self._patch_folder != Path.cwd():
                screen.say(f"the patch applies in {self._patch_folder}")
        return tally.exit_code

    def _scanned(self, stack: contextlib.ExitStack) -> Scanned:
        if self._from_stdin:
            return [self._scan_stdin()]
        targets = Targets(self._arguments.paths, self._gate)
        if self._screen.err.is_terminal:
            description = "Running the check" if self._arguments.check else "Checking"
            stack.enter_context(self._screen.bar(description, sum(1 for _ in targets)))
        return map(self._scanner.scan, targets)

    def _scan_stdin(self) -> tuple[Outcome, Task | None]:
        self._stdin = sys.stdin.buffer.read()
        path = Path(os.path.abspath(self._stdin_name))
        hidden = self._gate.hides(self._stdin_name)
        target = Target(str(path), str(path.parent.resolve() / path.name), named=True, hidden=hidden)
        try:
            check_size(path, len(self._stdin))
        except UnusableFile as error:
            return failed(Outcome(target), error), None
        return self._scanner.scan(target, self._stdin)

    def _repaired(self, scanned: Scanned, stack: contextlib.ExitStack) -> Iterator[Outcome]:
        arguments, screen = self._arguments, self._screen
        worker: RepairWorker
        if arguments.ray:
            from spanfill.cli.batch.cluster import RayWorker

            worker = RayWorker(arguments.ray, self._options, screen.say)
            stack.callback(worker.disconnect)
        else:
            worker = LocalWorker(self._options, screen.model_progress, screen.say)
            if arguments.check:
                from spanfill.cli.batch.check import repair_by_check

                # The copy holds hidden files too, so a job that is told to stop has to remove it.
                usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, signal.SIGTERM, usual)
                return repair_by_check(
                    scanned, worker, arguments.check, arguments.check_seconds, self._options.unsafe
                )
        return stack.enter_context(contextlib.closing(repair_all(scanned, worker)))

    def _deliver(self, outcome: Outcome) -> Outcome:
        if self._arguments.diff:
            return delivery.print_patch(outcome, self._patch_folder, self._screen.out)
        if not self._arguments.fix:
            return outcome
        if self._from_stdin:
            return delivery.print_text(outcome, self._stdin, self._screen.out)
        return delivery.write_file(outcome)

    @property
    def _stdin_name(self) -> str:
        return self._arguments.stdin_filename or STDIN

    @functools.cached_property
    def _patch_folder(self) -> Path:
        return patch_folder([self._stdin_name] if self._from_stdin else self._arguments.paths)

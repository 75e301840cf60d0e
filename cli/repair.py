"""`spanfill repair`: finds and fixes errors in files, folders or standard input."""

import argparse
import contextlib
import functools
import gc
import json
import math
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spanfill.cli.batch import delivery
from spanfill.cli.batch.data_set import Action, DataSets
from spanfill.cli.batch.interrupts import Interrupts
from spanfill.cli.batch.machine_reports import MACHINE_REPORTS, Report
from spanfill.cli.batch.outcome import FileOutcome, Tally
from spanfill.cli.batch.patch import patch_folder
from spanfill.cli.batch.pipeline import RepairPool, Scanned, Scanner, failed
from spanfill.cli.batch.targets import Target, Targets, has_parser
from spanfill.cli.batch.terminal import Screen, printable
from spanfill.cli.batch.text_report import TextReport, summary
from spanfill.cli.batch.worker import LocalWorker, RepairWorker, RunOptions, Task
from spanfill.cli.options import add_model_arguments, flag_settings
from spanfill.engine.errors import InputError, SpanfillError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import load_settings
from spanfill.engine.files.source import UnusableFile, check_size, read_source
from spanfill.engine.repairs.embedded.rows import CodeField
from spanfill.engine.repairs.result import FixKind
from spanfill.engine.syntax.languages import Language, language_for_id

STDIN = "-"
_EXIT_BY_SIGNAL = 128  # plus its number, as shells have it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders, or - for standard input (default: .)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--diff", action="store_true", help="print a patch for `git apply`; write nothing")
    action.add_argument("--fix", action="store_true", help="write the safe fixes")
    add("--unsafe-fixes", action="store_true", help="include the unsafe fixes too")
    kinds = f"treat these kinds of fix as safe: {', '.join(FixKind)}"
    add("--extend-safe-fixes", type=_kinds, action="extend", default=[], metavar="KIND[,KIND]", help=kinds)
    add("--output-format", choices=["text", *MACHINE_REPORTS], default="text", help="the report's format")
    add("--strict", action="store_true", help="fail if a source file is unsure or skipped")
    add("--markdown", action="store_true", help="in folders, check the code in Markdown files too")
    add("--field", metavar="NAME", help="repair the code in this field of each row of JSON Lines")
    add("--language", metavar="ID", help="the language of the code in --field, such as python")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave these out; may be repeated")
    add("--stdin-filename", metavar="NAME", help="the name, and so the language, of standard input")
    add("--schema", metavar="FILE", help="a JSON Schema that the JSON, YAML and TOML files have to match")
    add("--check", metavar="COMMAND", help="look for a fix that makes this failing shell command pass")
    add(
        "--check-seconds",
        type=_seconds,
        default=60.0,
        metavar="N",
        help="how long --check looks (default: 60)",
    )
    add("--ray", metavar="ADDRESS", help="repair on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto")
    add("--no-model", action="store_true", help="use the parsers alone: faster, and fixes less")
    add_model_arguments(parser)
    parser.epilog = "Exit code: 0 if all is clean or fixed, 1 if problems remain, 2 if the command failed."


def run(arguments: argparse.Namespace) -> int:
    arguments.paths = arguments.paths or [STDIN if arguments.stdin_filename else "."]
    _check_usage(arguments)
    gc.set_threshold(20_000)  # at Python's default, collections take a tenth of a search's time
    screen = Screen()
    say_once = functools.cache(lambda problem: screen.say(str(problem)))
    flags = flag_settings(arguments) | {"extend_safe_fixes": arguments.extend_safe_fixes}
    settings, problems = load_settings(Path.cwd(), flags)
    for problem in problems:
        say_once(problem)
    roots = [Path.cwd(), *(Path(path) for path in arguments.paths if os.path.isdir(path))]
    gate = PrivacyGate(roots, {"exclude": arguments.exclude}, report=say_once)
    try:
        schema = _read_schema(arguments.schema, gate) if arguments.schema else None
        options = RunOptions(settings, not arguments.no_model, arguments.unsafe_fixes, schema)
        return RepairRun(arguments, options, screen, gate).run()
    except SpanfillError as error:  # its message may quote a file's name or a command's output
        raise SpanfillError("\n".join(map(printable, str(error).split("\n")))) from error


def _check_usage(arguments: argparse.Namespace) -> None:
    from_stdin, checks = STDIN in arguments.paths, arguments.check is not None
    language = language_for_id(arguments.language) if arguments.language else None
    mistakes = {
        "--field needs a name": arguments.field == "",
        "--field needs --language ID, such as python": arguments.field and not language,
        "--language goes with --field": arguments.language is not None and not arguments.field,
        f"--language: there is no parser for {arguments.language!r}": language and not has_parser(language),
        "--field cannot be combined with --check": arguments.field and checks,
        "with --field, --schema needs --language json, yaml or toml": (
            arguments.schema and language and not language.is_data
        ),
        "`-` cannot be combined with other paths": from_stdin and len(arguments.paths) > 1,
        "`-` needs --stdin-filename NAME, which tells the language": (
            from_stdin and not arguments.stdin_filename and not arguments.schema and not arguments.field
        ),
        "--stdin-filename goes with `-`, not with other paths": arguments.stdin_filename and not from_stdin,
        "--check needs a command": checks and not arguments.check.strip(),
        "--check works on files, not on standard input": checks and from_stdin,
        "--check runs on this machine, so it cannot be combined with --ray": checks and arguments.ray,
        "--check and --schema are two different judges; give one at a time": checks and arguments.schema,
        "--no-model cannot be combined with --model or --adapter": (
            arguments.no_model and (arguments.model or arguments.adapter)
        ),
        "--schema needs a file": arguments.schema == "",
        "--ray needs an address": arguments.ray == "",
    }
    for message, made in mistakes.items():
        if made:
            raise InputError(message)


def _read_schema(path: str, gate: PrivacyGate) -> Any:
    import yaml

    from spanfill.engine.repairs.schema.validator import checked_validator  # jsonschema is slow to import

    if reason := gate.hides(path):
        raise InputError(f"--schema {path} is not read: {reason}")
    try:
        text = read_source(path).text
        schema = yaml.safe_load(text) if path.lower().endswith((".yaml", ".yml")) else json.loads(text)
        checked_validator(schema)
    except UnusableFile as error:
        raise InputError(f"--schema {error}") from None
    except (InputError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"--schema {path} is not a JSON Schema: {error}") from None
    return schema


def _kinds(text: str) -> list[FixKind]:
    try:
        return [FixKind(name.strip().lower()) for name in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r}: the kinds are {', '.join(FixKind)}") from None


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")


class RepairRun:
    def __init__(
        self, arguments: argparse.Namespace, options: RunOptions, screen: Screen, gate: PrivacyGate
    ) -> None:
        self._arguments, self._options, self._screen, self._gate = arguments, options, screen, gate
        self._scanner = Scanner(options.schema, arguments.schema or "", gate)
        self._from_stdin = arguments.paths == [STDIN]
        self._stdin = b""
        self._tally = Tally(arguments.strict, options.settings.extend_safe_fixes)

    def run(self) -> int:
        arguments, screen, tally = self._arguments, self._screen, self._tally
        stdout_is_taken = arguments.diff or (arguments.fix and self._from_stdin)
        stream = screen.err if stdout_is_taken else screen.out
        text = TextReport(stream, brief=stdout_is_taken, lists_unsure=arguments.verbose or arguments.strict)
        is_text = arguments.output_format == "text"
        report: Report = (
            text if is_text else MACHINE_REPORTS[arguments.output_format](stream, arguments.strict)
        )
        interrupts = Interrupts()
        with interrupts.caught(), contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its warnings there
            is_complete, outcomes = False, None
            try:
                if arguments.field:
                    outcomes = self._data_sets(stack)
                else:
                    outcomes = map(self._deliver, self._repaired(self._scanned(stack), stack))
                for outcome in outcomes:
                    with interrupts.deferred():
                        tally.add(outcome)
                        screen.advance()
                        if outcome.status != "clean":
                            report.add(outcome)
                is_complete = True
            finally:
                if outcomes is not None or interrupts.received:  # a reader still gets a whole document
                    with interrupts.deferred():
                        report.finish(tally, is_complete)
        if is_text or not stdout_is_taken:
            unsafe, hints = self._options.unsafe, not arguments.field
            screen.err.write(summary(tally, diff=arguments.diff, unsafe=unsafe, hints_markdown=hints))
            if arguments.diff and tally.problems and self._patch_folder != Path.cwd():
                screen.say(f"the patch applies in {self._patch_folder}")
        if interrupts.received:
            screen.say("interrupted, so some files may not have been checked")
        return _EXIT_BY_SIGNAL + interrupts.received if interrupts.received else tally.exit_code

    def _scanned(self, stack: contextlib.ExitStack) -> Scanned:
        if self._from_stdin:
            return [self._scan_stdin()]
        return map(self._scanner.scan, self._targets(stack))

    def _targets(self, stack: contextlib.ExitStack) -> Iterable[Target]:
        targets = Targets(self._arguments.paths, self._gate, self._takes)
        self._tally.passed_over = targets.passed_over
        if self._screen.err.is_terminal:
            description = "Running the check" if self._arguments.check else "Checking"
            stack.enter_context(self._screen.bar(description, sum(1 for _ in targets)))
        return targets

    def _takes(self, language: Language) -> bool:
        """Of the files in folders. Docs hold fragments on purpose, so Markdown has to be asked for."""
        if self._arguments.field:
            return language.id == "jsonl"
        return language.id != "markdown" or bool(self._arguments.markdown)

    def _stdin_target(self) -> Target:
        path = Path(os.path.abspath(self._stdin_name))
        hidden = self._gate.hides(self._stdin_name)
        return Target(str(path), str(path.parent.resolve() / path.name), named=True, hidden=hidden)

    def _scan_stdin(self) -> tuple[FileOutcome, Task | None]:
        self._stdin, target = sys.stdin.buffer.read(), self._stdin_target()
        try:
            check_size(target.path, len(self._stdin))
        except UnusableFile as error:
            return failed(FileOutcome(target), error), None
        return self._scanner.scan(target, self._stdin)

    def _repaired(self, scanned: Scanned, stack: contextlib.ExitStack) -> Iterator[FileOutcome]:
        arguments = self._arguments
        if not arguments.check:
            return self._pool(stack).repaired(scanned)
        from spanfill.cli.batch.check import repair_by_check

        return repair_by_check(scanned, self._local_worker(), arguments, self._options, self._note_timeout)

    def _note_timeout(self) -> None:
        self._tally.out_of_time = True
        self._screen.say(
            f"--check ran out of its {self._arguments.check_seconds:g} s, and keeps what it had confirmed. "
            "Run it again, or raise --check-seconds."
        )

    def _data_sets(self, stack: contextlib.ExitStack) -> Iterator[FileOutcome]:
        arguments = self._arguments
        targets = () if self._from_stdin else self._targets(stack)
        field = CodeField(arguments.field, language_for_id(arguments.language))
        action: Action = "diff" if arguments.diff else "fix" if arguments.fix else "report"
        sets = DataSets(
            field, self._options.schema, action, self._pool(stack), self._screen, self._patch_folder
        )
        if self._from_stdin:
            return sets.of_stdin(self._stdin_target(), sys.stdin.buffer)
        return (outcome for target in targets for outcome in sets.of_file(target))

    def _pool(self, stack: contextlib.ExitStack) -> RepairPool:
        worker: RepairWorker
        if self._arguments.ray:
            from spanfill.cli.batch.cluster import RayWorker

            worker = RayWorker(self._arguments.ray, self._options, self._screen.say)
            stack.callback(worker.disconnect)
        else:
            worker = self._local_worker()
        return stack.enter_context(contextlib.closing(RepairPool(worker)))

    def _local_worker(self) -> LocalWorker:
        return LocalWorker(self._options, self._screen.model_progress, self._screen.say)

    def _deliver(self, outcome: FileOutcome) -> FileOutcome:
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

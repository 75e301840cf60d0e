"""`spanfill repair`: finds and fixes errors in files, folders or standard input."""

import argparse
import functools
import json
import math
import os
from pathlib import Path
from typing import Any

from spanfill.cli.batch.job import MACHINE_REPORTS, STDIN, Batch
from spanfill.cli.batch.terminal import Screen, printable
from spanfill.cli.batch.worker import RunOptions
from spanfill.cli.options import add_model_arguments, flag_settings
from spanfill.engine.errors import InputError, SpanfillError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import load_settings
from spanfill.engine.files.source import UnusableFile, read_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders, or - for standard input (default: .)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--diff", action="store_true", help="print a patch for `git apply`; write nothing")
    action.add_argument("--fix", action="store_true", help="write the confident fixes")
    add("--unsafe-fixes", action="store_true", help="include every other fix that the parser accepts")
    add("--output-format", choices=["text", *MACHINE_REPORTS], default="text", help="default: text")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave these out; may be repeated")
    add("--stdin-filename", metavar="NAME", help="the name, and so the language, of standard input")
    add("--schema", metavar="FILE", help="a JSON Schema that the JSON, YAML and TOML files have to match")
    add("--check", metavar="COMMAND", help="look for a fix that makes this failing shell command pass")
    add("--check-seconds", type=_seconds, default=60.0, metavar="N", help="how long to look (default: 60)")
    add("--ray", metavar="ADDRESS", help="repair on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto")
    add("--no-model", action="store_true", help="use the parsers alone: faster, and fixes less")
    add_model_arguments(parser)
    parser.epilog = "Exit code: 0 if all is clean or fixed, 1 if problems remain, 2 if the command failed."


def run(arguments: argparse.Namespace) -> int:
    arguments.paths = arguments.paths or [STDIN if arguments.stdin_filename else "."]
    _check_usage(arguments)
    screen = Screen()
    say_once = functools.cache(lambda problem: screen.say(str(problem)))
    settings, problems = load_settings(Path.cwd(), flag_settings(arguments))
    for problem in problems:
        say_once(problem)
    roots = [Path.cwd(), *(Path(path) for path in arguments.paths if os.path.isdir(path))]
    gate = PrivacyGate(roots, {"exclude": arguments.exclude}, report=say_once)
    try:
        schema = _read_schema(arguments.schema, gate) if arguments.schema else None
        options = RunOptions(settings, not arguments.no_model, arguments.unsafe_fixes, schema)
        return Batch(arguments, options, screen, gate).run()
    except SpanfillError as error:  # its message may quote a file's name or a command's output
        raise SpanfillError("\n".join(map(printable, str(error).split("\n")))) from error


def _check_usage(arguments: argparse.Namespace) -> None:
    from_stdin, checks = STDIN in arguments.paths, arguments.check is not None
    mistakes = {
        "`-` cannot be combined with other paths": from_stdin and len(arguments.paths) > 1,
        "`-` needs --stdin-filename NAME, which tells the language": (
            from_stdin and not arguments.stdin_filename and not arguments.schema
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


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")

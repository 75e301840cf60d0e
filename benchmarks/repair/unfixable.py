"""What plain `--fix` costs on files that it cannot fix, beside another release of spanfill.

The files are damaged as in `files`. Those that either release changes are left out.
The measure is the processor time of one whole command, with the parsers that it starts.
"""

import argparse
import functools
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.repair import files
from benchmarks.repair.driver import processor_seconds

_THIS = (sys.executable, "-P", "-c", "from spanfill.cli.main import main; raise SystemExit(main())")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_arguments(parser)
    parser.add_argument(
        "--against", type=shlex.split, required=True, help="the other `spanfill`, by its full path"
    )


def run(arguments: argparse.Namespace) -> None:
    texts = {}
    for number, case in enumerate(files.cases(arguments)):
        assert isinstance(case.repair, functools.partial)
        texts[f"{number}-{case.repair.keywords['filename']}"] = case.repair.keywords["text"]
    commands = {"this release": list(_THIS), "the other": arguments.against}
    if arguments.without_tools:
        os.environ["PATH"] = os.devnull
    for command in commands.values():
        texts, _ = _fix(command, texts)
    seconds = {name: _fix(command, texts)[1] for name, command in commands.items()}
    rows = ([name, len(texts), f"{s:.1f}", f"{s / seconds['the other']:.2f}"] for name, s in seconds.items())
    print_table(["", "files", "seconds", "ratio"], rows)


def _fix(command: list[str], texts: Mapping[str, str]) -> tuple[dict[str, str], float]:
    """The texts that stay as they were, and the processor time."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_bytes(text.encode())
        started = processor_seconds()
        done = subprocess.run([*command, "repair", "--fix", "--no-model"], cwd=folder, capture_output=True)
        seconds = processor_seconds() - started
        if done.returncode > 1:
            raise SystemExit(done.stderr.decode(errors="replace"))
        left = {
            name: text for name, text in texts.items() if Path(folder, name).read_bytes() == text.encode()
        }
    return left, seconds

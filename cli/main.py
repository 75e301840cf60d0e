"""The entry point. Each command is a module with `add_arguments(parser)` and `run(arguments) -> int`."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from spanfill.engine.errors import SpanfillError

EXIT_FAILURE = 2
_EXIT_INTERRUPTED = 130
_COMMANDS = {
    "lsp": "run the language server on standard input and output",
    "fill": "fill a hole in a file, or holes given as JSON lines",
    "edit": "rewrite lines of a file by an instruction",
    "repair": "find and fix syntax errors",
    "serve": "serve completions and repairs over HTTP",
    "train": "train an adapter on folders of code",
    "models": "list or download models",
    "doctor": "check this machine and the model",
    "status": "describe the resident engine",
    "stop": "stop the resident engine",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="spanfill", description="Local code completion and repair.")
    parser.add_argument("--version", action="version", version=f"spanfill {version('spanfill')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:  # only the chosen command pays for its imports
            module = importlib.import_module(f"spanfill.cli.{name}")
            module.add_arguments(command)
            command.add_argument("-v", "--verbose", action="store_true", help="log details to standard error")
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    logging.basicConfig(format="spanfill: %(message)s")
    logging.getLogger("spanfill").setLevel(logging.DEBUG if arguments.verbose else logging.WARNING)
    try:
        return int(arguments.run(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
    except (SpanfillError, OSError) as error:
        print(f"spanfill: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except Exception:
        logging.getLogger(__name__).exception("an internal error stopped the command")
    return EXIT_FAILURE

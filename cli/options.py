"""What the commands that run a model have in common."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from spanfill.engine.files.settings import Settings, load_settings
from spanfill.engine.models.interface import Effort, Progress, Stage

if TYPE_CHECKING:
    import rich.progress


def add_model_arguments(parser: argparse.ArgumentParser, repeatable: bool = False) -> None:
    """With `repeatable`, all but the device and the effort are lists."""
    group = parser.add_argument_group("model")
    for flag, metavar, about in (
        ("--model", "NAME|HUB_ID|FOLDER", "the model to run; default: auto, the best that fits"),
        ("--partner", "auto|none|NAME|URL", "a causal model or a server that writes blocks; default: auto"),
        ("--partner-model", "NAME", "the model to ask a partner's server for"),
        ("--adapter", "FILE", "an adapter from `spanfill train`"),
    ):
        action, more = ("append", "; repeat it to compare") if repeatable else ("store", "")
        group.add_argument(flag, action=action, metavar=metavar, help=about + more)
    group.add_argument("--device", help="where the model runs: auto (the default), cpu, cuda, cuda:N or mps")
    group.add_argument("--effort", choices=get_args(Effort), help="trades time for quality; default: normal")


def minutes(text: str) -> float:
    if not 0 < (number := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes above 0")
    return number


def flag_settings(arguments: argparse.Namespace) -> dict[str, object]:
    """The settings that flags gave, as a layer for `load_settings`."""
    names = ("model", "partner", "partner_model", "adapter", "device", "effort")
    flags = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in flags.items() if value is not None}


def settings_from(arguments: argparse.Namespace, folder: Path | None = None) -> Settings:
    settings, problems = load_settings(folder or Path.cwd(), flag_settings(arguments))
    for problem in problems:
        print(f"spanfill: {problem}", file=sys.stderr)
    return settings


@contextlib.contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, one line for each download or notice."""
    from rich.progress import TaskProgressColumn

    bar = progress_bar(TaskProgressColumn(), redirect=True)
    task = bar.add_task("", total=None)
    said: set[str] = set()

    def report(stage: Stage, message: str, fraction: float | None) -> None:
        if stage != "notice" and sys.stderr.isatty():
            bar.update(task, description=message, completed=fraction, total=None if fraction is None else 1)
            bar.start()
        elif stage != "loading" and message not in said:
            said.add(message)
            print(f"spanfill: {message}", file=sys.stderr)

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def progress_bar(*figures: "rich.progress.ProgressColumn", redirect: bool) -> "rich.progress.Progress":
    """On standard error, and gone once it stops. With `redirect`, what is printed meanwhile goes above it."""
    from rich.console import Console  # rich is slow to import, and the language server has no use for it
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), *figures
    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=redirect,
        redirect_stderr=redirect,
    )

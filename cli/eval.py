"""`spanfill eval`: replays a repository's own commits, to say what completion is worth there."""

import argparse
import contextlib
import itertools
import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy
from rich.console import Console
from rich.progress import TaskProgressColumn
from rich.table import Table
from rich.text import Text

from spanfill.cli.options import add_model_arguments, minutes, progress_bar, settings_from, terminal_progress
from spanfill.engine.denoisers import made_absolute, open_denoiser
from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings, user_settings_file
from spanfill.engine.models.interface import Denoiser
from spanfill.engine.models.supply.records import note_gate_correction
from spanfill.engine.replay.blocks import LEAST_CODE_LINES, MOST_LINES, AddedBlock
from spanfill.engine.replay.figures import FIGURES, Figure, difference, estimate
from spanfill.engine.replay.replayer import BlockHoles, Replayer, replay, saved_in_time, unhurried
from spanfill.engine.replay.typist import TypingCounts
from spanfill.training.correction import try_correction
from spanfill.training.gating import Recording, record, typed_again

FORMAT_VERSION = 1
_COMPARED = ("model", "partner", "partner_model", "adapter")
_COSTS = {"median_ms": "A request, median (ms)", "p90_ms": "90th percentile (ms)", "memory_mb": "Memory (MB)"}


@dataclass
class _Contender:
    settings: Settings
    denoiser: Denoiser
    tallies: list[TypingCounts] = field(default_factory=list)
    recordings: list[Recording] = field(default_factory=list)
    correction: str = ""  # "kept" or "dropped", if the tallies are with a new one

    def replay(self, holes: BlockHoles) -> TypingCounts:
        in_time = saved_in_time(holes, self.denoiser, self.settings)  # first, while nothing is cached
        return replace(replay(holes, self.denoiser, self.settings), saved_in_time=in_time)

    def record(self, holes: BlockHoles) -> TypingCounts:
        """Slower, but the block can then be typed again with another gate."""
        recording = holes.block, record(holes, self.denoiser, unhurried(self.settings))
        tally = typed_again(*recording, self.denoiser)
        self.recordings.append(recording)
        return tally

    def differs(self, figure: Figure, other: "_Contender") -> bool:
        found = difference(figure, self.tallies, other.tallies)
        return bool(found and found.is_beyond_chance)

    @property
    def costs(self) -> dict[str, int | None]:
        times = [ms for tally in self.tallies for ms in tally.request_ms]
        median, p90 = map(math.ceil, numpy.percentile(times, (50, 90))) if times else (None, None)
        return {
            "median_ms": median,
            "p90_ms": p90,
            "memory_mb": self.denoiser.info.memory_bytes >> 20 or None,
        }

    @property
    def names(self) -> dict[str, str]:
        info = self.denoiser.info
        names = {"model": info.name, "partner": info.partner or "none", "adapter": self.settings.adapter}
        return names | ({"correction": self.correction} if self.correction else {})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path(), metavar="PATH", help="a folder in a git repository")
    add("--minutes", type=minutes, default=10, metavar="N", help="start no block after this; default: 10")
    add(
        "--calibrate", action="store_true", help="fit the gate to these models, and keep that if it is better"
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add_model_arguments(parser, repeatable=True)


def run(arguments: argparse.Namespace) -> int:
    choices = list(dict.fromkeys(_choices(arguments)))
    if arguments.calibrate and (len(choices) > 1 or choices[0].endpoint):
        raise InputError("--calibrate takes one model, partner and adapter, and no `endpoint`")
    with contextlib.closing(Replayer(arguments.path, choices[0])) as replayer:
        blocks = replayer.blocks()
        if (first := next(blocks, None)) is None:
            raise InputError(
                f"{arguments.path} has no usable history: no commit inserts {LEAST_CODE_LINES} to "
                f"{MOST_LINES} lines of code into an existing source file"
            )
        with terminal_progress() as progress:
            contenders = [_Contender(one, open_denoiser(one, progress, background=True)) for one in choices]
        step = _Contender.record if arguments.calibrate else _Contender.replay
        _replay_all(replayer, itertools.chain([first], blocks), contenders, step, 60 * arguments.minutes)
    if arguments.calibrate:
        corrected, verdict = _calibrate(contenders[0])
        contenders.append(corrected)
    else:
        verdict = _advice(contenders)
    if arguments.json:
        runs = [_as_json(one, contenders[0]) for one in contenders]
        print(json.dumps({"version": FORMAT_VERSION, "runs": runs}))
    else:
        _print_table(contenders)
        print(f"\n{verdict}")
    return 0


def _choices(arguments: argparse.Namespace) -> Iterator[Settings]:
    """Every combination of the repeated flags."""
    for values in itertools.product(*(getattr(arguments, name) or [None] for name in _COMPARED)):
        flags = argparse.Namespace(**{**vars(arguments), **dict(zip(_COMPARED, values, strict=True))})
        one = settings_from(flags, arguments.path)
        yield replace(one, enabled=True, partner_model=one.partner_model * one.partner_is_server)


def _replay_all(
    replayer: Replayer,
    blocks: Iterator[AddedBlock],
    contenders: Sequence[_Contender],
    step: Callable[[_Contender, BlockHoles], TypingCounts],
    seconds: float,
) -> None:
    """All get the same blocks. Ctrl-C ends the run with those that are done."""
    started, bar = time.monotonic(), progress_bar(TaskProgressColumn(), redirect=False)
    task = bar.add_task("reading the project", total=seconds)
    try:
        with bar if sys.stderr.isatty() else contextlib.nullcontext():
            for count, block in enumerate(blocks, 1):
                holes = replayer.holes(block)
                tallies = [step(one, holes) for one in contenders]
                for contender, tally in zip(contenders, tallies, strict=True):
                    contender.tallies.append(tally)
                spent, saved = time.monotonic() - started, estimate(FIGURES[0], contenders[0].tallies)
                bar.update(task, completed=spent, description=f"blocks: {count}; keys saved: {saved}")
                if spent >= seconds:
                    break
    except KeyboardInterrupt:
        if not contenders[-1].tallies:
            raise


def _calibrate(contender: _Contender) -> tuple[_Contender, str]:
    """The contender with a new correction, and what became of that."""
    print("spanfill: typing the hunks again with each correction", file=sys.stderr)
    trial = try_correction(contender.recordings, contender.tallies, contender.denoiser)
    corrected = replace(
        contender, tallies=trial.held_out, correction="kept" if trial.is_better else "dropped"
    )
    if not trial.is_better:
        return corrected, "On held-out commits a new correction is no better, so nothing has changed."
    note_gate_correction(contender.denoiser.info, contender.settings.adapter, trial.correction)
    return corrected, "On held-out commits the new correction is better. It is now in use with these models."


def _advice(contenders: Sequence[_Contender]) -> str:
    """Another takes the first one's place if it clearly saves more keys, and is not clearly wrong more."""
    best, why = (
        contenders[0],
        "No other is better beyond chance. For the first" if contenders[1:] else "For this",
    )
    most = 0.0
    for one in contenders[1:]:
        keys, right = (difference(figure, one.tallies, contenders[0].tallies) for figure in FIGURES[:2])
        is_wrong_more = right and right.is_beyond_chance and right.share < 0
        if keys and keys.is_beyond_chance and keys.share > most and not is_wrong_more:
            best, why, most = one, "For the one that is best beyond chance", keys.share
    values = asdict(best.settings) | asdict(made_absolute(best.settings.model_choice))
    lines = (f"{name} = {json.dumps(values[name], ensure_ascii=False)}" for name in _COMPARED)
    return "\n".join([f"{why}, put this in {user_settings_file()}:\n", *lines])


def _as_json(contender: _Contender, first: _Contender) -> dict[str, object]:
    tallies = contender.tallies
    found = {figure.key: estimate(figure, tallies) for figure in FIGURES}
    return {
        **contender.names,
        "blocks": len(tallies),
        "characters": sum(tally.characters for tally in tallies),
        "suggestions": sum(tally.offers for tally in tallies),
        **{key: one and one.share for key, one in found.items()},
        "margins": {key: one and one.margin for key, one in found.items()},
        "beyond_chance": [figure.key for figure in FIGURES if contender.differs(figure, first)],
        **contender.costs,
    }


def _print_table(contenders: Sequence[_Contender]) -> None:
    table, first = Table("", box=None), contenders[0]
    for contender in contenders:
        title = "\n".join(f"{role}: {name}" for role, name in contender.names.items() if name)
        table.add_column(Text(title), justify="right", overflow="fold")
    for figure in FIGURES:
        if not any(estimate(figure, one.tallies) for one in contenders):
            continue
        cells = (
            "* " * one.differs(figure, first) + str(estimate(figure, one.tallies) or "-")
            for one in contenders
        )
        table.add_row(figure.label, *cells)
    for key, label in _COSTS.items():
        if any(costs := [one.costs[key] for one in contenders]):
            table.add_row(label, *(f"{cost:,}" if cost else "-" for cost in costs))
    Console(highlight=False).print(table)
    tallies = first.tallies
    characters = sum(tally.characters for tally in tallies)
    print(f"\nHunks of real commits that were typed again: {len(tallies)}, with {characters:,} characters.")
    if not first.recordings:
        print("In time is for a typist who presses five keys a second, and pauses a second at each new line.")
    print("A block is a suggestion of several lines. ± is a 95% interval, which more --minutes narrow.")
    if len(contenders) > 1:
        print("* marks a difference from the first column that is beyond chance, hunk by hunk.")

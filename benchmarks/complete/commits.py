"""The measure of `spanfill eval`, on a fixed number of blocks, with rows that switch one source off."""

import argparse
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Outcome, outcomes, print_table
from spanfill.cli.options import settings_from
from spanfill.engine.completion import matches, task
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, IsCancelled, ModelInfo
from spanfill.engine.models.wrapper import FILL, DenoiserWrapper, Method, Request, Result
from spanfill.engine.replay.figures import FIGURES, estimate
from spanfill.engine.replay.replayer import BlockHoles, Replayer, replay, saved_in_time
from spanfill.engine.replay.typist import TypingCounts

_IN_TIME = "in-time"
# A row's name: whether it has the partner, and the function that it replaces by one that finds nothing.
ROWS: dict[str, tuple[bool, tuple[object, str, object] | None]] = {
    _IN_TIME: (True, None),  # also the typist who does not wait. Run it alone, on a quiet machine
    "partner": (True, None),
    "alone": (False, None),
    "partner-no-passages": (True, (task, "passages_for", ())),
    "alone-no-similar-block": (False, (matches, "renamed_line", None)),
}


class _Remembering(DenoiserWrapper):
    """Rows that differ only in the partner ask the denoiser the same, so each answer is worked out once."""

    def __init__(self, denoiser: Denoiser, has_partner: bool, answers: dict[object, Any]) -> None:
        self._denoiser, self._answers = denoiser, answers
        self.info: ModelInfo = denoiser.info if has_partner else replace(denoiser.info, partner="")

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        if method is not FILL:
            return method.run(self._denoiser, requests, cancelled)
        key = tuple(replace(request, poll=None) for request in requests)  # type: ignore[type-var]
        if key not in self._answers:
            self._answers[key] = method.run(self._denoiser, requests, cancelled)
        return list(self._answers[key])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repositories", nargs="+", type=Path, help="clones, with their history")
    parser.add_argument("--blocks", type=int, default=25, help="the newest so many of each repository")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")


def run(arguments: argparse.Namespace) -> None:
    settings = replace(settings_from(arguments), resident=False)
    tallies: dict[str, list[TypingCounts]] = {row: [] for row in arguments.rows}
    for outcome in outcomes(_cases(arguments, settings), arguments.outcomes):
        tallies[outcome["row"]].append(TypingCounts(**outcome["tally"]))
    print_table(
        ["", "Hunks", "Characters", *(figure.label for figure in FIGURES)],
        (
            [row, len(own), sum(one.characters for one in own), *(estimate(f, own) or "-" for f in FIGURES)]
            for row, own in tallies.items()
        ),
    )


def _cases(arguments: argparse.Namespace, settings: Settings) -> Iterator[tuple[str, Callable[[], Outcome]]]:
    get_denoiser = functools.cache(lambda: open_denoiser(settings))
    for folder in arguments.repositories:
        with contextlib.closing(Replayer(folder, settings)) as replayer:
            for block in itertools.islice(replayer.blocks(), arguments.blocks):
                get_holes = functools.cache(functools.partial(replayer.holes, block))
                answers: dict[object, Any] = {}
                for row in arguments.rows:
                    measure = functools.partial(_measure, row, get_holes, get_denoiser, settings, answers)
                    yield f"{settings.model}/{settings.partner}/{row}/{block.name}", measure


def _measure(
    row: str,
    get_holes: Callable[[], BlockHoles],
    get_denoiser: Callable[[], Denoiser],
    settings: Settings,
    answers: dict[object, Any],
) -> Outcome:
    has_partner, removed = ROWS[row]
    changes_the_vote = removed is not None and not has_partner
    denoiser = _Remembering(get_denoiser(), has_partner, {} if changes_the_vote else answers)
    with mock.patch.object(*removed[:2], return_value=removed[2]) if removed else contextlib.nullcontext():
        in_time = saved_in_time(get_holes(), get_denoiser(), settings) if row == _IN_TIME else None
        tally = replace(replay(get_holes(), denoiser, settings), saved_in_time=in_time)
    return {"row": row, "tally": asdict(tally)}

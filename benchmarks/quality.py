"""How often a filling is right, and how often one that is shown is right."""

import argparse
import itertools
import json
import statistics
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest import mock

from benchmarks.infilling_sets import FILES, read_cases
from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.completion.completer import Completer
from spanfill.engine.models.modernbert import loader as adapted
from spanfill.engine.models.supply.loader import load_denoiser


@dataclass(frozen=True)
class Answered:
    language: str
    answer: str
    text: str
    right: bool
    confidence: float
    show: bool
    steps: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument(
        "--sample", type=int, nargs="+", default=[], help="a seeded sample's size, for each set"
    )
    parser.add_argument("--outcomes", type=argparse.FileType("w"), help="write each case's outcome here")
    parser.add_argument("--no-int8", action="store_true")
    add_model_arguments(parser)
    arguments = parser.parse_args()
    settings = settings_from(arguments)
    with (
        mock.patch.object(adapted, "prefers_int8", return_value=False) if arguments.no_int8 else nullcontext()
    ):
        denoiser = load_denoiser(settings.model_choice)
    completer = Completer(denoiser, settings)
    print(f"{denoiser.info.name}, {denoiser.info.dtype}, effort {settings.effort}")
    print(f"{'':33}{'n':>5}{'right':>7}{'shown':>7}{'right of shown':>16}{'of surer half':>15}{'steps':>7}")
    for name, sample in zip(arguments.sets, itertools.cycle(arguments.sample or [None]), strict=False):
        outcomes = []
        for case in read_cases(arguments.data, name, sample):
            done = completer.complete(case.hole)
            figures = (case.is_solved_by(done.text), done.confidence, done.show, done.steps)
            outcomes.append(Answered(case.hole.language, case.answer, done.text, *figures))
            if arguments.outcomes:
                print(json.dumps({"set": name, **asdict(outcomes[-1])}), file=arguments.outcomes, flush=True)
        _print_row(name, outcomes)
        for language in sorted({one.language for one in outcomes}) if name == "santacoder" else ():
            rows = [
                one for one in outcomes if one.language == language and one.answer.strip() not in ("{", "}")
            ]
            _print_row(f"  {language}, without lone braces", rows)


def _print_row(name: str, outcomes: list[Answered]) -> None:
    shown = [one for one in outcomes if one.show]
    surer = sorted(outcomes, key=lambda one: -one.confidence * bool(one.text))[: len(outcomes) // 2]
    right, of_shown, of_surer = (
        sum(one.right for one in group) / max(1, len(group)) for group in (outcomes, shown, surer)
    )
    steps = statistics.median([one.steps for one in outcomes] or [0])
    shares = f"{right:7.1%}{len(shown) / max(1, len(outcomes)):7.1%}{of_shown:16.1%}{of_surer:15.1%}"
    print(f"{name:33}{len(outcomes):5}{shares}{steps:7.0f}", flush=True)


if __name__ == "__main__":
    main()

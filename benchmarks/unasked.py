"""What each feature does for an editor's unasked requests, on holes in held-out files."""

import argparse
import contextlib
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.completion import completer, gate
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.training.calibration import held_out_holes, is_start_of
from spanfill.training.corpus import gather

_VARIANTS: dict[str, Callable[[], Any]] = {
    "as shipped": contextlib.nullcontext,
    "without repeats": lambda: mock.patch.object(completer, "repeat_candidates", return_value=[]),
    "without drafts": lambda: mock.patch.object(completer, "_WORTH_CHECKING", 1.0),
    "without giving up early": lambda: mock.patch.object(
        completer, "least_shown_probability", return_value=gate.LEAST_USEFUL_PROBABILITY
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=150)
    add_model_arguments(parser)
    arguments = parser.parse_args()
    settings = replace(settings_from(arguments), time_limit_ms=0)
    denoiser = load_denoiser(settings.model_choice)
    engine = completer.Completer(denoiser, settings)
    holes = held_out_holes(gather([], public=True, report=print).validation, "unasked")
    rows: dict[str, list[tuple[bool, bool, int, float]]] = defaultdict(list)
    for hole, answer in itertools.islice((pair for pair in holes if pair[1].strip()), arguments.sample):
        engine.prepare(hole)
        for name, variant in _VARIANTS.items():
            with variant():
                done = engine.complete(hole)
            rows[name].append((done.show, done.show and is_start_of(done.text, answer), done.steps, done.ms))
    print(f"{denoiser.info.name}, {denoiser.info.dtype}, {arguments.sample} holes, context pass apart")
    print(f"{'':26}{'shown':>7}{'shown and right':>17}{'mean passes':>13}{'mean ms':>9}")
    for name, outcomes in rows.items():
        shown, right, steps, ms = map(statistics.mean, zip(*outcomes, strict=True))
        print(f"{name:26}{shown:7.1%}{right:17.1%}{steps:13.2f}{ms:9.0f}")


if __name__ == "__main__":
    main()

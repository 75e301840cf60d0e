"""Fits the one gate, and the merit of a candidate that the partner has judged. Prints them for gate.py.

The engine's attempts on real lines are saved in `--saved`, so that only the first run needs the models.
After a change to the partner alone, `--asked-only` types no line, and keeps the weights that keys use.
"""

import argparse
import functools
import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from spanfill.engine.completion import gate
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.gate import Grounds, Merits
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.start import starts_of, verified
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.texts import Elsewhere
from spanfill.engine.models.interface import Denoiser
from spanfill.training.repositories import RealLine, index_of, lone_lines, real_lines

Record = dict[str, Any]

# Chosen, not fitted. The priors are the recipe that the weights are pulled towards.
_TYPED_EVERY = 3  # lines
_SETTINGS = Settings(model="modernbert-base", partner="smollm2-360m", time_limit_ms=0, context_tokens=1024)
_MERIT_PRIOR, _GATE_PRIOR = Merits(1, 0.5, 1, 0, 0), Grounds(0, 1, 0, 0, 0, 0, 0, -0.5, 0.5, 0)
_GATE_PULL = 2.0
_MERIT_PULL = 10.0  # few holes have a right candidate to find, and all are judged by one partner
_KEY_WEIGHT = 0.25  # the keys of one line are much alike
_THRESHOLDS = (0.55, 0.65, 0.75, 0.85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--functions", nargs="+", type=Path, required=True, help="clones with Python code")
    parser.add_argument("--saved", type=Path, required=True, help="a folder")
    parser.add_argument("--lines", type=int, default=240)
    parser.add_argument("--function-lines", type=int, default=360)
    parser.add_argument("--asked-only", action="store_true")
    arguments = parser.parse_args()
    arguments.saved.mkdir(exist_ok=True)

    def in_repository(number: int, line: RealLine) -> Record:
        elsewhere = index_of(line.root).elsewhere(line.path, line.language)
        return attempts_on(line, elsewhere, number % _TYPED_EVERY == 0 and not arguments.asked_only)

    drawn = itertools.islice(real_lines(arguments.repositories, seed=1), arguments.lines)
    lines = _saved(arguments.saved / "lines.jsonl", drawn, in_repository)
    drawn = itertools.islice(lone_lines(arguments.functions, seed=1), arguments.function_lines)
    lines += _saved(
        arguments.saved / "functions.jsonl", drawn, lambda _, line: attempts_on(line, None, False)
    )
    merits = [
        fit_merit([line["asked"] for line in lines if line["asked"]["thin"] == thin])
        for thin in (False, True)
    ]
    weights = fit_gate(lines, merits, Grounds._fields.index("consulted") * arguments.asked_only)
    print(f"GATE = Grounds{weights}\nMERIT = Merits{merits[0]}\nUNVOTED_MERIT = Merits{merits[1]}")
    if not arguments.asked_only:
        _print_thresholds(lines, weights)


def _saved(path: Path, lines: Iterator[RealLine], attempt: Callable[[int, RealLine], Record]) -> list[Record]:
    with path.open("a+", encoding="utf-8") as saved:
        saved.seek(0)
        records = list(map(json.loads, saved))
        for number, line in itertools.islice(enumerate(lines), len(records), None):
            records.append(attempt(number, line))
            print(json.dumps(records[-1]), file=saved, flush=True)
    return records


def _print_thresholds(lines: list[Record], weights: Sequence[float]) -> None:
    print("\nwhole  start  keys saved  right")
    typed = [line for line in lines if line["keys"]]
    for whole_from, start_from in itertools.product(_THRESHOLDS, repeat=2):
        outcomes = [_type(line, weights, whole_from, start_from) for line in typed]
        keys, right, wrong = map(sum, zip(*outcomes, strict=True))
        saved_share = 1 - keys / sum(len(line["code"]) for line in typed)
        print(f"{whole_from:5}{start_from:7}{saved_share:12.1%}{right / max(1, right + wrong):7.1%}")


def attempts_on(line: RealLine, elsewhere: Elsewhere | None, is_typed: bool) -> Record:
    """One asked request with the partner, and if the line is typed, an unasked one after each key."""
    denoiser = _denoiser()

    def attempt(column: int, asked: bool) -> Record:
        prefix, rest = line.above + line.code[:column], line.code[column:]
        hole = Hole(prefix, line.below, line.language.id, explicit=asked, elsewhere=elsewhere)
        (job,) = Completer(denoiser, _SETTINGS).attempts([hole])
        assert job.likeliest_start is not None
        starts = starts_of(job.likeliest_start, job.mask, denoiser.info.calibration)
        wholes = [] if job.ranking.wants_nothing else job.ranking.evidence()
        return {
            "thin": job.vote is None or job.vote.is_thin,
            "wholes": [(text == rest, *evidence, text) for text, *evidence in wholes],
            "starts": [
                (rest.startswith(text), grounds, None, text)
                for text, grounds in starts
                if not job.ranking.wants_nothing and verified(text, job.mask, None)
            ],
        }

    keys = [attempt(column, False) for column in range(len(line.code) * is_typed)]
    return {"code": line.code, "asked": attempt(line.cut, True), "keys": keys}


@functools.cache
def _denoiser() -> Denoiser:
    return open_denoiser(_SETTINGS)


def fit_merit(records: list[Record]) -> tuple[float, ...]:
    judged = [record["wholes"] for record in records if record["wholes"] and record["wholes"][0][2]]
    holes = [
        (torch.tensor([one[2] for one in wholes]), [one[0] for one in wholes].index(True))
        for wholes in judged
        if any(one[0] for one in wholes)
    ]

    def loss(weights: torch.Tensor) -> Any:
        return -sum((rows @ weights).log_softmax(0)[at] for rows, at in holes)

    return _fit(_MERIT_PRIOR, _MERIT_PULL, loss)


def fit_gate(
    lines: list[Record], merits_by_thinness: Sequence[Sequence[float]], kept: int
) -> tuple[float, ...]:
    """The first `kept` weights stay as they are shipped."""
    rows = []  # (right, grounds, weight); the starts of one request share a weight
    for line in lines:
        for record, weight in ((line["asked"], 1.0), *((key, _KEY_WEIGHT) for key in line["keys"])):
            rows += [(one[0], one[1], weight / len(record["starts"])) for one in record["starts"]]
            if wholes := record["wholes"]:
                right, grounds, merits, _ = wholes[0]
                if merits:
                    merit = merits_by_thinness[record["thin"]]
                    shares = torch.tensor([gate.weighed(merit, one[2]) for one in wholes]).log_softmax(0)
                    right, grounds, *_ = wholes[int(shares.argmax())]
                    grounds = Grounds(*grounds)._replace(share_odds=gate.log_odds(float(shares.max())))
                rows.append((right, grounds, weight))
    rights, features, counts = (torch.tensor(column).float() for column in zip(*rows, strict=True))
    loss = functools.partial(torch.nn.functional.binary_cross_entropy_with_logits, reduction="sum")
    known, others = features[:, :kept] @ torch.tensor(gate.GATE[:kept]), features[:, kept:]
    fitted = _fit(
        _GATE_PRIOR[kept:], _GATE_PULL, lambda weights: loss(known + others @ weights, rights, counts)
    )
    return (*gate.GATE[:kept], *fitted)


def _type(
    line: Record, weights: Sequence[float], whole_from: float, start_from: float
) -> tuple[int, int, int]:
    """The keys that a line takes with these thresholds, and its right and wrong suggestions."""

    def sure(entries: list[Any], least: float) -> list[str]:
        least_odds = gate.log_odds(math.log(least))
        return [text for _, grounds, _, text in entries if gate.weighed(weights, grounds) >= least_odds]

    code, column, keys, right, wrong, on_screen = line["code"], 0, 0, 0, 0, ""
    while column < len(code):
        key = line["keys"][column]
        best, starts = key["wholes"][:1], key["starts"]
        offers = [*sure(best, whole_from), *sure(starts, start_from), *sure(best, gate.SHOW_FROM), ""]
        text = on_screen or offers[0]
        fits = bool(text) and code.startswith(text, column)
        right, wrong = right + fits, wrong + bool(text and not fits and not on_screen)
        on_screen = text[1:] if not fits and text.startswith(code[column]) else ""
        column, keys = column + (len(text) if fits else 1), keys + 1
    return keys, right, wrong


def _fit(prior: Sequence[float], pull: float, loss_of: Callable[[torch.Tensor], Any]) -> tuple[float, ...]:
    centre = torch.tensor(prior).float()
    weights = centre.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of(weights) + pull * (weights - centre).square().sum()
        loss.backward()
        return loss

    optimizer.step(step)
    return tuple(round(weight, 2) for weight in weights.tolist())


if __name__ == "__main__":
    main()

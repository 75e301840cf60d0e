"""Fits the one gate, and the merit of a candidate that the partner has judged. Prints them for gate.py.

The engine's attempts on real lines are saved in `--saved`, so that only the first run needs the models.
"""

import argparse
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from spanfill.engine.completion import gate
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.gate import Grounds, Merits
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.start import starts_of
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.training.repositories import RealLine, index_of, real_lines

Record = dict[str, Any]

# Chosen, not fitted. The priors are the recipe that the weights are pulled towards.
_KEYS_A_LINE = 6
_MERIT_PRIOR, _GATE_PRIOR = Merits(1, 0.5, 1, 0, 0), Grounds(0, 1, 0, 0, 0, 0, 0, -0.5, 0.5, 0)
_PULL = 2.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--saved", type=Path, required=True)
    parser.add_argument("--lines", type=int, default=250)
    arguments = parser.parse_args()
    if not arguments.saved.exists():
        lines = itertools.islice(real_lines(arguments.repositories, seed=1), arguments.lines)
        with arguments.saved.open("w", encoding="utf-8") as saved:
            for record in attempts(lines):
                print(json.dumps(record), file=saved, flush=True)
    records = list(map(json.loads, arguments.saved.read_text(encoding="utf-8").splitlines()))
    merit = fit_merit(records)
    print(f"GATE = Grounds{fit_gate(records, merit)}\nMERIT = Merits{merit}")


def attempts(lines: Iterator[RealLine]) -> Iterator[Record]:
    """For each line, one asked request with the partner, and unasked ones at a few keys."""
    settings = Settings(model="modernbert-base", partner="smollm2-360m", time_limit_ms=0, context_tokens=384)
    denoiser = open_denoiser(settings)
    completer = Completer(denoiser, settings)
    for line in lines:
        # A typist is asked more often near the start of a line, where less is accepted.
        keys = {int(len(line.code) * (key / _KEYS_A_LINE) ** 1.5) for key in range(_KEYS_A_LINE)}
        for column, asked in ((line.cut, True), *((key, False) for key in sorted(keys))):
            prefix, rest = line.above + line.code[:column], line.code[column:]
            elsewhere = index_of(line.root).elsewhere(line.path, line.language)
            hole = Hole(prefix, line.below, line.language.id, explicit=asked, elsewhere=elsewhere)
            (job,) = completer.attempts([hole])
            assert job.likeliest_start is not None
            starts = starts_of(job.likeliest_start, job.mask, denoiser.info.calibration)
            yield {
                "wholes": [(text == rest, *evidence) for text, *evidence in job.ranking.evidence()],
                "starts": [(rest.startswith(text), grounds) for text, grounds in starts],
            }


def fit_merit(records: list[Record]) -> tuple[float, ...]:
    judged = [record["wholes"] for record in records if record["wholes"] and record["wholes"][0][2]]
    holes = [
        (torch.tensor([merits for _, _, merits in wholes]), [right for right, _, _ in wholes].index(True))
        for wholes in judged
        if any(right for right, _, _ in wholes)
    ]
    return _fit(_MERIT_PRIOR, lambda weights: -sum((rows @ weights).log_softmax(0)[at] for rows, at in holes))


def fit_gate(records: list[Record], merit: Sequence[float]) -> tuple[float, ...]:
    rows = []  # (right, grounds, weight); the starts of one line share a weight, being so alike
    for record in records:
        rows += [(right, grounds, 1 / len(record["starts"])) for right, grounds in record["starts"]]
        if wholes := record["wholes"]:
            right, grounds, merits = wholes[0]
            if merits:
                shares = torch.tensor([gate.weighed(merit, one[2]) for one in wholes]).log_softmax(0)
                right, grounds, _ = wholes[int(shares.argmax())]
                grounds = Grounds(*grounds)._replace(share_odds=gate.log_odds(float(shares.max())))
            rows.append((right, grounds, 1.0))
    rights, features, counts = (torch.tensor(column).float() for column in zip(*rows, strict=True))
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    return _fit(_GATE_PRIOR, lambda weights: loss(features @ weights, rights, counts, reduction="sum"))


def _fit(prior: Sequence[float], loss_of: Callable[[torch.Tensor], Any]) -> tuple[float, ...]:
    centre = torch.tensor(prior).float()
    weights = centre.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of(weights) + _PULL * (weights - centre).square().sum()
        loss.backward()
        return loss

    optimizer.step(step)  # type: ignore[no-untyped-call]
    return tuple(round(weight, 2) for weight in weights.tolist())


if __name__ == "__main__":
    main()

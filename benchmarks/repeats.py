"""Fits the weights by which a line is expected to repeat another, and tries them on held-out packages."""

import argparse
import itertools
import random
from collections.abc import Iterator

import torch

from spanfill.engine.completion.gate import SHOW_FROM
from spanfill.engine.completion.repeats import WEIGHTS, Evidence, likeliest_repeat, sources
from spanfill.engine.text.whitespace import indent_of
from spanfill.training.corpus import Corpus, gather
from spanfill.training.examples import draw_row
from spanfill.training.holes import ParsedFile

_PLACES_IN_A_FILE = 6

Place = tuple[str, str, str]  # (prefix, suffix, the rest of the line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=6000, help="cursors to fit on, and as many to try")
    arguments = parser.parse_args()
    corpora = gather([], public=True, report=print)
    fitted = _fit(list(itertools.islice(places(corpora.training), arguments.sample)))
    print(f"{'':20}{'fitted':>8}{'shipped':>9}")
    for name, new, shipped in zip(Evidence._fields, fitted, WEIGHTS, strict=True):
        print(f"{name:20}{new:8.2f}{shipped:9.2f}")
    held_out = itertools.islice(places(corpora.validation), arguments.sample)
    found = [(likeliest_repeat(prefix, suffix), rest) for prefix, suffix, rest in held_out]
    for low, high in itertools.pairwise((0.1, SHOW_FROM, 0.7, 1.0)):
        rights = [repeat.text == rest for repeat, rest in found if low < repeat.chance <= high]
        print(f"chance {low} to {high}: {len(rights)} of {len(found)}, {sum(rights) / len(rights):.0%} right")


def places(corpus: Corpus) -> Iterator[Place]:
    """A cursor anywhere in a line, and often at either end. Half have nothing written below them."""
    rng = random.Random("repeats")
    while True:
        file = ParsedFile(corpus.draw(rng)[1])
        for row in (draw_row(file, rng) for _ in range(_PLACES_IN_A_FILE)):
            if row is not None and (line := file.lines[row]):
                start = len(indent_of(line))
                columns = (rng.randint(start, len(line)), start, 0, len(line))
                column = rng.choices(columns, (75, 13, 5, 7))[0]
                below = file.lines[row + 1 :] if rng.random() < 0.5 else [""]
                yield "\n".join([*file.lines[:row], line[:column]]), "\n".join(["", *below]), line[column:]


def _fit(cursors: list[Place]) -> list[float]:
    """Maximum likelihood. Where no source gives the true text, the right choice is to repeat nothing."""
    rows = [
        (number, text == rest, *evidence)
        for number, (prefix, suffix, rest) in enumerate(cursors)
        for text, evidence in sources(prefix, suffix)
    ]
    table = torch.tensor(rows, dtype=torch.float64)
    owners, is_right, evidence = table[:, 0].long(), table[:, 1], table[:, 2:]
    weights = torch.zeros(len(Evidence._fields), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        odds, none = (evidence @ weights).exp(), torch.zeros(len(cursors), dtype=torch.float64)
        total, right = none.index_add(0, owners, odds), none.index_add(0, owners, odds * is_right)
        value = (total.log1p() - torch.where(right > 0, right, 1).log()).mean()
        value.backward()
        return value

    optimizer.step(loss)
    return weights.tolist()


if __name__ == "__main__":
    main()

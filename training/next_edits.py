"""Fits the gate of next edits on real commits: `python -m spanfill.training.next_edits CLONE...`."""

import argparse
import dataclasses
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy
from numpy.typing import NDArray

from spanfill.engine.edits.next_edit.cases import own_threshold
from spanfill.engine.edits.next_edit.differences import differences, swaps
from spanfill.engine.edits.next_edit.gate import WEIGHTS, Gate
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.proposals import proposals
from spanfill.engine.edits.next_edit.rule import MASK, Evidence
from spanfill.engine.text.edits import apply_edits
from spanfill.training.commits import FileChange, commits, is_measured, sample

Array = NDArray[numpy.float32]
PRECISION = 0.75  # the share of offers that are to be right
_FIRST_STEPS = 3  # of a change that is not of the measured kind
# Compared on held-out repositories. More units, or several networks, find under one point more of the steps.
_UNITS, _EPOCHS, _BATCH = 64, 10, 256
_RATE, _DECAY, _INPUT_DROPOUT, _UNIT_DROPOUT = 0.004, 0.3, 0.05, 0.3
_OTHER_WEIGHT = 1 / 3  # in the loss, of a step that is not of the measured kind
_TINY = 1e-12  # keeps the averages out of the subnormal range, where arithmetic is very slow


@dataclass(frozen=True)
class Step:
    """A moment at which an editor asks."""

    page: Page
    left: Sequence[Change]
    others: Sequence[Page] = ()
    is_measured: bool = False


@dataclass(frozen=True)
class Outcome:
    clone: str
    is_measured: bool
    has_a_change_left: bool
    proposals: list[tuple[Evidence, bool]]  # and whether each is right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path, help="two or more, with their history")
    parser.add_argument("--changes", type=int, default=700, help="of the measured kind, from each clone")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    if len(arguments.clones) < 2:
        parser.error("the threshold is set on clones that are held out in turn, so give two or more")
    steps = ((str(clone), step) for clone in arguments.clones for step in steps_in(clone, arguments.changes))
    write(calibrated([outcome(*step) for step in steps]), arguments.output)


def steps_in(clone: Path, count: int) -> Iterator[Step]:
    """The figures are about one way of working. The gate also has to know the others."""
    files, rng = list(commits(clone)), random.Random(0)
    measured = sample(files, count, is_measured)
    for file in measured:
        lines, changes = file.lines_after(), file.rewrites
        yield from (replace(step, is_measured=True) for step in walk(file, lines, changes))
        if rng.random() < 0.25:  # begun in the middle
            start = rng.randrange(1, len(changes))
            yield from walk(file, lines, changes[start:] + changes[:start])
        yield from _half_made(file, lines)
    share = len(measured) // 8
    for file in sample(files, share, lambda file: len(file.rewrites) == 1):
        yield from walk(file, file.lines_after(), file.rewrites)
    for file in sample(files, share, lambda file: 8 < len(file.rewrites) <= 40):
        yield from walk(file, file.lines_after(), file.rewrites, limit=_FIRST_STEPS)
    for file in sample(files, 3 * share, lambda file: bool(file.additions)):
        yield from walk(file, file.lines_after(), file.additions, adds=True, limit=_FIRST_STEPS)
    by_commit = {each[0].commit: each for each in files if each}
    for file in sample(files, 5 * share, lambda file: 1 <= len(file.rewrites) <= 4):
        changed = {other.path: other for other in by_commit[file.commit] if other.language == file.language}
        untouched = [other for other in file.neighbours() if other.path not in changed]
        del changed[file.path]
        source = _page(file, file.lines_after(), file.rewrites)
        for other in _some(list(changed.values()), 2, rng) + _some(untouched, 1, rng):
            yield Step(
                _page(other, _without(other.lines_after(), other.rewrites), ()), other.rewrites, [source]
            )


def walk(
    file: FileChange,
    lines: list[str],
    changes: Sequence[Change],
    adds: bool = False,
    limit: int | None = None,
) -> Iterator[Step]:
    """The step after each change. `lines` have them all made."""
    for made in range(1, len(changes[:limit]) + 1):
        left = changes[made:]
        if adds:
            missing = {change.row for change in left}
            now = [line for row, line in enumerate(lines) if row not in missing]
            left = [replace(change, row=change.row - at) for at, change in enumerate(left)]
        else:
            now = _without(lines, left)
        yield Step(_page(file, now, changes[:made]), left)


def outcome(clone: str, step: Step) -> Outcome:
    found = proposals(step.page, step.others)
    judged = [(each.evidence, any(_is_right(each.change, change) for change in step.left)) for each in found]
    return Outcome(clone, step.is_measured, bool(step.left), judged)


def calibrated(outcomes: Sequence[Outcome]) -> Gate:
    """The threshold is the lowest at which gates that never saw a clone are right often enough in it."""
    names = sorted({name for each in outcomes for evidence, _ in each.proposals for name in evidence})
    rows = [(at, each, *proposal) for at, each in enumerate(outcomes) for proposal in each.proposals]
    columns, inputs = {name: at for at, name in enumerate(names)}, numpy.zeros((len(rows), len(names)), "f")
    for values, row in zip(inputs, rows, strict=True):
        values[[columns[name] for name in row[2]]] = list(row[2].values())
    right = numpy.array([row[3] for row in rows], numpy.float32)
    clones, chances = numpy.array([row[1].clone for row in rows]), numpy.zeros(len(rows))
    shares = numpy.array([1 if row[1].is_measured else _OTHER_WEIGHT for row in rows], numpy.float32)
    for clone in set(clones):
        held = clones == clone
        chances[held] = _forward(_fitted(inputs[~held], right[~held], shares[~held]), inputs[held])[1]
    plain = [at for at in numpy.argsort(chances) if rows[at][1].is_measured and not rows[at][2]["masked"]]
    own = {at: own_threshold(rows[at][2]) for at in plain}
    for threshold in (percent / 100 for percent in range(40, 100)):
        passing = (at for at in plain if chances[at] >= (threshold if (bar := own[at]) is None else bar))
        offers = right[list({rows[at][0]: at for at in passing}.values())]  # the likeliest of each step
        if offers.sum() >= PRECISION * len(offers):
            break
    steps = sum(each.is_measured and each.has_a_change_left for each in outcomes)
    reach = sum(
        any(ok and not e["masked"] for e, ok in each.proposals) for each in outcomes if each.is_measured
    )
    print(f"{len(outcomes)} steps, {len(rows)} proposals; of the {steps} measured steps with a change left:")
    print(f"some rule is right at {reach / steps:.1%}")
    print(f"held out, from {threshold:.2f}: found {offers.sum() / steps:.1%}, right {offers.mean():.1%}")
    weights = _fitted(inputs, right, shares)
    first, biases, outputs, intercept = (each.astype(float).round(3).tolist() for each in weights)
    return Gate(threshold, dict(zip(names, first, strict=True)), biases, outputs, intercept[0])


def write(gate: Gate, path: Path) -> None:
    text = json.dumps(dataclasses.asdict(gate), separators=(",", ":"))
    path.write_text(text.replace('],"', '],\n"') + "\n", encoding="utf-8")


def _half_made(file: FileChange, lines: list[str]) -> Iterator[Step]:
    """Commits hold whole lines, but a line that needs one change twice gets it in two goes."""
    change, *rest = file.rewrites
    found = differences(change.old, change.new)
    if len(found) > 1 and len(swaps(change.old, change.new)) == 1:
        half = apply_edits(change.old, [found[0].made_in(found[0].old, found[0].first, found[0].stop)])
        left = [replace(change, old=half), *rest]
        yield Step(_page(file, _without(lines, left), [replace(change, new=half)]), left)


def _page(file: FileChange, lines: list[str], made: Sequence[Change]) -> Page:
    timed = (Change(c.row, c.old.strip() and c.old, c.new.strip() and c.new, at) for at, c in enumerate(made))
    return Page(
        "\n".join(lines), file.language, tuple(change for change in timed if change.old or change.new)
    )


def _without(lines: list[str], changes: Sequence[Change]) -> list[str]:
    old = {change.row: change.old for change in changes}
    return [old.get(row, line) for row, line in enumerate(lines)]


def _some(files: list[FileChange], count: int, rng: random.Random) -> list[FileChange]:
    return rng.sample(files, min(count, len(files)))


def _is_right(proposed: Change, made: Change) -> bool:
    """For a mask, whether the author wrote something just there."""
    if (proposed.row, proposed.old) != (made.row, made.old):
        return False
    before, mask, after = proposed.new.partition(MASK)
    fills = made.new.startswith(before) and made.new.endswith(after) and len(made.new) >= len(proposed.new)
    return fills if mask else proposed.new == made.new


def _forward(weights: list[Array], inputs: Array, kept: Array | float = 1.0) -> tuple[Array, Array]:
    """The hidden units, [proposals, units], and the confidences."""
    first, biases, outputs, intercept = weights
    hidden = (numpy.maximum(inputs @ first + biases, 0) * kept).astype(numpy.float32, copy=False)
    return hidden, (1 + numpy.tanh((hidden @ outputs + intercept) / 2)) / 2


def _fitted(inputs: Array, right: Array, shares: Array) -> list[Array]:
    """By AdamW, on the log loss. A decay inside the gradient would leave most units dead."""
    rng, width = numpy.random.default_rng(0), inputs.shape[1]

    def dropout(size: int, rate: float) -> Array:
        return ((rng.random((_BATCH, size), numpy.float32) > rate) / (1 - rate)).astype(numpy.float32)

    shapes = ((width, _UNITS), (_UNITS,), (_UNITS,), (1,))
    weights = [0.1 * rng.standard_normal(shape, numpy.float32) for shape in shapes]
    means, squares = ([numpy.zeros_like(each) for each in weights] for _ in range(2))
    updates = _EPOCHS * (len(inputs) // _BATCH + 1)
    for update in range(updates):
        batch, kept = rng.integers(len(inputs), size=_BATCH), dropout(_UNITS, _UNIT_DROPOUT)
        seen = inputs[batch] * dropout(width, _INPUT_DROPOUT)
        hidden, chances = _forward(weights, seen, kept)
        errors = (chances - right[batch]) * shares[batch] / _BATCH
        back = numpy.outer(errors, weights[2]) * (hidden > 0) * kept
        gradients = (seen.T @ back, back.sum(0), hidden.T @ errors, errors.sum(keepdims=True))
        rate = _RATE * (1 - update / updates)
        for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient + _TINY - mean)
            square += 0.01 * (gradient**2 + _TINY**2 - square)
            weight -= rate * mean / (numpy.sqrt(square) + 1e-6)
        for weight in weights[::2]:
            weight *= 1 - rate * _DECAY
    return weights


if __name__ == "__main__":
    main()

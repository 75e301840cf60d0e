"""Fits the gate of next edits on real commits: `python -m spanfill.training.next_edits CLONE...`."""

import argparse
import dataclasses
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightgbm
import numpy

from spanfill.engine.edits.next_edit.gate import WEIGHTS, EditGate
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import MASK, Page
from spanfill.engine.edits.next_edit.predictor import ranked
from spanfill.engine.edits.next_edit.proposals import ProposedEdit, proposals
from spanfill.training.commits import EditingStep, commits, is_measured, sample, step_at, walk

PRECISION = 0.75  # the share of offers that are to be right
_FIRST_STEPS = 3  # of a change that is not of the measured kind
_LONGEST = 40_000  # characters; the steps of a longer file take the most time, and teach no more
_TREES = 200  # this and the next were compared on held-out repositories
_SETTINGS = {"num_leaves": 16, "learning_rate": 0.07, "feature_fraction": 0.3, "min_data_in_leaf": 60}
_FIXED = {"objective": "binary", "max_bin": 31, "num_threads": 1, "deterministic": True, "verbose": -1}


@dataclass(frozen=True)
class JudgedStep:
    clone: str
    is_measured: bool
    left: Sequence[Change]
    proposals: list[ProposedEdit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path, help="two or more, with their history")
    parser.add_argument("--changes", type=int, default=170, help="of the measured kind, from each clone")
    parser.add_argument("--output", type=Path, default=WEIGHTS, help="the file to write")
    arguments = parser.parse_args()
    if len(arguments.clones) < 2:
        parser.error("the threshold is set on clones that are held out in turn, so give two or more")
    steps = ((str(clone), step) for clone in arguments.clones for step in steps_in(clone, arguments.changes))
    write(
        calibrated([judged(*each) for each in steps if len(each[1].page.text) <= _LONGEST]), arguments.output
    )


def steps_in(clone: Path, count: int) -> Iterator[EditingStep]:
    """The figures are about one way of working. The gate also has to know the others."""
    files, rng = list(commits(clone)), random.Random(0)
    measured = sample(files, count, is_measured)
    for file in measured:
        yield from (replace(step, is_measured=True) for step in walk(file, file.rewrites))
        if rng.random() < 0.15:  # begun in the middle
            start = rng.randrange(1, len(file.rewrites))
            yield from walk(file, file.rewrites[start:] + file.rewrites[:start])
    share = len(measured) // 8
    for file in sample(files, share, lambda file: len(file.rewrites) == 1 or 8 < len(file.rewrites) <= 40):
        yield from walk(file, file.rewrites, _FIRST_STEPS)
    for file in sample(files, 3 * share, lambda file: bool(file.whole_lines)):
        yield from walk(file, file.whole_lines, _FIRST_STEPS)
    by_commit = {each[0].commit: each for each in files if each}
    for file in sample(files, 2 * share, lambda file: 1 <= len(file.rewrites) <= 4):
        changed = {other.path: other for other in by_commit[file.commit] if other.language == file.language}
        untouched = [other for other in file.neighbours() if other.path not in changed]
        del changed[file.path]
        source = step_at(file, file.lines_after(), file.rewrites, ()).page
        for kin in (list(changed.values()), untouched):
            for other in rng.sample(kin, min(len(kin), 1)):
                yield replace(step_at(other, other.lines_after(), (), other.rewrites), others=[source])


def judged(clone: str, step: EditingStep) -> JudgedStep:
    """It holds no pages, since thousands of them would not fit in memory."""
    found = [each for each in proposals(step.page, step.others) if MASK not in each.change.new]
    empty = Page("", step.page.language)
    for each in found:
        each.rule.examples[:] = [example._replace(page=empty) for example in each.rule.examples]
        each.rule.sites.clear()
    return JudgedStep(clone, step.is_measured, step.left, found)


def calibrated(steps: Sequence[JudgedStep]) -> EditGate:
    """The threshold is the lowest at which gates that never saw a clone are right often enough in it."""
    rows = [(step, each) for step in steps for each in step.proposals]
    names = sorted({name for _, each in rows for name in each.evidence})
    inputs = numpy.array([[each.evidence.get(name, 0) for name in names] for _, each in rows], float)
    right = numpy.array([each.change in step.left for step, each in rows])
    clones, chances = numpy.array([step.clone for step, _ in rows]), numpy.zeros(len(rows))
    for clone in set(clones):
        held = clones == clone
        chances[held] = _fitted(inputs[~held], right[~held]).predict(inputs[held])
    for (_, each), chance in zip(rows, chances, strict=True):
        each.confidence = chance
    measured = [step for step in steps if step.is_measured]
    for threshold in (percent / 100 for percent in range(30, 100)):
        offers = [each.change in s.left for s in measured for each in ranked(s.proposals, threshold)[:1]]
        if sum(offers) >= PRECISION * len(offers):
            break
    total = sum(bool(step.left) for step in measured)
    reach = sum(any(each.change in step.left for each in step.proposals) for step in measured)
    print(f"{len(steps)} steps, {len(rows)} proposals; of the {total} measured steps with a change left:")
    print(f"some rule is right at {reach / total:.1%}")
    print(f"held out, from {threshold:.2f}: found {sum(offers) / total:.1%}, right {numpy.mean(offers):.1%}")
    trees = _fitted(inputs, right).dump_model()["tree_info"]
    return EditGate(threshold, names, [_plain(tree["tree_structure"]) for tree in trees])


def write(gate: EditGate, path: Path) -> None:
    path.write_text(json.dumps(dataclasses.asdict(gate), separators=(",", ":")) + "\n", encoding="utf-8")


def _fitted(inputs: Any, right: Any) -> lightgbm.Booster:
    return lightgbm.train(_SETTINGS | _FIXED, lightgbm.Dataset(inputs, right), _TREES)


def _plain(node: dict[str, Any]) -> Any:
    if "leaf_value" in node:
        return round(node["leaf_value"], 3)
    children = (_plain(node[side]) for side in ("left_child", "right_child"))
    return [node["split_feature"], round(node["threshold"], 4), *children]


if __name__ == "__main__":
    main()

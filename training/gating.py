"""Fits the gate on replayed commits. Prints its weights for gate.py, and what they save on those commits.

What the models said before each key is saved in `--saved`, so that only the first run needs them.
"""

import argparse
import contextlib
import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy

from spanfill.engine.completion import gate, unasked
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.gate import Evidence
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.offer import best_offer, cuts_of
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.completion.trail import Trail
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.fitted import Floats
from spanfill.engine.models.interface import Denoiser, never
from spanfill.engine.replay.blocks import AddedBlock
from spanfill.engine.replay.figures import FIGURES, estimate
from spanfill.engine.replay.replayer import BlockHoles, Replayer, unhurried
from spanfill.engine.replay.typist import TypingCounts, counted_characters, type_block
from spanfill.engine.text.whitespace import to_canvas_whitespace

Recording = tuple[AddedBlock, dict[int, Evidence]]  # by the offset in the block's text

_SETTINGS = unhurried(Settings(model="modernbert-base", partner="smollm2-360m"))
# Chosen, not fitted.
_PULL, _NEWTON_STEPS = 1.0, 25
_KEY_WEIGHT = 0.25  # the keys inside one line are much alike, and a line's start is not


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, help="clones, with their history")
    parser.add_argument("--saved", type=Path, required=True, help="a folder for the models' answers")
    parser.add_argument("--blocks", type=int, default=20, help="the newest so many of each repository")
    arguments = parser.parse_args()
    arguments.saved.mkdir(exist_ok=True)
    denoiser = open_denoiser(_SETTINGS)
    recordings = list(_recordings(arguments.repositories, arguments.blocks, arguments.saved, denoiser))
    gate.WEIGHTS, gate.LATER_LINES = fit(*examples(recordings)), fit_later_lines(recordings)
    print(f"WEIGHTS = Features{tuple(gate.WEIGHTS)}\nLATER_LINES = {gate.LATER_LINES}")
    tallies = [typed_again(block, evidence, denoiser) for block, evidence in recordings]
    for figure in FIGURES:
        print(f"{figure.label}: {estimate(figure, tallies)}")


def _recordings(folders: Sequence[Path], count: int, saved: Path, denoiser: Denoiser) -> Iterator[Recording]:
    for folder in folders:
        with contextlib.closing(Replayer(folder, _SETTINGS)) as replayer:
            for block in itertools.islice(replayer.blocks(), count):
                file = saved / f"{block.name.replace('/', '_')}.pkl"
                if not file.exists():
                    file.write_bytes(pickle.dumps(record(replayer.holes(block), denoiser)))
                yield block, pickle.loads(file.read_bytes())


def record(holes: BlockHoles, denoiser: Denoiser, settings: Settings = _SETTINGS) -> dict[int, Evidence]:
    """Before every key, since which of them a typist needs depends on the gate."""
    trail, found = Trail(), {}
    for offset in itertools.compress(itertools.count(), counted_characters(holes.block)):
        task = CompletionTask(holes.at(offset), denoiser, settings, trail)
        if task.hole.starts_line:
            Completer(denoiser, settings).prepare(task.hole)
        found[offset] = unasked.evidence_for(task, never)[0]
    return found


def examples(recordings: Sequence[Recording]) -> tuple[Floats, Floats, Floats]:
    """Each text's features, whether it was right, and its weight. Each key also counts with no partner."""
    rows = []
    for block, recorded in recordings:
        for offset, evidence in recorded.items():
            truth = _truth(block, offset)
            for seen in [evidence, replace(evidence, partner=None)][: 1 + bool(evidence.partner)]:
                cuts = [text for text in cuts_of(seen) if "\n" not in text]
                weight = (_KEY_WEIGHT if seen.typed.strip() else 1) / max(1, len(cuts)) ** 0.5
                rows += [(gate.features(seen, text), truth.startswith(text), weight) for text in cuts]
    features, rights, weights = (numpy.array(column, float) for column in zip(*rows, strict=True))
    return features, rights, weights


def fit(features: Floats, rights: Floats, weights: Floats) -> gate.Features:
    """Logistic regression. A hidden layer predicts held-out repositories no better."""
    fitted, pull = numpy.zeros(features.shape[1]), _PULL * numpy.eye(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + numpy.exp(-features @ fitted))
        curvature = (features.T * weights * chances * (1 - chances)) @ features + pull
        fitted -= numpy.linalg.solve(curvature, features.T @ (weights * (chances - rights)) + pull @ fitted)
    return gate.Features(*fitted.round(2).tolist())


def fit_later_lines(recordings: Sequence[Recording]) -> tuple[float, float]:
    """On the blocks whose first line is right. The keys of a line repeat them, so each counts once."""
    blocks: dict[object, tuple[tuple[float, float], bool]] = {}
    for block, recorded in recordings:
        for offset, evidence in recorded.items():
            truth, row = _truth(block, offset), block.text.count("\n", 0, offset)
            for text in cuts_of(evidence):
                first_line, _, later = text.partition("\n")
                if later and truth.startswith(first_line):
                    example = gate.later_lines(evidence, text), truth.startswith(text)
                    blocks.setdefault((block.name, row, later), example)
    values, rights = (numpy.array(column) for column in zip(*blocks.values(), strict=True))

    def likelihood(weights: tuple[float, float]) -> float:
        chances = numpy.exp(values @ weights).clip(1e-4, 0.97)
        return float(numpy.log(numpy.where(rights, chances, 1 - chances)).sum())

    steps = [step / 20 for step in range(41)]
    return max(itertools.product(steps, steps), key=likelihood)


def _truth(block: AddedBlock, offset: int) -> str:
    """In the canvas's whitespace. The dot keeps a tab at the cursor from counting as indentation."""
    return to_canvas_whitespace("." + block.text[offset:])[1:]


def typed_again(block: AddedBlock, recorded: dict[int, Evidence], denoiser: Denoiser) -> TypingCounts:
    def suggest(offset: int) -> list[str]:
        hole = Hole(block.above + block.text[:offset], block.below, block.language.id)
        offer = best_offer(recorded[offset], CompletionTask(hole, denoiser, _SETTINGS, Trail()))
        return [offer.suggestion.text] if offer else []

    return type_block(block, suggest)


if __name__ == "__main__":
    main()

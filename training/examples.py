"""Builds training examples: one context with a few holes, each replayed as the sampler would write it."""

import itertools
import random
from dataclasses import dataclass

from spanfill.engine.models.context import ContextTokens, context_tokens
from spanfill.engine.models.modernbert.layout import Block, first_block
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.vocabulary import split_typed
from spanfill.engine.syntax.nodes import last_row
from spanfill.engine.syntax.outline import enclosing_signature_rows, import_rows
from spanfill.training.corpus import Corpus
from spanfill.training.holes import CutHole, ParsedFile, cut_hole

# Every number in this file is chosen, not fitted. The shipped adapters were trained with them.
_CONTEXT_SIZES = (128, 192, 256, 256, 320, 384, 384, 512)
_TOKENS_PER_HOLE = 70  # the context pass is half the cost, so holes share one
_SLOT_COUNTS = (4, 4, 4, 5, 6, 8)
_COMMIT_SIZES = {1: 60, 2: 20, 3: 9, 4: 5, 6: 3, 8: 3}  # tokens settled in one step, and how often
_EARLY_COMMIT_CHANCE = 0.06
_ROW_TRIES, _LONE_HOLE_CHANCE = 12, 0.3
_FILE_END_CHANCE, _FUNCTION_END_CHANCE, _IMPORTS_CHANCE = 0.07, 0.5, 0.5  # of what a context shows
_UPWARD_SHARES = (0.5, 0.8)  # the range of a window's share that is above its first hole
_HORIZON, _FAR_HORIZON, _FAR_CHANCE = 28, 160, 0.25  # most long answers are followed only at their start
_WEIGHT_DECAY, _LEAST_WEIGHT = 0.4, 0.08  # from one masked slot to the next


@dataclass(frozen=True)
class ReplayStep:
    block: Block
    targets: tuple[int, ...]  # one for each masked slot
    weights: tuple[float, ...]


@dataclass(frozen=True)
class Example:
    context: ContextTokens
    replays: list[list[ReplayStep]]  # one for each gap


def draw_example(corpus: Corpus, vocabulary: Vocabulary, rng: random.Random) -> Example:
    while True:
        file = ParsedFile(corpus.draw(rng))
        row = draw_row(file, rng)
        if row is None:
            continue
        budget = rng.choice(_CONTEXT_SIZES)
        window, spent = _window_around(file, row, budget, vocabulary, rng)
        holes = _holes(file, row, window, max(2, round(spent / _TOKENS_PER_HOLE)), rng)
        if len(holes) > 1 or rng.random() < _LONE_HOLE_CHANCE:
            break
    if rng.random() < _FILE_END_CHANCE:
        window = range(window.start, holes[-1].rows.stop)
    context = context_tokens(vocabulary, _pieces(file, window, holes, rng))
    replays = [_replay(context, gap, h, vocabulary, rng) for gap, h in zip(context.gaps, holes, strict=True)]
    return Example(context, replays)


def draw_row(file: ParsedFile, rng: random.Random) -> int | None:
    rows = (rng.randrange(len(file.lines)) for _ in range(_ROW_TRIES))
    return next((row for row in rows if rng.random() < file.appeal(row)), None)


def _window_around(
    file: ParsedFile, row: int, budget: int, vocabulary: Vocabulary, rng: random.Random
) -> tuple[range, int]:
    """Rows around `row`, and their cost in tokens. Often it ends with the function, as a new file does."""
    limit = len(file.lines)
    if (function := file.function_at(row)) and rng.random() < _FUNCTION_END_CHANCE:
        limit = last_row(function) + 1
    start, stop, spent = row, row + 1, 0
    upwards = rng.uniform(*_UPWARD_SHARES)
    while spent < budget and (start > 0 or stop < limit):
        if stop >= limit or (start > 0 and rng.random() < upwards):
            start = added = start - 1
        else:
            added, stop = stop, stop + 1
        spent += len(vocabulary.encode(file.lines[added])) + 1
    return range(start, stop), spent


def _holes(file: ParsedFile, row: int, window: range, count: int, rng: random.Random) -> list[CutHole]:
    holes = [cut_hole(file, row, rng)]
    for other in rng.sample(window, len(window)):
        if len(holes) < count and other > window.start + 2 and rng.random() < file.appeal(other):
            hole = cut_hole(file, other, rng)
            if hole.rows.stop <= window.stop and all(_are_apart(file, hole.rows, h.rows) for h in holes):
                holes.append(hole)
    return sorted(holes, key=lambda hole: hole.rows.start)


def _are_apart(file: ParsedFile, one: range, other: range) -> bool:
    """Enough code between two holes that neither's anchors reach the other's masks."""
    between = file.lines[min(one.stop, other.stop) : max(one.start, other.start)]
    return len(between) > 1 and any(between)


def _pieces(file: ParsedFile, window: range, holes: list[CutHole], rng: random.Random) -> list[str]:
    pinned = enclosing_signature_rows(file.symbols, file.code_start(holes[0].rows.start))
    if file.symbols.root and rng.random() < _IMPORTS_CHANCE:
        pinned += import_rows(file.symbols)[: rng.randint(1, 5)]
    above = [
        *sorted({row for row in pinned if row < window.start}),
        *range(window.start, holes[0].rows.start),
    ]
    pieces = ["".join(f"{file.lines[row]}\n" for row in above)]
    for hole, following in itertools.pairwise(holes):
        pieces.append("\n".join(["", *file.lines[hole.rows.stop : following.rows.start], ""]))
    below = "\n".join(["", *file.lines[holes[-1].rows.stop : window.stop]])
    return [*pieces, below + "\n" * rng.choice((0, 1, 1, 2))]


def _replay(
    context: ContextTokens, gap: int, hole: CutHole, vocabulary: Vocabulary, rng: random.Random
) -> list[ReplayStep]:
    typed, rewritten = split_typed(vocabulary, hole.typed)
    answer = [*vocabulary.encode(rewritten.decode() + hole.answer), vocabulary.end_of_span]
    slot_count = rng.choice(_SLOT_COUNTS)
    horizon = _FAR_HORIZON if rng.random() < _FAR_CHANCE else _HORIZON
    steps: list[ReplayStep] = []
    settled = done = 0
    while done < min(len(answer), horizon):
        ahead = answer[done : done + slot_count]
        slots = [vocabulary.mask] * slot_count
        for slot, token in enumerate(ahead[1:], 1):
            if steps and token != vocabulary.end_of_span and rng.random() < _EARLY_COMMIT_CHANCE:
                slots[slot] = token
        if steps:
            block = Block(tuple(answer[settled:done]), tuple(slots), steps[-1].block)
        else:
            block = first_block(context, gap, typed, tuple(slots), vocabulary.encode(hole.tail))
        masked = [slot for slot, token in enumerate(slots) if token == vocabulary.mask]
        targets = tuple(ahead[min(slot, len(ahead) - 1)] for slot in masked)
        # Far slots are mostly guesswork, and those past the end are never read.
        weights = (
            max(_WEIGHT_DECAY**n, _LEAST_WEIGHT) * (slot < len(ahead)) for n, slot in enumerate(masked)
        )
        steps.append(ReplayStep(block, targets, tuple(weights)))
        settled, done = done, done + rng.choices(list(_COMMIT_SIZES), list(_COMMIT_SIZES.values()))[0]
    return steps

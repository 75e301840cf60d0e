"""Turns a canvas into tokens. Training and inference both go through here.

    context:  [CLS] definitions prefix [MASK] x 8 suffix [SEP]          frozen weights, once a line
    span:     2 prefix tokens, typed, slots ... tail, 2 suffix tokens   adapted weights, every step

A change to this file changes CANVAS_VERSION.
"""

from dataclasses import dataclass

from spanfill.engine.models.interface import Canvas
from spanfill.engine.models.modernbert.vocabulary import Vocabulary

GAP_MASKS = 8
ANCHORS = 2  # context tokens on each side that are rerun with the span
_ROOM_STEP, _LEAST_ROOM = 16, 12  # positions
# The budget is divided by these for the most that each part may take. Chosen, not fitted.
_DEFINITIONS_PART, _PINNED_PART, _SUFFIX_PART = 4, 5, 3


@dataclass(frozen=True)
class ContextTokens:
    tokens: tuple[int, ...]
    gaps: tuple[int, ...]  # where each run of masks starts; training cuts several holes in one context


@dataclass(frozen=True, eq=False)
class Block:
    """The span rows that one candidate adds to one pass. They attend to each other in both directions."""

    known: tuple[int, ...]  # settled since the parent block; later blocks reuse their keys and values
    slots: tuple[int, ...]  # masks, and tokens committed ahead of their neighbours
    parent: "Block | None" = None
    closing: tuple[int, ...] = ()  # the tail and the suffix anchors; the first block alone has them

    @property
    def tokens(self) -> tuple[int, ...]:
        return (*self.known, *self.slots, *self.closing)

    @property
    def length(self) -> int:
        """Known tokens from the start of the span to this block's first slot."""
        length, block = len(self.known), self.parent
        while block is not None:
            length, block = length + len(block.known), block.parent
        return length


def context_tokens(vocabulary: Vocabulary, definitions: str, pieces: list[str]) -> ContextTokens:
    """`pieces` is the text before, between and after the holes."""
    opening = f"{definitions}\n\n{pieces[0]}" if definitions else pieces[0]
    tokens, gaps = [vocabulary.start, *vocabulary.encode(opening)], []
    for piece in pieces[1:]:
        gaps.append(len(tokens))
        tokens += [vocabulary.mask] * GAP_MASKS + vocabulary.encode(piece)
    return ContextTokens((*tokens, vocabulary.stop), tuple(gaps))


def anchor_bounds(context: ContextTokens, gap: int) -> tuple[int, int]:
    """The context tokens that the span replaces: the gap and its anchors."""
    return max(0, gap - ANCHORS), min(len(context.tokens), gap + GAP_MASKS + ANCHORS)


def first_block(
    context: ContextTokens, gap: int, typed: list[int], slots: tuple[int, ...], tail: list[int]
) -> Block:
    start, stop = anchor_bounds(context, gap)
    return Block(
        known=(*context.tokens[start:gap], *typed),
        slots=slots,
        closing=(*tail, *context.tokens[gap + GAP_MASKS : stop]),
    )


def split_typed(vocabulary: Vocabulary, typed: str) -> tuple[list[int], bytes]:
    """Splits off the end of `typed`, for the model to write again as the start of its answer.

    `retu` is not how the model saw `return` tokenized, so a half-typed word must not be a known token.
    """
    tokens = vocabulary.encode(typed)
    kept = max(0, len(tokens) - 1)
    pieces = [vocabulary.bytes_of[token] for token in tokens]
    if kept and pieces[kept].isalpha() and pieces[kept].islower() and pieces[kept - 1][-1:].isalpha():
        kept -= 1
    while kept and pieces[kept][0] & 0xC0 == 0x80:  # never split inside a character
        kept -= 1
    return tokens[:kept], b"".join(pieces[kept:])


def room_for(known: int, closing: int) -> int:
    """Positions between the two halves of the context. It grows in steps, leaving 10 to 25 free.

    It depends only on what is already written, so it says nothing of the hole's length.
    """
    return _LEAST_ROOM + _ROOM_STEP * -(-max(1, known + closing - 2) // _ROOM_STEP)


def fit(vocabulary: Vocabulary, canvas: Canvas, budget: int) -> ContextTokens:
    """Cuts the context to about `budget` tokens: pinned lines and definitions, then the nearest lines."""
    above = canvas.prefix.split("\n")
    below = canvas.suffix.split("\n")

    def take(lines: list[str], allowance: int) -> tuple[int, int]:
        """How many of `lines` fit, and their cost."""
        spent = 0
        for count, line in enumerate(lines):
            cost = vocabulary.count(line) + 1
            if spent + cost > allowance:
                return count, spent
            spent += cost
        return len(lines), spent

    left = budget - GAP_MASKS - 2
    definitions = canvas.definitions.split("\n") if canvas.definitions else []
    definition_count, spent = take(definitions, budget // _DEFINITIONS_PART)
    left -= spent
    _, suffix_share = take(below, left // _SUFFIX_PART)
    near_count, spent = take(above[::-1], left - suffix_share)
    rows = set(range(len(above) - near_count, len(above)))
    if far := [row for row in canvas.pinned if row not in rows]:
        pinned_count, pinned_cost = take([above[row] for row in far], budget // _PINNED_PART)
        near_count, spent = take(above[::-1], left - suffix_share - pinned_cost)
        rows = {*canvas.pinned[: canvas.pinned.index(far[0])], *far[:pinned_count]}
        rows.update(range(len(above) - near_count, len(above)))
        spent += pinned_cost
    below_count, _ = take(below, left - spent)
    prefix = "\n".join(above[row] for row in sorted(rows))
    suffix = "\n".join(below[:below_count])
    return context_tokens(vocabulary, "\n".join(definitions[:definition_count]), [prefix, suffix])

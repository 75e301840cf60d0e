"""Turns a canvas into tokens. Training and inference both go through here.

    context:  [CLS] prefix [MASK] x 8 suffix [SEP]                      frozen weights, once a line
    span:     2 prefix tokens, typed, slots ... tail, 2 suffix tokens   adapted weights, every step

A change to this file changes CANVAS_VERSION.
"""

from dataclasses import dataclass

from spanfill.engine.models.context import GAP_MASKS, ContextTokens

ANCHORS = 2  # context tokens on each side that are rerun with the span
_ROOM_STEP, _LEAST_ROOM = 16, 12  # positions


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


def room_for(known: int, closing: int) -> int:
    """Positions between the two halves of the context. It grows in steps, leaving 10 to 25 free.

    It depends only on what is already written, so it says nothing of the hole's length.
    """
    return _LEAST_ROOM + _ROOM_STEP * -(-max(1, known + closing - 2) // _ROOM_STEP)

"""Where a span's rows sit and what each of them sees. Holds no tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy

from spanfill.engine.models.modernbert.layout import Block, ContextTokens, anchor_bounds, room_for


@dataclass(frozen=True)
class PassPlan:
    positions: list[int]  # of each row
    kept_positions: list[int]  # of the rows kept from earlier passes
    moves: list[int] | None  # how far each of those has just moved; None unless the suffix has moved
    visible: numpy.ndarray  # [rows, kept rows + rows]; the context is visible to all
    keep: list[int]  # the rows that later passes attend to


class Placement:
    def __init__(self, context: ContextTokens, gap: int) -> None:
        self.start, self.stop = anchor_bounds(context, gap)  # the context tokens that the span replaces
        self._room = self.stop - self.start
        self._closing = 0
        self._kept_positions: list[int] = []
        self._kept_columns: dict[Block, list[int]] = {}  # a block's known rows and its ancestors'
        self._closing_columns: list[int] = []

    @property
    def suffix_move(self) -> int:
        """How far the context after the hole is from where it was encoded."""
        return self._room - (self.stop - self.start)

    def plan(self, blocks: Sequence[Block]) -> PassPlan:
        """A parent must be in an earlier pass, or earlier in this one."""
        self._closing = max(self._closing, *(len(block.closing) for block in blocks))
        moves = self._make_room(room_for(max(block.length for block in blocks), self._closing))
        kept_before = len(self._kept_positions)
        positions: list[int] = []
        keep: list[int] = []
        bounds = []
        for block in blocks:
            first_row, first = len(positions), self.start + block.length - len(block.known)
            positions += range(first, first + len(block.known) + len(block.slots))
            end = self.start + self._room
            positions += range(end - len(block.closing), end)
            closing_rows = range(len(positions) - len(block.closing), len(positions))
            rows = [*range(first_row, first_row + len(block.known)), *closing_rows]
            columns = list(range(kept_before + len(keep), kept_before + len(keep) + len(rows)))
            self._closing_columns += columns[len(block.known) :]
            self._kept_columns[block] = (self._kept_columns[block.parent] if block.parent else []) + columns
            keep += rows
            bounds.append((first_row, len(positions)))

        column_now = numpy.array([*range(kept_before), *(kept_before + row for row in keep)], dtype=int)
        visible = numpy.zeros((len(positions), kept_before + len(positions)), dtype=bool)
        for block, (low, high) in zip(blocks, bounds, strict=True):
            visible[low:high, column_now[self._kept_columns[block]]] = True
            visible[low:high, kept_before + low : kept_before + high] = True
        plan = PassPlan(positions, self._kept_positions, moves, visible, keep)
        self._kept_positions = self._kept_positions + [positions[row] for row in keep]
        return plan

    def _make_room(self, room: int) -> list[int] | None:
        """Moves everything right of the hole further right."""
        if room <= self._room:
            return None
        moves = [0] * len(self._kept_positions)
        for column in self._closing_columns:
            moves[column] = room - self._room
            self._kept_positions[column] += room - self._room
        self._room = room
        return moves

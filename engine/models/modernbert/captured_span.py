"""The span pass in the form that a CUDA graph needs: one function of tensors, in a few padded shapes.

`Span` cuts and joins each layer's keys to save arithmetic, which is what a CPU wants. Here every hole is a
lane with one tensor of keys and values, and masks hide what does not count.
"""

import functools
import weakref
from collections.abc import Sequence

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from spanfill.engine.models.devices.graphs import (
    LEAST_COLUMNS,
    LEAST_ROWS,
    CapturedStep,
    Signature,
    bucket,
    widened,
)
from spanfill.engine.models.modernbert.layout import Block
from spanfill.engine.models.modernbert.network import ModernBert, rotate
from spanfill.engine.models.modernbert.span import PassPlan, Span, SpanModel


class _SpanCache:
    """A span's context as it was encoded, followed by its kept rows."""

    def __init__(self, span: Span) -> None:
        self._placement = span.placement
        keys, values = torch.stack(list(span.encoded.keys)), torch.stack(list(span.encoded.values))
        self.cache = torch.cat((keys, values), dim=1)  # [layers, 2 * heads, columns, head_size]
        self._context_size = self.cache.shape[2]
        self.rotated_to = list(range(self._context_size))  # each column's position when it was computed

    def sight(self, plan: PassPlan, rows: int, columns: int, window: int) -> tuple[Tensor, Tensor]:
        """How far each column has moved, and what each row sees in global and in local layers."""
        place, size = self._placement, self._context_size
        used, own = len(self.rotated_to), len(plan.positions)
        positions = numpy.zeros(columns + rows, dtype=numpy.int64)
        positions[:used] = [*range(size), *plan.kept_positions]
        positions[place.stop : size] += place.suffix_move
        positions[columns : columns + own] = plan.positions
        moves = numpy.zeros(columns, dtype=numpy.int64)
        moves[:used] = positions[:used] - self.rotated_to
        visible = numpy.zeros((rows, columns + rows), dtype=bool)
        visible[:own, : place.start] = visible[:own, place.stop : size] = True
        visible[:own, size:used] = plan.visible[:, : used - size]
        visible[:own, columns : columns + own] = plan.visible[:, used - size :]
        numpy.fill_diagonal(visible[:, columns:], True)  # a padding row that saw nothing would be NaN
        near = abs(positions[columns:, None] - positions) <= window
        return torch.from_numpy(moves), torch.from_numpy(numpy.stack((visible, visible & near)))

    def keep(self, plan: PassPlan, computed: Tensor) -> None:
        used = len(self.rotated_to)
        self.cache = widened(self.cache, bucket(used + len(plan.keep), LEAST_COLUMNS))
        self.cache[:, :, used : used + len(plan.keep)] = computed[:, :, plan.keep]
        self.rotated_to += [plan.positions[row] for row in plan.keep]


class CapturedSpanModel:
    def __init__(self, model: SpanModel) -> None:
        self.base, self._mask = model.base, model.mask
        self.step = CapturedStep(functools.partial(span_step, model), model.base.device)
        self._lanes: weakref.WeakKeyDictionary[Span, _SpanCache] = weakref.WeakKeyDictionary()
        self.step.warm(step_signature(self.base, lanes, rows) for lanes in (1, 2, 4) for rows in (32, 64))

    def logits(self, work: Sequence[tuple[Span, Sequence[Block]]]) -> Tensor:
        """As `SpanModel.logits`."""
        lanes = [self._lanes.get(span) or self._lanes.setdefault(span, _SpanCache(span)) for span, _ in work]
        plans = [span.placement.plan(blocks) for span, blocks in work]
        tokens = [[token for block in blocks for token in block.tokens] for _, blocks in work]
        rows = bucket(max(map(len, tokens)), LEAST_ROWS)
        columns = bucket(max(lane.cache.shape[2] for lane in lanes), LEAST_COLUMNS)
        inputs = []
        for lane, plan, own in zip(lanes, plans, tokens, strict=True):
            lane.cache = widened(lane.cache, columns)
            padded = torch.tensor([[*values, *[0] * (rows - len(own))] for values in (own, plan.positions)])
            inputs.append((*padded, *lane.sight(plan, rows, columns, self.base.shape.window), lane.cache))
        inputs += inputs[:1] * (bucket(len(lanes)) - len(lanes))
        logits, computed = self.step(*(torch.stack(values) for values in zip(*inputs, strict=True)))
        for index, (lane, plan) in enumerate(zip(lanes, plans, strict=True)):
            lane.keep(plan, computed[index])
        rows_of = (enumerate(own, lane * rows) for lane, own in enumerate(tokens))
        return logits[[row for own in rows_of for row, token in own if token == self._mask]]


def step_signature(base: ModernBert, lanes: int, rows: int) -> Signature:
    """The inputs of `span_step` at the default size of context."""
    shape, columns = base.shape, LEAST_COLUMNS
    cache = (lanes, len(shape.is_local), 2 * shape.heads, columns, shape.hidden_size // shape.heads)
    numbers = ((size, torch.long) for size in ((lanes, rows), (lanes, rows), (lanes, columns)))
    return (*numbers, ((lanes, 2, rows, columns + rows), torch.bool), (cache, base.dtype))


def span_step(
    model: SpanModel, tokens: Tensor, positions: Tensor, moves: Tensor, visible: Tensor, cache: Tensor
) -> tuple[Tensor, Tensor]:
    """The unit that is captured. Returns [lanes * rows, vocabulary], and the rows' keys and values."""
    base, (lanes, rows), columns = model.base, tokens.shape, moves.shape[1]
    turns = [base.rotation(moves.flatten(), local) for local in (False, True)]
    computed = []

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        local = int(base.shape.is_local[layer])
        query, key, value = (part.unflatten(1, (lanes, rows)).transpose(0, 1) for part in (query, key, value))
        computed.append(torch.cat((key, value), dim=1))
        cos, sin = (part.view(lanes, 1, columns, -1) for part in turns[local])
        keys, values = cache[:, layer].chunk(2, dim=1)
        keys, values = torch.cat((rotate(keys, (cos, sin)), key), dim=2), torch.cat((values, value), dim=2)
        attended = functional.scaled_dot_product_attention(query, keys, values, visible[:, local, None])
        return attended.transpose(0, 1).flatten(1, 2)

    hidden = base.transform(base.embeddings[tokens.flatten()], positions.flatten(), model.linears, attend)
    return model.decode(hidden), torch.stack(computed, dim=1)

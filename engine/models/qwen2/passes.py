"""Answers queries with as few forward passes as their shapes allow."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from spanfill.engine.errors import ModelError
from spanfill.engine.models.devices.graphs import CapturedStep, Signature
from spanfill.engine.models.devices.padding import (
    LEAST_ROWS,
    USUAL_CONTEXTS,
    bucket,
    context_bucket,
    filled,
    stacked,
    widened,
)
from spanfill.engine.models.interface import IsCancelled, stop_if
from spanfill.engine.models.qwen2.jobs import Query, QueryResult
from spanfill.engine.models.qwen2.network import PADDING, Qwen2
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary

# Chosen, not fitted.
_CHOICES = 16
_MAX_LANES = 16
_MAX_ROWS = 4096  # of a pass, over all its lanes
_MAX_READS = 256  # each costs a few copies of a row of the vocabulary
_LONG_STEP = 128  # long canvases are bound by arithmetic, so they grow by this much and do not double


class Passes:
    def __init__(
        self, network: Qwen2, vocabulary: Qwen2Vocabulary, shift: int, caching: bool, bucketed: bool
    ) -> None:
        """`bucketed` pads every shape to one of a few, which only an accelerator needs."""
        self._network, self._vocabulary, self._shift = network, vocabulary, shift
        self.caching, self._bucketed = caching, bucketed
        self._writable = torch.tensor([bool(piece) for piece in vocabulary.bytes_of])
        self.step = CapturedStep(functools.partial(cached_step, network), network.device)

    def warm(self) -> None:
        """Queues the shapes of ordinary holes, the commonest first."""
        if self.caching:
            sizes = itertools.product((1, 2, 4, 8), (64, 32), USUAL_CONTEXTS)
            self.step.warm(step_signature(self._network, *size) for size in sizes)

    def answer(self, queries: Sequence[Query], cancelled: IsCancelled) -> list[QueryResult]:
        readings: dict[int, QueryResult] = {}
        for batch in _batches(queries):
            stop_if(cancelled)
            readings.update(zip(batch, self._run([queries[index] for index in batch]), strict=True))
        return [readings[index] for index in range(len(queries))]

    def inputs(self, queries: list[Query]) -> list[Tensor]:
        """What `cached_step` takes. For queries with no cache, the last input is left out."""
        caches = [query.frame.cache for query in queries if query.frame.cache is not None]
        rows = self._padded(max(map(_row_count, queries)), LEAST_ROWS)
        reads = self._padded(max(1, *(len(query.read) for query in queries)), LEAST_ROWS)
        columns = max((cache.shape[2] for cache in caches), default=0)
        lanes = [self._lane(query, rows, reads, columns) for query in queries]
        spare = self._padded(len(queries)) - len(queries) if caches else 0
        inputs = [torch.stack(values) for values in zip(*lanes, *lanes[:1] * spare, strict=True)]
        if caches:
            inputs.append(stacked([widened(cache, columns) for cache in caches + caches[:1] * spare]))
        return inputs

    def _run(self, queries: list[Query]) -> list[QueryResult]:
        network, inputs, frames = self._network, self.inputs(queries), [query.frame for query in queries]
        if frames[0].cache is not None:
            outputs = self.step(*inputs)
        else:
            tokens, positions, *wanted = (value.to(network.device) for value in inputs)
            keepers = [lane for lane, query in enumerate(queries) if query.keeps_cache and self.caching]
            kept: list[Tensor] = []
            hidden = network.transform(tokens, positions, None, kept if keepers else None)
            outputs = _read(network, hidden, *wanted)
            for lane in keepers:
                whole = torch.stack([layer[lane] for layer in kept])
                frames[lane] = replace(frames[lane], cache=self._cache(queries[lane], whole))
        ids, values, targets = (output[: len(queries)].tolist() for output in outputs)  # the only wait
        if any(math.isnan(slot[0]) for lane in values for slot in lane):
            raise ModelError(
                "the model's output is not a number: its weights are damaged, or the device is faulty"
            )
        readings = []
        for lane, (query, frame) in enumerate(zip(queries, frames, strict=True)):
            pairs = (zip(ids[lane][at], values[lane][at], strict=True) for at in range(len(query.read)))
            choices = [tuple(pair for pair in slot if pair[1] != -torch.inf) for slot in pairs]
            readings.append(QueryResult(choices, targets[lane][: len(query.targets)], frame))
        return readings

    def _lane(self, query: Query, rows: int, reads: int, columns: int) -> tuple[Tensor, ...]:
        frame = query.frame
        window = (*frame.opening, *query.slots, *frame.closing)
        start, stop = len(frame.left), len(frame.left) + len(window)
        if frame.cache is None:
            tokens, first_row, cached = (*frame.left, *window, *frame.right), 0, []
        else:
            tokens, first_row, cached = window, start, [*range(start), *range(stop, stop + len(frame.right))]
        own = range(first_row, first_row + len(tokens))
        first_slot = start - first_row + len(frame.opening) - self._shift
        allowed = self._writable.repeat(2, 1)  # for the first slot read, and for the others
        if query.first_bytes:
            allowed[0] = False
            allowed[0, self._vocabulary.compatible_with(query.first_bytes)] = True
        for token in query.controls:  # typed text comes first, unless its only mask may be too few
            may_lead = not query.first_bytes or (len(query.read) == 1 and token == self._vocabulary.expand)
            allowed[int(not may_lead) :, token] = True
        return (
            torch.tensor(filled(tokens, rows, 0)),
            torch.tensor(filled(cached, columns, PADDING) + filled(own, rows, PADDING)),
            torch.tensor(filled([first_slot + slot for slot in query.read], reads, 0)),
            torch.tensor(filled(query.targets, reads, 0)),
            allowed,
        )

    def _cache(self, query: Query, whole: Tensor) -> Tensor:
        left, right, length = len(query.frame.left), len(query.frame.right), _row_count(query)
        size = context_bucket(left + right) if self._bucketed else left + right
        columns = filled([*range(left), *range(length - right, length)], size)
        return whole.index_select(2, torch.tensor(columns, dtype=torch.long, device=whole.device))

    def _padded(self, size: int, least: int = 1) -> int:
        if not self._bucketed:
            return size
        return bucket(size, least) if size <= _LONG_STEP else max(least, -(-size // _LONG_STEP) * _LONG_STEP)


def step_signature(network: Qwen2, lanes: int, rows: int, columns: int) -> Signature:
    """The inputs of `cached_step`."""
    shape = network.shape
    cache = (lanes, shape.layers, 2 * shape.key_heads, columns, shape.head_size)
    numbers = [(lanes, rows), (lanes, columns + rows), *[(lanes, LEAST_ROWS)] * 2]
    allowed = ((lanes, 2, shape.vocabulary), torch.bool)
    return (*((size, torch.long) for size in numbers), allowed, (cache, network.dtype))


def cached_step(
    network: Qwen2,
    tokens: Tensor,
    positions: Tensor,
    reads: Tensor,
    targets: Tensor,
    allowed: Tensor,
    cache: Tensor,
) -> tuple[Tensor, ...]:
    """The unit that is captured."""
    return _read(network, network.transform(tokens, positions, cache), reads, targets, allowed)


def _read(
    network: Qwen2, hidden: Tensor, reads: Tensor, targets: Tensor, allowed: Tensor
) -> tuple[Tensor, ...]:
    """The likeliest tokens and their values, [lanes, reads, choices], and the targets' values."""
    logits = network.logits(hidden.gather(1, reads[:, :, None].expand(-1, -1, hidden.shape[2])))
    is_first = (torch.arange(reads.shape[1], device=reads.device) == 0)[:, None]
    scores = logits.where(torch.where(is_first, allowed[:, :1], allowed[:, 1:]), -torch.inf).log_softmax(-1)
    best = scores.topk(_CHOICES)
    return best.indices, best.values, scores.gather(2, targets[:, :, None])[:, :, 0]


def _batches(queries: Sequence[Query]) -> Iterator[list[int]]:
    """Indexes of queries that share a pass: all cached or all not, and of similar length."""
    order = sorted(
        range(len(queries)), key=lambda i: (queries[i].frame.cache is None, _row_count(queries[i]))
    )
    for _, group in itertools.groupby(order, lambda index: queries[index].frame.cache is None):
        batch: list[int] = []
        for index in group:
            lanes, reads = len(batch) + 1, max(len(queries[i].read) for i in (*batch, index))
            rows = _row_count(queries[index])
            if batch and (lanes > _MAX_LANES or lanes * rows > _MAX_ROWS or lanes * reads > _MAX_READS):
                yield batch
                batch = []
            batch.append(index)
        yield batch


def _row_count(query: Query) -> int:
    frame = query.frame
    context = len(frame.left) + len(frame.right) if frame.cache is None else 0
    return context + len(frame.opening) + len(query.slots) + len(frame.closing)

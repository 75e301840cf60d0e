"""The span pass in ONNX Runtime, with int8 products.

With few rows, torch spends half of a pass on calling its kernels. The context's keys and values are read
where they lie, and never joined or rotated: when the suffix moves right, the queries are turned left.
"""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.devices.linear import quantized
from spanfill.engine.models.devices.onnx_graph import OnnxSession, Read
from spanfill.engine.models.modernbert.layout import Block
from spanfill.engine.models.modernbert.network import HEAD_LINEAR, Shape
from spanfill.engine.models.modernbert.onnx_context import OnnxEncoder
from spanfill.engine.models.modernbert.onnx_layers import EMBEDDINGS, LayerGraph
from spanfill.engine.models.modernbert.span import Span

_KINDS = ("global", "local")  # of layers


class OnnxSpanModel:
    def __init__(
        self, shape: Shape, frozen: Read, adapted: Read, end_weight: Tensor, mask: int, end_of_span: int
    ) -> None:
        self._end_weight, self._mask, self._end_of_span = end_weight, mask, end_of_span
        with ThreadPoolExecutor(1) as beside:  # building a graph keeps only one core busy
            # The span's graph is the larger, so its decoder is quantized with the other.
            decoder = beside.submit(quantized, frozen(EMBEDDINGS))
            encoder = beside.submit(OnnxEncoder, shape, frozen)
            self._session = _SpanGraph(shape, adapted).session(decoder.result)
        self.base = encoder.result()
        self._memories: weakref.WeakKeyDictionary[Span, _SpanMemory] = weakref.WeakKeyDictionary()

    def logits(self, work: Sequence[tuple[Span, Sequence[Block]]]) -> Tensor:
        """As `SpanModel.logits`. One hole's rows already keep a CPU busy, so holes run in turn."""
        each = [self._logits(span, blocks) for span, blocks in work]
        return torch.cat(each) if len(each) > 1 else each[0]

    def _logits(self, span: Span, blocks: Sequence[Block]) -> Tensor:
        memory = self._memories.get(span) or self._memories.setdefault(span, _SpanMemory(span))
        tokens = [token for block in blocks for token in block.tokens]
        plan, columns = span.placement.plan(blocks).narrowed()
        positions = torch.tensor([*plan.kept_positions, *plan.positions], dtype=torch.float32)[:, None]
        own = positions[len(plan.kept_positions) :]
        masked = torch.tensor([row for row, token in enumerate(tokens) if token == self._mask])
        inputs = [self.base.embed(tokens), masked, own, own - span.placement.suffix_move, positions]
        for local in (False, True):
            bias = numpy.where(span.sight(plan, local), numpy.float32(0), numpy.float32(-numpy.inf))
            inputs += [torch.from_numpy(bias), torch.tensor([*span.widths(local), len(positions)])]
        kept = torch.cat([memory.no_rows, *(memory.kept[column] for column in columns)], dim=2)
        outputs = self._session.run([*inputs, kept, *memory.context])
        computed, features, logits = map(torch.from_numpy, outputs)
        memory.kept += computed[:, :, plan.keep].split(1, dim=2)
        logits[:, self._end_of_span] = (features * self._end_weight[:-1]).sum(-1) + self._end_weight[-1]
        return logits


class _SpanMemory:
    def __init__(self, span: Span) -> None:
        left, right = span.sides.left, span.sides.right
        layers = zip(left.keys, right.keys, left.values, right.values, strict=True)
        self.context = [
            part.contiguous() for *keys, one, other in layers for part in (*keys, one.mT, other.mT)
        ]
        # Each row is [2 * layers, heads, 1, head_size]: a key, not yet rotated, and a value, in turn.
        self.kept: list[Tensor] = []
        heads, _, head_size = left.keys[0].shape
        self.no_rows = torch.empty(2 * len(left.keys), heads, 0, head_size)


class _SpanGraph(LayerGraph):
    """The weights push the runtime's code out of the processor's caches, so even a reshape takes time."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(shape, read)
        self._embedded, self._masked = self.input("embedded"), self.input("masked", "int64")
        self._own = self.rotations(self.input("positions"))
        self._from_suffix = self.rotations(self.input("positions less the suffix's move"))
        self._kept_and_own = self.rotations(self.input("kept and own positions"))
        self._sights = [
            (self.input(f"{kind} bias"), self.input(f"{kind} widths", "int64")) for kind in _KINDS
        ]
        self._kept = self.split(self.input("kept"), 2 * len(shape.is_local), axis=0)

    def session(self, decoder: Callable[[], tuple[numpy.ndarray, ...]]) -> OnnxSession:
        """Gives the rows' keys and values as `kept` takes them, then the masked rows' features and logits."""
        hidden, computed = self.norm(self._embedded, "model.embeddings.norm"), []
        for layer in range(len(self.shape.is_local)):
            qkv = self.linear(*self.attention_input(hidden, layer))
            qkv = self.reshaped(qkv, 1, -1, 3 * self.shape.heads, self.head_size)
            query, key, value = self.split(self.op("Transpose", qkv, perm=[0, 2, 1, 3]), 3, axis=1)
            computed += [key, value]
            attended = self._attend(layer, query, key, value)
            if layer + 1 == len(self.shape.is_local):
                hidden, attended = (self.op("Gather", part, self._masked) for part in (hidden, attended))
            hidden = self.finish_layer(hidden, attended, layer)
        dense = self.linear(self.norm(hidden, "model.final_norm"), HEAD_LINEAR)
        features = self.norm(self.op("Gelu", dense), "head.norm")
        logits = self.op("Add", self.product(features, *decoder()), self.read("decoder.bias"))
        return OnnxSession(self, [self.op("Concat", *computed, axis=0), features, logits])

    def _attend(self, layer: int, query: str, key: str, value: str) -> str:
        """Over the left side, the right side, and the span's rows. Takes [1, heads, rows, head_size].

        Keys and values are the first factors, since the runtime copies the second. That halves the time.
        """
        keys, values = (
            [self.input(f"{side} {name} {layer}") for side in ("left", "right")]
            for name in ("keys", "values")
        )
        key, value = (
            self.op("Concat", self._kept[2 * layer + index], new, axis=2)
            for index, new in enumerate((key, value))
        )
        keys.append(self.rotated(key, self._kept_and_own, layer))
        here, turned = (self.rotated(query, at, layer) for at in (self._own, self._from_suffix))
        scores = [
            self.op("FusedMatMul", *pair, transB=1, alpha=self.head_size**-0.5)
            for pair in zip(keys, (here, turned, here), strict=True)
        ]
        by_row = self.op("Transpose", self.op("Concat", *scores, axis=2), perm=[0, 1, 3, 2])
        bias, widths = self._sights[self.shape.is_local[layer]]
        *shares, own = self.split(self.op("Softmax", self.op("Add", by_row, bias)), 3, widths)
        parts = [self.op("FusedMatMul", *pair, transB=1) for pair in zip(values, shares, strict=True)]
        parts.append(self.op("FusedMatMul", value, own, transA=1, transB=1))
        attended = self.op("Transpose", self.op("Sum", *parts), perm=[0, 3, 1, 2])
        return self.reshaped(attended, -1, self.shape.hidden_size)

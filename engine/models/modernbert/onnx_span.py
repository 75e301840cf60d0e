"""Runs both passes in ONNX Runtime, with int8 products. The graphs mirror `ModernBert.transform`.

With few rows, torch spends half of a pass on calling its kernels.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.devices.linear import quantized
from spanfill.engine.models.devices.onnx_graph import OnnxGraph, OnnxSession, Read
from spanfill.engine.models.modernbert.layout import Block
from spanfill.engine.models.modernbert.network import HEAD_LINEAR, Encoder, KeysValues, Shape
from spanfill.engine.models.modernbert.span import Span

KINDS = ("global", "local")  # of layers; each has its own rotation and bias
PARTS = ("left", "right", "kept")  # of what a span has cached

_EMBEDDINGS = "model.embeddings.tok_embeddings.weight"


class OnnxEncoder(Encoder):
    """It keeps the thread count that torch had when it was made."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(shape, torch.device("cpu"), torch.float32)
        self._embeddings = read(_EMBEDDINGS).to(torch.float16, copy=True)
        self._session = context_session(shape, read)

    def cache(self, tokens: Sequence[int]) -> KeysValues:
        positions = torch.arange(len(tokens))
        outputs = self._session.run(self.inputs(tokens, positions, self.context_biases(positions)))
        tensors = [torch.from_numpy(output) for output in outputs]
        return KeysValues(tensors[::2], tensors[1::2])

    def inputs(self, tokens: Sequence[int], positions: Tensor, biases: Sequence[Tensor]) -> list[Tensor]:
        """What both graphs begin with."""
        inputs = [self._embeddings[torch.tensor(tokens)].float()]
        for local in (False, True):
            cos, sin = (part.chunk(2, dim=-1)[1].contiguous() for part in self.rotation(positions, local))
            inputs += [cos, sin, biases[local][None, None]]
        return inputs


class OnnxSpanModel:
    def __init__(
        self, shape: Shape, frozen: Read, adapted: Read, end_weight: Tensor, mask: int, end_of_span: int
    ) -> None:
        self._end_weight, self._mask, self._end_of_span = end_weight, mask, end_of_span
        with ThreadPoolExecutor(1) as beside:  # building a graph keeps only one core busy
            # The span's graph is the larger, so its decoder is quantized with the other.
            decoder = beside.submit(quantized, frozen(_EMBEDDINGS))
            encoder = beside.submit(OnnxEncoder, shape, frozen)
            self._session = span_session(shape, adapted, decoder.result)
        self.base = encoder.result()

    def logits(self, work: Sequence[tuple[Span, Sequence[Block]]]) -> Tensor:
        """As `SpanModel.logits`. One hole's rows already keep a CPU busy, so holes run in turn."""
        each = [self._logits(span, blocks) for span, blocks in work]
        return torch.cat(each) if len(each) > 1 else each[0]

    def _logits(self, span: Span, blocks: Sequence[Block]) -> Tensor:
        tokens = [token for block in blocks for token in block.tokens]
        positions = torch.tensor(span.begin_pass(blocks))
        masked = torch.tensor([row for row, token in enumerate(tokens) if token == self._mask])
        caches = [parts for layer in zip(span.keys, span.values, strict=True) for parts in layer]
        for parts in caches:
            parts[:] = map(Tensor.contiguous, parts)  # once here, and not by the runtime in every pass
        inputs = [*self.base.inputs(tokens, positions, span.biases), span.rows_to_keep, masked]
        outputs = self._session.run([*inputs, *(part for parts in caches for part in parts)])
        *kept, features, logits = map(torch.from_numpy, outputs)
        for parts, rows in zip(caches, kept, strict=True):
            parts[-1] = rows
        logits[:, self._end_of_span] = (features * self._end_weight[:-1]).sum(-1) + self._end_weight[-1]
        return logits


def context_session(shape: Shape, read: Read) -> OnnxSession:
    """(embedded, then cos, sin and bias of each kind) -> each layer's keys and values."""
    graph, outputs = _Graph(shape, read), []
    for layer in range(len(shape.is_local)):
        query, key, value = graph.heads(layer)
        outputs += [key, value]
        if layer + 1 < len(shape.is_local):  # nothing reads the rest of the last layer
            graph.finish_layer(layer, query, key, value)
    return OnnxSession(graph, outputs)


def span_session(shape: Shape, read: Read, decoder: Callable[[], tuple[numpy.ndarray, ...]]) -> OnnxSession:
    """(as above, rows to keep, masked rows, each layer's parts of keys and of values) ->
    each layer's kept keys and values, then the masked rows' features and logits."""
    graph, outputs = _Graph(shape, read), []
    keep, masked = (graph.input(name, "int64") for name in ("keep", "masked"))
    for layer in range(len(shape.is_local)):
        query, *own = graph.heads(layer)
        seen = []
        for name, new in zip(("keys", "values"), own, strict=True):
            parts = [graph.input(f"{part} {name} {layer}") for part in PARTS]
            seen.append(graph.op("Concat", *parts, new, axis=1))
            outputs.append(graph.op("Concat", parts[-1], graph.op("Gather", new, keep, axis=1), axis=1))
        graph.finish_layer(layer, query, *seen)
    hidden = graph.norm(graph.op("Gather", graph.hidden, masked), "model.final_norm")
    features = graph.norm(graph.op("Gelu", graph.linear(hidden, HEAD_LINEAR)), "head.norm")
    logits = graph.product(features, *decoder())
    return OnnxSession(graph, [*outputs, features, graph.op("Add", logits, graph.read("decoder.bias"))])


class _Graph(OnnxGraph):
    """`hidden` is the residual stream after the layers that were added so far."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(read)
        self._shape = shape
        embedded = self.input("embedded")
        for kind in KINDS:
            for name in ("cos", "sin", "bias"):
                self.input(f"{name} {kind}")
        rows = self.op("Gather", self.op("Shape", embedded), self.constant(0))
        numbers = self.op("Range", self.constant(0), rows, self.constant(1))
        self._row_numbers = self.op("Unsqueeze", numbers, self.constant([0]))
        self.hidden = self.norm(embedded, "model.embeddings.norm")

    def heads(self, layer: int) -> list[str]:
        """Queries, [1, rows, hidden_size], then keys and values, [heads, rows, head_size]."""
        name, heads, kind = f"model.layers.{layer}", self._shape.heads, KINDS[self._shape.is_local[layer]]
        normed = self.norm(self.hidden, f"{name}.attn_norm") if layer else self.hidden
        qkv = self.op("Unsqueeze", self.linear(normed, f"{name}.attn.Wqkv"), self.constant([0]))
        query, key, value = self.split(qkv, 3)
        turn = (self._row_numbers, f"cos {kind}", f"sin {kind}")
        query, key = (self.op("RotaryEmbedding", part, *turn) for part in (query, key))
        layout = self.constant([-1, heads, self._shape.hidden_size // heads])
        by_head = (self.op("Reshape", part, layout) for part in (key, value))
        return [query, *(self.op("Transpose", part, perm=[1, 0, 2]) for part in by_head)]

    def finish_layer(self, layer: int, query: str, keys: str, values: str) -> None:
        name, shape = f"model.layers.{layer}", self._shape
        keys, values = (self.op("Unsqueeze", part, self.constant([0])) for part in (keys, values))
        bias = f"bias {KINDS[shape.is_local[layer]]}"
        attended = self.op("MultiHeadAttention", query, keys, values, "", "", bias, num_heads=shape.heads)
        attended = self.op("Squeeze", attended, self.constant([0]))
        hidden = self.op("Add", self.hidden, self.linear(attended, f"{name}.attn.Wo"))
        signal, gate = self.split(self.linear(self.norm(hidden, f"{name}.mlp_norm"), f"{name}.mlp.Wi"), 2)
        gated = self.op("Mul", self.op("Gelu", signal), gate)
        self.hidden = self.op("Add", hidden, self.linear(gated, f"{name}.mlp.Wo"))

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.read(f"{name}.weight"), epsilon=self._shape.norm_eps)

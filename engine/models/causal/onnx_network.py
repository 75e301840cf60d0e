"""Runs a causal model in ONNX Runtime, with int8 products. The graph mirrors `Qwen2.transform`."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from spanfill.engine.models.devices.linear import quantized
from spanfill.engine.models.devices.onnx_graph import OnnxGraph, OnnxSession, OnnxSteps, Read
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.models.qwen2.network import Qwen2Shape

_COLUMN_STEP = 64  # the cache is copied only when it outgrows a multiple of this
_MIXED_CHANNELS = 64
_STEP_LAYERS = 4  # a key waits for one step at most. With steps of one layer, a pass takes a third longer
_EMBEDDINGS = "model.embed_tokens.weight"


@dataclass
class _Pass:
    arguments: object
    hidden: Tensor
    added: list[Tensor] = field(default_factory=list)  # keys and values of the layers that have run


class OnnxNetwork:
    """It keeps the thread count that torch had when it was made. A cancelled run goes on if repeated."""

    chunk_tokens = 128  # a token costs a third more in chunks of 32, and no less in longer ones

    def __init__(self, shape: Qwen2Shape, read: Read) -> None:
        self._shape = shape
        self._head = _head_session(shape, read)
        self._steps = _layer_steps(shape, read)
        self._embeddings = read(_EMBEDDINGS).clone()
        self._frequencies = shape.rope_theta ** -(torch.arange(0, shape.head_size, 2) / shape.head_size)
        self._cache = [torch.zeros(shape.key_heads, 0, shape.head_size)] * (2 * shape.layers)
        self._pass: _Pass | None = None

    def run(
        self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor, cancelled: IsCancelled = never
    ) -> Tensor:
        rows, columns = len(tokens), visible.shape[1] - len(tokens)
        arguments = list(tokens), list(positions), visible.numpy().tobytes()
        if self._pass is None or self._pass.arguments != arguments:
            self._pass = _Pass(arguments, self._embeddings[torch.tensor(tokens)].float())
        room, now = self._resize(columns), self._pass
        seen = torch.cat((functional.pad(visible[:, :columns], (0, room - columns)), visible[:, columns:]), 1)
        angles = torch.tensor(positions)[:, None] * self._frequencies
        shared = [angles.cos(), angles.sin(), torch.arange(rows)[None], torch.where(seen, 0.0, -torch.inf)]
        shared.append(torch.tensor([room, rows]))
        width = 2 * _STEP_LAYERS
        while parts := self._cache[len(now.added) :][:width]:
            stop_if(cancelled)
            parts += parts[:1] * (width - len(parts))  # the last step may have fewer layers
            now.hidden, *added = self._steps.run(len(now.added) // width, [now.hidden, *shared, *parts])
            now.added += added
        self._resize(columns + rows)
        for part, new in zip(self._cache, now.added, strict=True):
            part.numpy()[:, columns : columns + rows] = new.numpy()
        self._pass = None
        return now.hidden

    def logits(self, hidden: Tensor) -> Tensor:
        return torch.from_numpy(self._head.run([hidden])[0])

    def _resize(self, columns: int) -> int:
        room = max(1, math.ceil(columns / _COLUMN_STEP)) * _COLUMN_STEP
        if change := room - self._cache[0].shape[1]:
            for index, part in enumerate(self._cache):
                self._cache[index] = functional.pad(part, (0, 0, 0, change))
        return room


def _layer_steps(shape: Qwen2Shape, read: Read) -> OnnxSteps:
    """(hidden, cos, sin, row numbers, bias, counts of columns and rows, the step's keys and values) ->
    hidden states, and the rows' own keys and values."""
    graph = _Graph(shape, read)
    before, cos, sin = map(graph.input, ("hidden", "cos", "sin"))
    turn = (graph.input("numbers", "int64"), cos, sin)
    bias, counts = graph.input("bias"), graph.input("counts", "int64")
    caches = [
        [graph.input(f"{part} {place}") for part in ("keys", "values")] for place in range(_STEP_LAYERS)
    ]

    def step(first: int) -> list[str]:
        hidden, added = before, []
        for layer, cached in zip(range(first, shape.layers), caches, strict=False):
            name = f"model.layers.{layer}"
            query, *own = graph.heads(hidden, name, turn)
            attended = graph.attention(query, cached, own, bias, counts)
            hidden = graph.op("Add", hidden, graph.mixed(attended, read(f"{name}.self_attn.o_proj.weight")))
            hidden = graph.op("Add", hidden, graph.mlp(hidden, name))
            added += own
        return [hidden, *added]

    return OnnxSteps(
        graph, [functools.partial(step, first) for first in range(0, shape.layers, _STEP_LAYERS)]
    )


def _head_session(shape: Qwen2Shape, read: Read) -> OnnxSession:
    graph, weight = _Graph(shape, read), _EMBEDDINGS if shape.tied_head else "lm_head.weight"
    return OnnxSession(graph, [graph.normed_product(graph.input("hidden"), "model.norm", weight)])


class _Graph(OnnxGraph):
    def __init__(self, shape: Qwen2Shape, read: Read) -> None:
        super().__init__(read)
        self._shape = shape

    def heads(self, hidden: str, layer: str, turn: Sequence[str]) -> list[str]:
        """Queries, keys and values, each [heads, rows, head_size]."""
        shape, names = self._shape, [f"{layer}.self_attn.{part}_proj" for part in "qkv"]
        qkv = self.normed_product(hidden, f"{layer}.input_layernorm", *(f"{name}.weight" for name in names))
        if (bias := torch.cat([self._read(f"{name}.bias") for name in names])).any():
            qkv = self.op("Add", qkv, self.constant(bias.float().numpy()))
        by_head = self.op("Transpose", self.reshaped(qkv, 0, -1, shape.head_size), perm=[1, 0, 2])
        turned, value = self.parts(
            by_head, self.constant([shape.heads + shape.key_heads, shape.key_heads]), 0
        )
        first = self.constant([0])
        turned = self.op(
            "Squeeze", self.op("RotaryEmbedding", self.op("Unsqueeze", turned, first), *turn), first
        )
        return [*self.parts(turned, self.constant([shape.heads, shape.key_heads]), 0), value]

    def attention(self, query: str, cached: Sequence[str], own: Sequence[str], bias: str, counts: str) -> str:
        """The cache and the rows are multiplied apart, since joining them would copy the cache."""
        shape = self._shape
        query = self.reshaped(query, shape.key_heads, -1, shape.head_size)
        scale = shape.head_size**-0.5
        scores = [self.op("FusedMatMul", query, keys, alpha=scale, transB=1) for keys in (cached[0], own[0])]
        joined = self.op("Concat", *scores, axis=-1)
        by_head = self.op("Concat", self.constant([shape.heads]), self.op("Shape", bias), axis=0)
        weights = self.op("Softmax", self.op("Add", self.op("Reshape", joined, by_head), bias))
        far, near = self.parts(self.op("Reshape", weights, self.op("Shape", joined)), counts, -1)
        attended = self.op("Add", self.op("MatMul", far, cached[1]), self.op("MatMul", near, own[1]))
        by_row = self.op(
            "Transpose", self.reshaped(attended, shape.heads, -1, shape.head_size), perm=[1, 0, 2]
        )
        return self.reshaped(by_row, 0, -1)

    def mlp(self, hidden: str, layer: str) -> str:
        wide = (f"{layer}.mlp.{part}_proj.weight" for part in ("gate", "up"))
        gate, signal = self.split(self.normed_product(hidden, f"{layer}.post_attention_layernorm", *wide), 2)
        gated = self.op("Mul", self.op("QuickGelu", gate, alpha=1.0), signal)  # which is SiLU
        return self.mixed(gated, self._read(f"{layer}.mlp.down_proj.weight"))

    def normed_product(self, hidden: str, norm: str, *weights: str) -> str:
        gain, weight = self.read(f"{norm}.weight"), torch.cat([self._read(name) for name in weights])
        normed = self.op("SimplifiedLayerNormalization", hidden, gain, epsilon=self._shape.norm_eps)
        return self.mixed(normed, weight)

    def mixed(self, rows: str, weight: Tensor) -> str:
        """The product, with both factors' channels first turned by the same orthogonal matrix.

        These models have a few huge channels, which would leave the others hardly any of the 8 bits.
        Turning them more than halves the error of SmolLM2's log probabilities, for 4% more time.
        """
        width = weight.shape[1]
        mixer = _hadamard(math.gcd(width, _MIXED_CHANNELS))
        blocks = self.op("MatMul", self.reshaped(rows, -1, len(mixer)), self.constant(mixer.numpy()))
        turned = (weight.float().view(-1, len(mixer)) @ mixer).view(-1, width)
        return self.product(self.reshaped(blocks, -1, width), *quantized(turned))

    def reshaped(self, value: str, *size: int) -> str:
        return self.op("Reshape", value, self.constant(numpy.array(size)))

    def parts(self, value: str, two_sizes: str, axis: int) -> list[str]:
        return self._node("Split", [value, two_sizes], {"axis": axis}, 2)


@functools.cache
def _hadamard(size: int) -> Tensor:
    """`size` is a power of two."""
    step = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return torch.kron(step, _hadamard(size // 2)) if size > 1 else torch.ones(1, 1)

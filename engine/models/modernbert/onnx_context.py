"""The context pass in ONNX Runtime. It runs a layer at a time, so that it can give way to a keystroke."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from spanfill.engine.models.devices.onnx_graph import OnnxSteps, Read
from spanfill.engine.models.modernbert.network import Encoder, KeysValues, Shape
from spanfill.engine.models.modernbert.onnx_layers import EMBEDDINGS, LayerGraph

_BAND_ROWS = 80  # the most queries of a local layer that share one band of keys
_ONE_BAND = 256  # tokens up to which bands save less than it costs to gather them


class OnnxEncoder(Encoder):
    """It keeps the thread count that torch had when it was made."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(shape, torch.device("cpu"), torch.float32)
        self._embeddings = read(EMBEDDINGS).to(torch.float16, copy=True)
        self._steps = _ContextGraph(shape, read).steps()

    def cache(self, tokens: Sequence[int]) -> KeysValues:
        layers = self.begin(tokens)
        keys, values = zip(*(layers.run_next() for _ in self.shape.is_local), strict=True)
        return KeysValues(keys, values)

    def begin(self, tokens: Sequence[int]) -> "LayerRunner":
        size, heads, window = len(tokens), self.shape.heads, self.shape.window
        bands = 1 if size <= _ONE_BAND else -(-size // _BAND_ROWS)
        height = -(-size // bands)
        starts, width = height * torch.arange(bands)[:, None], min(size, height + 2 * window)
        rows = (starts + torch.arange(height)).clamp(max=size - 1)  # the last row pads the last band
        columns = (starts - window).clamp(0, size - width) + torch.arange(width)
        visible = (rows[:, :, None] - columns[:, None]).abs() <= window
        by_head = columns[:, None] + size * torch.arange(heads)[:, None]
        inputs = [torch.arange(size).float()[:, None], rows, by_head, self.bias(visible)[:, None]]
        return LayerRunner(self._steps, self.embed(tokens), inputs)

    def embed(self, tokens: Sequence[int]) -> Tensor:
        return self._embeddings[torch.tensor(tokens)].float()


class LayerRunner:
    """A context pass that has begun."""

    def __init__(self, steps: OnnxSteps, embedded: Tensor, inputs: list[Tensor]) -> None:
        self._steps, self._hidden, self._inputs, self._layer = steps, embedded, inputs, 0

    def run_next(self) -> tuple[Tensor, Tensor]:
        """The next layer's keys and values."""
        self._hidden, keys, values = self._steps.run(self._layer, [self._hidden, *self._inputs])
        self._layer += 1
        return keys, values


class _ContextGraph(LayerGraph):
    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(shape, read)
        self._hidden = self.input("hidden")
        self._rotations = self.rotations(self.input("positions"))
        self._band_rows = self.input("band rows", "int64")  # [bands, rows]
        self._band_columns = self.input("band columns", "int64")  # [bands, heads, columns]
        self._band_bias = self.input("band bias")  # [bands, 1, rows, columns]

    def steps(self) -> OnnxSteps:
        layers = [functools.partial(self._layer, layer) for layer in range(len(self.shape.is_local))]
        return OnnxSteps(self, layers)

    def _layer(self, layer: int) -> list[str]:
        """The next hidden states, and this layer's keys and values."""
        hidden = self._hidden if layer else self.norm(self._hidden, "model.embeddings.norm")
        *unturned, value = self.linears(*self.attention_input(hidden, layer), 3)
        batches = (self.reshaped(part, 1, -1, self.shape.hidden_size) for part in unturned)
        query, key = (self.rotated(batch, self._rotations, layer) for batch in batches)
        keys, values = self._by_head(key), self._by_head(value)
        if layer + 1 == len(self.shape.is_local):  # nothing reads the rest of the last layer
            return [self.op("Identity", hidden), keys, values]
        attend = self._attend_in_bands if self.shape.is_local[layer] else self._attend_to_all
        return [self.finish_layer(hidden, attend(query, keys, values), layer), keys, values]

    def _by_head(self, rows: str) -> str:
        """[heads, rows, head_size]."""
        return self.op("Transpose", self.reshaped(rows, -1, self.shape.heads, self.head_size), perm=[1, 0, 2])

    def _attend_to_all(self, query: str, keys: str, values: str) -> str:
        """With no bias, the runtime never holds the whole matrix of scores."""
        batched = (self.op("Unsqueeze", part, self.constant([0])) for part in (keys, values))
        attended = self.op("MultiHeadAttention", query, *batched, num_heads=self.shape.heads)
        return self.reshaped(attended, -1, self.shape.hidden_size)

    def _attend_in_bands(self, query: str, keys: str, values: str) -> str:
        query = self.reshaped(query, -1, self.shape.hidden_size)
        flat = (self.reshaped(part, -1, self.head_size) for part in (keys, values))
        seen = [self.op("Gather", part, self._band_columns) for part in flat]
        inputs = (self.op("Gather", query, self._band_rows), *seen, "", "", self._band_bias)
        attended = self.op("MultiHeadAttention", *inputs, num_heads=self.shape.heads)
        padded = self.reshaped(attended, -1, self.shape.hidden_size)
        return self.op("Slice", padded, self.constant([0, 0]), self.op("Shape", query))

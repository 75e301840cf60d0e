"""The parts of `ModernBert.transform` that the context's graph and the span's graph share."""

import numpy

from spanfill.engine.models.devices.onnx_graph import OnnxGraph, Read
from spanfill.engine.models.modernbert.network import Shape

EMBEDDINGS = "model.embeddings.tok_embeddings.weight"

Rotations = list[tuple[str, str, str]]  # for global and for local layers: row numbers, cosines and sines


class LayerGraph(OnnxGraph):
    """Values are [rows, hidden_size] unless a method says otherwise."""

    def __init__(self, shape: Shape, read: Read) -> None:
        super().__init__(read)
        self.shape, self.head_size = shape, shape.hidden_size // shape.heads

    def attention_input(self, hidden: str, layer: int) -> tuple[str, str]:
        """Also the name of the weights that make queries, keys and values of it."""
        name = f"model.layers.{layer}"
        return self.norm(hidden, f"{name}.attn_norm") if layer else hidden, f"{name}.attn.Wqkv"

    def finish_layer(self, hidden: str, attended: str, layer: int) -> str:
        name = f"model.layers.{layer}"
        hidden = self.op("Add", hidden, self.linear(attended, f"{name}.attn.Wo"))
        signal, gate = self.linears(self.norm(hidden, f"{name}.mlp_norm"), f"{name}.mlp.Wi", 2)
        gated = self.op("Mul", self.op("Gelu", signal), gate)
        return self.op("Add", hidden, self.linear(gated, f"{name}.mlp.Wo"))

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.read(f"{name}.weight"), epsilon=self.shape.norm_eps)

    def rotations(self, positions: str) -> Rotations:
        """From [rows, 1], in float32."""
        rows = self.op("Gather", self.op("Shape", positions), self.constant(0))
        numbers = self.reshaped(self.op("Range", self.constant(0), rows, self.constant(1)), 1, -1)
        exponents = numpy.arange(0, self.head_size, 2) / self.head_size
        frequencies = ((theta**-exponents).astype(numpy.float32) for theta in self.shape.rope_theta)
        angles = [self.op("Mul", positions, self.constant(values)) for values in frequencies]
        return [(numbers, self.op("Cos", values), self.op("Sin", values)) for values in angles]

    def rotated(self, batch: str, rotations: Rotations, layer: int) -> str:
        """Of [1, rows, hidden_size] or [1, heads, rows, head_size]."""
        return self.op("RotaryEmbedding", batch, *rotations[self.shape.is_local[layer]])

    def reshaped(self, value: str, *sizes: int) -> str:
        return self.op("Reshape", value, self.constant(list(sizes)))

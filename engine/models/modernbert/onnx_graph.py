"""ModernBERT's two passes as ONNX graphs with int8 products. They mirror `ModernBert.transform`."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from spanfill.engine.models.devices.linear import LARGEST_LEVEL, LEAST_MAGNITUDE, quantized
from spanfill.engine.models.modernbert.network import HEAD_LINEAR, Shape

Read = Callable[[str], Tensor]
KINDS = ("global", "local")  # of layers; each has its own rotation and bias
PARTS = ("left", "right", "kept")  # of what a span has cached

_RUNTIME_OPERATORS = ("MatMulIntegerToFloat", "RotaryEmbedding", "MultiHeadAttention", "Gelu")
_INLINE_BYTES = 1024


class OnnxSession:
    """Inputs and outputs go by position."""

    def __init__(self, graph: "_Graph", outputs: Sequence[str], threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts with the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU use between passes
        weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), weights)
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        model = helper.make_model(
            helper.make_graph(graph.nodes, "modernbert", graph.inputs, results, graph.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
            ir_version=8,
        )
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._names = [value.name for value in graph.inputs]
        graph.weights.clear()  # the runtime has its own copy

    def run(self, inputs: Sequence[Tensor]) -> list[numpy.ndarray]:
        feed = {name: tensor.numpy() for name, tensor in zip(self._names, inputs, strict=True)}
        return list(self._session.run(None, feed))


def context_session(shape: Shape, read: Read, threads: int) -> OnnxSession:
    """(embedded, then cos, sin and bias of each kind) -> each layer's keys and values."""
    graph, outputs = _Graph(shape, read), []
    for layer in range(len(shape.is_local)):
        query, key, value = graph.heads(layer)
        outputs += [key, value]
        if layer + 1 < len(shape.is_local):  # nothing reads the rest of the last layer
            graph.finish_layer(layer, query, key, value)
    return OnnxSession(graph, outputs, threads)


def span_session(shape: Shape, read: Read, threads: int) -> OnnxSession:
    """(as above, rows to keep, masked rows, each layer's parts of keys and of values) ->
    each layer's kept keys and values, then the masked rows' features and logits."""
    graph, outputs = _Graph(shape, read), []
    keep, masked = (graph.input(name, TensorProto.INT64) for name in ("keep", "masked"))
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
    logits = graph.linear(features, "model.embeddings.tok_embeddings")
    return OnnxSession(
        graph, [*outputs, features, graph.op("Add", logits, graph.read("decoder.bias"))], threads
    )


class _Graph:
    """Values go by name. `hidden` is the residual stream after the layers that were added so far."""

    def __init__(self, shape: Shape, read: Read) -> None:
        self._shape, self._read = shape, read
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []
        self.weights: dict[str, numpy.ndarray] = {}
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
        query, key, value = self._split(qkv, 3)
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
        signal, gate = self._split(self.linear(self.norm(hidden, f"{name}.mlp_norm"), f"{name}.mlp.Wi"), 2)
        gated = self.op("Mul", self.op("Gelu", signal), gate)
        self.hidden = self.op("Add", hidden, self.linear(gated, f"{name}.mlp.Wo"))

    def linear(self, rows: str, name: str) -> str:
        """As `int8_linear`: each row has a scale of its own."""
        levels, scales = quantized(self._read(f"{name}.weight"))
        one, zero = self.constant(numpy.float32(1)), self.constant(numpy.uint8(128))
        largest = self.op("ReduceMax", self.op("Abs", rows), axes=[1])
        steps = self.op("Add", largest, self.constant(numpy.float32(LEAST_MAGNITUDE)))
        steps = self.op("Div", steps, self.constant(numpy.float32(LARGEST_LEVEL)))
        unsigned = self.op("QuantizeLinear", self.op("Div", rows, steps), one, zero)
        weights = (self.constant(levels), one, self.constant(scales))
        product = self.op("MatMulIntegerToFloat", unsigned, *weights, zero)
        return self.op("Mul", product, steps)

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.read(f"{name}.weight"), epsilon=self._shape.norm_eps)

    def read(self, name: str) -> str:
        return self.constant(self._read(name).float().clone().numpy())

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def constant(self, value: Any) -> str:
        array, name = numpy.asarray(value), f"constant {len(self.constants)}"
        if array.nbytes <= _INLINE_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        # Handed over apart from the graph, which would otherwise be copied whole several times.
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="memory")
        self.constants.append(tensor)
        self.weights[name] = array
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name, domain = f"value {len(self.nodes)}", "com.microsoft" * (kind in _RUNTIME_OPERATORS)
        self.nodes.append(helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    def _split(self, value: str, count: int) -> list[str]:
        names = [f"value {len(self.nodes)}.{part}" for part in range(count)]
        self.nodes.append(helper.make_node("Split", [value], names, axis=-1))
        return names

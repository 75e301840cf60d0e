"""Runs both passes in ONNX Runtime, with int8 products. The graphs mirror `ModernBert.transform`.

With few rows, torch spends half of a pass on calling its kernels.
"""

import importlib.util
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.devices.linear import LARGEST_LEVEL, LEAST_MAGNITUDE, quantized
from spanfill.engine.models.modernbert.layout import Block
from spanfill.engine.models.modernbert.network import HEAD_LINEAR, Encoder, KeysValues, Shape
from spanfill.engine.models.modernbert.span import Span

Read = Callable[[str], Tensor]
KINDS = ("global", "local")  # of layers; each has its own rotation and bias
PARTS = ("left", "right", "kept")  # of what a span has cached

_RUNTIME_OPERATORS = ("MatMulIntegerToFloat", "RotaryEmbedding", "MultiHeadAttention", "Gelu")
_EMBEDDINGS = "model.embeddings.tok_embeddings.weight"
_INLINE_BYTES = 1024
_TENSOR_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}  # TensorProto.DataType, in onnx.proto
_ATTRIBUTE_FIELDS = {float: ("FLOAT", "f"), int: ("INT", "i"), list: ("INTS", "ints")}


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


def _onnx_schema() -> Any:
    """The one module of onnx that is needed. The package takes 0.75 s to import, nearly all for ml_dtypes."""
    package = importlib.util.find_spec("onnx")
    assert package and package.origin
    file = Path(package.origin).with_name("onnx_ml_pb2.py")
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    spec.loader.exec_module(schema := importlib.util.module_from_spec(spec))
    return schema


_SCHEMA = _onnx_schema()


class OnnxSession:
    """Inputs and outputs go by position."""

    def __init__(self, graph: "_Graph", outputs: Sequence[str]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts with the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU use between passes
        weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), weights)
        results = [_declared(name, "float32") for name in outputs]
        model = _SCHEMA.ModelProto(
            graph={
                "node": graph.nodes,
                "input": graph.inputs,
                "output": results,
                "initializer": graph.constants,
            },
            opset_import=[{"domain": "", "version": 17}, {"domain": "com.microsoft", "version": 1}],
            ir_version=8,
        )
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._names = [value["name"] for value in graph.inputs]
        graph.weights.clear()  # the runtime has its own copy

    def run(self, inputs: Sequence[Tensor]) -> list[numpy.ndarray]:
        feed = {name: tensor.numpy() for name, tensor in zip(self._names, inputs, strict=True)}
        return list(self._session.run(None, feed))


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
        return self.product(rows, *quantized(self._read(f"{name}.weight")))

    def product(self, rows: str, levels: numpy.ndarray, scales: numpy.ndarray) -> str:
        """As `int8_linear`: each row has a scale of its own."""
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

    def input(self, name: str, kind: str = "float32") -> str:
        self.inputs.append(_declared(name, kind))
        return name

    def constant(self, value: Any) -> str:
        array, name = numpy.asarray(value), f"constant {len(self.constants)}"
        tensor = {"name": name, "dims": array.shape, "data_type": _TENSOR_TYPES[array.dtype.name]}
        if array.nbytes <= _INLINE_BYTES:
            tensor["raw_data"] = array.tobytes()
        else:  # handed over apart from the graph, which would otherwise be copied whole several times
            tensor.update(data_location="EXTERNAL", external_data=[{"key": "location", "value": "memory"}])
            self.weights[name] = array
        self.constants.append(tensor)
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self._node(kind, inputs, attributes, 1)[0]

    def _split(self, value: str, count: int) -> list[str]:
        return self._node("Split", [value], {"axis": -1}, count)

    def _node(self, kind: str, inputs: Sequence[str], attributes: dict[str, Any], count: int) -> list[str]:
        names = [f"value {len(self.nodes)}.{part}" for part in range(count)]
        domain = "com.microsoft" * (kind in _RUNTIME_OPERATORS)
        node = _SCHEMA.NodeProto(op_type=kind, domain=domain, input=inputs, output=names)
        for name, value in attributes.items():
            attribute_type, field = _ATTRIBUTE_FIELDS[type(value)]
            node.attribute.add(name=name, type=attribute_type, **{field: value})
        self.nodes.append(node)
        return names


def _declared(name: str, kind: str) -> dict[str, Any]:
    return {"name": name, "type": {"tensor_type": {"elem_type": _TENSOR_TYPES[kind]}}}

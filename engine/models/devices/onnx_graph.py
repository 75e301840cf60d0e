"""Builds ONNX graphs with int8 products in memory, and runs them."""

import contextlib
import importlib.util
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.devices.linear import LARGEST_LEVEL, quantized

Read = Callable[[str], Tensor]

_RUNTIME_OPERATORS = (
    "FusedMatMul",
    "QuickGelu",
    "MatMulIntegerToFloat",
    "RotaryEmbedding",
    "MultiHeadAttention",
    "Gelu",
)
_INLINE_BYTES = 1024
_ZERO_LEVEL = numpy.uint8(128)
_TENSOR_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}  # TensorProto.DataType, in onnx.proto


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
_ATTRIBUTE_FIELDS = {
    float: ("FLOAT", "f"),
    int: ("INT", "i"),
    list: ("INTS", "ints"),
    _SCHEMA.GraphProto: ("GRAPH", "g"),
}


@contextlib.contextmanager
def _flushing_denormals() -> Iterator[None]:
    """On this thread. Softmax leaves many, and on Intel's processors they make attention a third slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class OnnxSession:
    """Inputs and outputs go by position."""

    def __init__(self, graph: "OnnxGraph", outputs: Sequence[str]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts with the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU use between passes
        options.add_session_config_entry("session.set_denormal_as_zero", "1")  # on its own threads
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
        with _flushing_denormals():  # the runtime would leave that on for this thread too
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        self._names = [value["name"] for value in graph.inputs]
        graph.weights.clear()  # the runtime has its own copy

    def run(self, inputs: Sequence[Tensor]) -> list[numpy.ndarray]:
        feed = {name: tensor.numpy() for name, tensor in zip(self._names, inputs, strict=True)}
        with _flushing_denormals():
            return list(self._session.run(None, feed))


class OnnxGraph:
    """Values go by name."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []
        self.weights: dict[str, numpy.ndarray] = {}
        self._numbers = itertools.count()
        self._step, self._zero = self.constant(numpy.float32(1 / LARGEST_LEVEL)), self.constant(_ZERO_LEVEL)

    def linear(self, rows: str, name: str) -> str:
        return self.product(rows, *quantized(self._read(f"{name}.weight")))

    def linears(self, rows: str, name: str, count: int) -> list[str]:
        """As `split` of `linear`, which would copy the whole result."""
        levels = self._levels(rows)
        parts = self._read(f"{name}.weight").chunk(count)
        return [self._multiplied(*levels, *quantized(part)) for part in parts]

    def product(self, rows: str, levels: numpy.ndarray, scales: numpy.ndarray) -> str:
        """As `int8_linear`: each row has a scale of its own."""
        return self._multiplied(*self._levels(rows), levels, scales)

    def choose(self, number: str, branches: Sequence[Callable[[], list[str]]], first: int = 0) -> list[str]:
        """The results of only that branch which has the `number`. All give equally many, in float32."""
        if len(branches) == 1:
            return branches[0]()
        half, outer, graphs = len(branches) // 2, self.nodes, {}
        for side, start, stop in (("then_branch", 0, half), ("else_branch", half, None)):
            self.nodes = []
            results = self.choose(number, branches[start:stop], first + start)
            outputs = [_declared(name, "float32") for name in results]
            graphs[side] = _SCHEMA.GraphProto(name=side, node=self.nodes, output=outputs)
        self.nodes = outer
        return self._node("If", [self.op("Less", number, self.constant(first + half))], graphs, len(results))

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

    def split(self, value: str, count: int, sizes: str = "", axis: int = -1) -> list[str]:
        """In equal parts unless there are `sizes`."""
        return self._node("Split", [value, sizes] if sizes else [value], {"axis": axis}, count)

    def _levels(self, rows: str) -> tuple[str, str]:
        """Unsigned levels, and each row's largest magnitude. That is 0 where the levels mean nothing.

        The runtime's fused products do not serve: DynamicQuantizeMatMul has one scale for all rows, so that
        they would affect each other, and MatMulNBits measured twice as slow from 24 rows on.
        """
        largest = self.op("ReduceMax", self.op("Abs", rows), axes=[1])
        return self.op("QuantizeLinear", self.op("Div", rows, largest), self._step, self._zero), largest

    def _multiplied(self, unsigned: str, largest: str, levels: numpy.ndarray, scales: numpy.ndarray) -> str:
        weights = (self.constant(levels), largest, self.constant(scales / LARGEST_LEVEL), self._zero)
        return self.op("MatMulIntegerToFloat", unsigned, *weights)

    def _node(self, kind: str, inputs: Sequence[str], attributes: dict[str, Any], count: int) -> list[str]:
        names = [f"value {next(self._numbers)}" for _ in range(count)]
        domain = "com.microsoft" * (kind in _RUNTIME_OPERATORS)
        node = _SCHEMA.NodeProto(op_type=kind, domain=domain, input=inputs, output=names)
        for name, value in attributes.items():
            attribute_type, field = _ATTRIBUTE_FIELDS[type(value)]
            node.attribute.add(name=name, type=attribute_type, **{field: value})
        self.nodes.append(node)
        return names


def _declared(name: str, kind: str) -> dict[str, Any]:
    return {"name": name, "type": {"tensor_type": {"elem_type": _TENSOR_TYPES[kind]}}}

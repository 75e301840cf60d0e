"""Builds ONNX graphs with int8 products in memory, and runs them."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.devices import onnx_format
from spanfill.engine.models.devices.linear import LARGEST_LEVEL, Linear, quantized

Read = Callable[[str], Tensor]

_RUNTIME_OPERATORS = (
    "FusedMatMul",
    "QuickGelu",
    "MatMulIntegerToFloat",
    "RotaryEmbedding",
    "MultiHeadAttention",
    "Gelu",
)
_INLINE_BYTES = 100_000
_ZERO_LEVEL = numpy.uint8(128)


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
        # Threads that sleep between operators save a sixth of the processor time, and add 7% to a pass.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.set_denormal_as_zero", "1")  # on its own threads
        weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in graph.weights.values()]
        options.add_external_initializers(list(graph.weights), weights)
        outside = [onnx_format.tensor(name, array, inline=False) for name, array in graph.weights.items()]
        model = onnx_format.model(
            onnx_format.graph("main", graph.nodes, outputs, graph.inputs, graph.constants + outside)
        )
        with _flushing_denormals():  # the runtime would leave that on for this thread too
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._names = [name for name, _ in graph.inputs]
        graph.weights.clear()  # the runtime has its own copy

    def run(self, inputs: Sequence[Tensor], outputs: list[str] | None = None) -> list[numpy.ndarray]:
        feed = {name: tensor.numpy() for name, tensor in zip(self._names, inputs, strict=True)}
        with _flushing_denormals():
            return list(self._session.run(outputs, feed))


class OnnxSteps:
    """Parts of a graph that run one at a time. They share a session, since each has threads and memory."""

    def __init__(self, graph: "OnnxGraph", steps: Sequence[Callable[[], list[str]]]) -> None:
        chosen = graph.input("step", "int64")
        # The conditions stand side by side. If they were nested, the runtime would pack weights at each call.
        self._outputs = [
            graph.only_if(graph.op("Equal", chosen, graph.constant(number)), step)
            for number, step in enumerate(steps)
        ]
        self._session = OnnxSession(graph, [name for names in self._outputs for name in names])

    def run(self, step: int, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = self._session.run([*inputs, torch.tensor(step)], self._outputs[step])
        return list(map(torch.from_numpy, outputs))


class OnnxGraph:
    """Values go by name."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self.nodes: list[bytes] = []
        self.inputs: list[tuple[str, str]] = []
        self.constants: list[bytes] = []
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
        """Each row of either factor has its own scale, so rows that share a pass do not affect each other."""
        return self._multiplied(*self._levels(rows), levels, scales)

    def only_if(self, condition: str, build: Callable[[], list[str]]) -> list[str]:
        """The results of `build`, in float32. Without the condition it does not run, and they are zeros."""
        outer = self.nodes, self.constants
        self.nodes, self.constants = [], []
        results = build()
        taken = onnx_format.graph("then", self.nodes, results, constants=self.constants)
        self.constants = []
        zeros = [self.constant(numpy.float32(0)) for _ in results]
        skipped = onnx_format.graph("else", [], zeros, constants=self.constants)
        self.nodes, self.constants = outer
        return self._node("If", [condition], {"then_branch": taken, "else_branch": skipped}, len(results))

    def read(self, name: str) -> str:
        return self.constant(self._read(name).float().clone().numpy())

    def input(self, name: str, kind: str = "float32") -> str:
        self.inputs.append((name, kind))
        return name

    def constant(self, value: Any) -> str:
        array, name = numpy.asarray(value), f"constant {next(self._numbers)}"
        if array.nbytes <= _INLINE_BYTES:
            self.constants.append(onnx_format.tensor(name, array, inline=True))
        else:  # inside the graph, it would be copied whole several times
            self.weights[name] = array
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
        domain = onnx_format.RUNTIME_DOMAIN if kind in _RUNTIME_OPERATORS else ""
        self.nodes.append(onnx_format.node(kind, domain, inputs, names, attributes))
        return names


class Int8Products:
    """Turns weights into int8 matrix products that can be called one by one, as training needs.

    Their session is built at the first call of a product, so give all the weights before that.
    """

    def __init__(self) -> None:
        self._weights: list[tuple[numpy.ndarray, numpy.ndarray]] = []

    def __call__(self, weight: Tensor) -> Linear:
        """`weight` is [out, in]. The product takes float32, and has no gradient."""
        number = len(self._weights)
        self._weights.append(quantized(weight))
        return lambda rows: self._steps.run(number, [rows.detach().contiguous()])[0]

    @functools.cached_property
    def _steps(self) -> OnnxSteps:
        graph = OnnxGraph(lambda name: torch.empty(0))
        rows = graph.input("rows")

        def product(levels: numpy.ndarray, scales: numpy.ndarray) -> list[str]:
            return [graph.product(rows, levels, scales)]

        steps = OnnxSteps(graph, [functools.partial(product, *weight) for weight in self._weights])
        del self._weights  # the session keeps its own copy, and takes no more
        return steps

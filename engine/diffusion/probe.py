"""Estimates how long ModernBERT-large would take for a line on this CPU, without downloading it."""

import functools
import platform
import time

import torch

from spanfill.engine.diffusion.hardware import choose_dtype
from spanfill.engine.diffusion.linear import frozen_linear, int8_linear, prefers_int8
from spanfill.engine.diffusion.records import recall, remember

PROBE_VERSION = 1
_TOPIC = "probe"
_LAYER = ((3072, 1024), (1024, 1024), (5248, 1024), (1024, 2624))  # its matrices, [out, in]
_LAYERS, _TIMED_LAYERS = 28, 2
_DECODER_LAYERS = 4.2  # the output projection has as many weights as this many layers
_CONTEXT_ROWS, _STEP_ROWS, _STEPS = 384, 16, 5  # a typical line
_OVERHEAD = 1.3  # an allowance for all that is not a matrix product
_REPEATS = 3


def large_line_ms() -> float:
    """Measured once for each processor, thread count and release of torch."""
    processor = f"{platform.node()} {platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    key = f"probe {PROBE_VERSION}, {processor}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    stored = recall(_TOPIC).get(key)
    if isinstance(stored, int | float):
        return stored
    measured = round(_measure())
    remember(_TOPIC, key, measured)
    return measured


def _measure() -> float:
    device = torch.device("cpu")
    dtype, linear = (
        (torch.float32, int8_linear) if prefers_int8(device) else (choose_dtype(device), frozen_linear)
    )
    random = functools.partial(torch.rand, dtype=dtype, generator=torch.Generator().manual_seed(0))
    products = [(linear(random(size) - 0.5), size[1]) for size in _LAYER * _TIMED_LAYERS]

    def layer_seconds(rows: int) -> float:
        inputs, times = {width: random(rows, width) for _, width in _LAYER}, []
        for _ in range(_REPEATS):  # the least is kept, since other programs can only add time
            started = time.perf_counter()
            for product, width in products:
                product(inputs[width])
            times.append(time.perf_counter() - started)
        return min(times) / _TIMED_LAYERS

    steps = _STEPS * (_LAYERS + _DECODER_LAYERS) * layer_seconds(_STEP_ROWS)
    return 1000 * _OVERHEAD * (_LAYERS * layer_seconds(_CONTEXT_ROWS) + steps)

"""Matrix products with frozen weights, in the fastest form that the device has."""

import mmap
import os
from collections.abc import Callable

import numpy
import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]

_ROUNDED_ZERO = torch.tensor(128.5)  # the cast truncates
_WITHOUT_VNNI = ("SSE41", "AVX", "AVX2", "AVX512_CORE")  # of the caps that oneDNN takes
LARGEST_LEVEL = 127  # also of two neighbours' sum: rounded up it is 128, and 128 * 255 fits in 16 bits
LEAST_MAGNITUDE = 1e-20  # so that a row of zeros has a scale
_ROWS_AT_ONCE = 128  # their intermediate results stay in the processor's cache; 512 measured slower


def frozen_linear(weight: Tensor) -> Linear:
    """`weight` is [out, in]. The result has no gradient."""
    if weight.device.type != "cpu" or not _onednn_takes(weight.dtype):
        return lambda rows: torch.nn.functional.linear(rows, weight)
    # oneDNN otherwise repacks the weight on every call, which is 40% of a product with few rows.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), None)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda rows: product(rows, packed, None, "none", [], "")


def int8_linear(weight: Tensor) -> Linear:
    """Like `frozen_linear` in float32, at a quarter of the memory and two or three times the speed.

    Each row of either factor has a scale of its own, so rows that share a pass do not affect each other.
    """
    levels, scales = map(torch.from_numpy, quantized(weight))
    packed = torch.ops.onednn.qlinear_prepack(levels.T.contiguous(), None)
    weights = (packed, scales, torch.zeros(len(scales), dtype=torch.long))
    product = torch.ops.onednn.qlinear_pointwise.default

    def linear(rows: Tensor) -> Tensor:
        steps = rows.abs().amax(1, keepdim=True).clamp_(min=LEAST_MAGNITUDE).div_(LARGEST_LEVEL)
        # Signed rows take a slow path, and so does a cast straight to uint8.
        unsigned = torch.div(rows, steps).add_(_ROUNDED_ZERO).to(torch.int16).to(torch.uint8)
        result: Tensor = product(unsigned, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], "")
        return result.mul_(steps)

    return linear


def quantized(weight: Tensor) -> tuple[numpy.ndarray, numpy.ndarray]:
    """From [out, in]: int8 levels, [in, out], and the scale of each output.

    A start waits for this, and numpy does it in a sixth of torch's time.
    """
    values = weight.float().numpy()
    # Mapped, so that the system gets it back once the kernels have their own copy. malloc would keep it.
    levels = numpy.ndarray(
        values.shape[::-1], numpy.int8, mmap.mmap(-1, values.size, access=mmap.ACCESS_COPY)
    )
    scales = numpy.empty(len(values), numpy.float32)
    # Without VNNI the products of two neighbouring weights are summed in 16 bits, which saturate.
    sums_pairs = not _has_vnni()
    for start in range(0, len(values), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        rows = values[part]
        largest = abs(rows).max(1, initial=LEAST_MAGNITUDE)
        if sums_pairs:
            largest = numpy.maximum(largest, abs(rows[:, :-1:2] + rows[:, 1::2]).max(1, initial=0))
        scales[part] = largest / LARGEST_LEVEL
        levels[:, part] = numpy.rint(rows / scales[part, None]).astype(numpy.int8).T
    return levels, scales


def prefers_int8(device: torch.device) -> bool:
    """With AVX2 it beats float32, and with VNNI it beats bf16 too. Arm's dot product is its VNNI."""
    return device.type == "cpu" and (_cpu_has("avx2") or _cpu_has("dot"))


def has_int8_linear(device: torch.device) -> bool:
    """ONNX Runtime has kernels for Arm, but `int8_linear` needs oneDNN's, which are for x86."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and _cpu_has("avx2")


def _has_vnni() -> bool:
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in _WITHOUT_VNNI
    return not capped and any(map(_cpu_has, ("avx512_vnni", "avx_vnni", "dot")))


def _cpu_has(feature: str) -> bool:
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch lacks it
    return bool(features.get(feature))


def _onednn_takes(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )

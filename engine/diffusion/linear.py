"""Matrix products with frozen weights, in the fastest form that the device has."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]

_ROUNDED_ZERO = torch.tensor(128.5)  # the cast truncates
_WITHOUT_VNNI = ("SSE41", "AVX", "AVX2", "AVX512_CORE")  # of the caps that oneDNN takes
_LARGEST_PAIR = 127  # with both rounded up it is 128, and 128 * 255 fits in 16 bits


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
    levels, scales = quantized(weight)
    packed = torch.ops.onednn.qlinear_prepack(levels.contiguous(), None)
    weights = (packed, scales, torch.zeros(len(scales), dtype=torch.long))
    product = torch.ops.onednn.qlinear_pointwise.default

    def linear(rows: Tensor) -> Tensor:
        steps = _row_scales(rows)
        # Signed rows take a slow path, and so does a cast straight to uint8.
        unsigned = torch.div(rows, steps).add_(_ROUNDED_ZERO).to(torch.int16).to(torch.uint8)
        result: Tensor = product(unsigned, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], "")
        return result.mul_(steps)

    return linear


def quantized(weight: Tensor) -> tuple[Tensor, Tensor]:
    """int8 levels, [out, in], and the scale of each row."""
    scales = _row_scales(weight)
    if not _has_vnni():  # then the products of two neighbouring weights are summed in 16 bits, which saturate
        pairs = torch.nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(-1)
        scales = scales.maximum(pairs.abs().amax(1, keepdim=True) / _LARGEST_PAIR)
    return (weight / scales).round_().to(torch.int8), scales.flatten()


def prefers_int8(device: torch.device) -> bool:
    """With AVX2 it beats float32, and with VNNI it beats bf16 too."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and _cpu_has("avx2")


def _has_vnni() -> bool:
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in _WITHOUT_VNNI
    return not capped and (_cpu_has("avx512_vnni") or _cpu_has("avx_vnni"))


def _cpu_has(feature: str) -> bool:
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch lacks it
    return bool(features.get(feature))


def _row_scales(matrix: Tensor) -> Tensor:
    return matrix.abs().amax(1, keepdim=True).clamp_(min=1e-20).div_(127)


def _onednn_takes(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )

"""The causal network on an accelerator: a few padded shapes, each a CUDA graph where there are any."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from spanfill.engine.models.devices.graphs import CapturedStep, Signature
from spanfill.engine.models.devices.padding import LEAST_ROWS, bucket, context_bucket, filled, widened
from spanfill.engine.models.qwen2.network import PADDING, Qwen2

_USUAL_ROWS = (64, 32, 128)  # a chunk of the prompt, and a small and a large tree
_USUAL_COLUMNS = (512, 1024, 1536, 2048)  # a prompt passes through each on its way to the default context


class CapturedNetwork:
    def __init__(self, network: Qwen2) -> None:
        self._network, self._device = network, network.device
        size, dtype = _signature(network, 0, 0)[-1]
        self._cache = torch.zeros(size, device=network.device, dtype=dtype)
        self._positions: list[int] = []
        self.step = CapturedStep(functools.partial(causal_step, network), network.device)
        self.step.warm(_signature(network, rows, size) for rows in _USUAL_ROWS for size in _USUAL_COLUMNS)

    def run(self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor) -> Tensor:
        own, kept = len(tokens), visible.shape[1] - len(tokens)
        rows, columns = bucket(own, LEAST_ROWS), context_bucket(kept)
        self._cache = widened(self._cache, context_bucket(kept + rows))
        mask = torch.zeros(rows, columns + rows, dtype=torch.bool)
        mask[:own, :kept], mask[:own, columns : columns + own] = visible[:, :kept], visible[:, kept:]
        places = filled(self._positions[:kept], columns, PADDING) + filled(positions, rows, PADDING)
        written = torch.arange(kept, kept + rows).to(self._device)  # later, it would wait for the step
        inputs = (torch.tensor([filled(tokens, rows)]), torch.tensor([places]), mask)
        hidden, computed = self.step(*inputs, self._cache[:, :, :, :columns])
        self._cache[:, :, :, written] = computed
        self._positions[kept:] = positions
        return hidden[0, :own]

    def logits(self, hidden: Tensor) -> Tensor:
        padded = functional.pad(hidden, (0, 0, 0, bucket(len(hidden), LEAST_ROWS) - len(hidden)))
        return self._network.logits(padded)[: len(hidden)].cpu()


def causal_step(
    network: Qwen2, tokens: Tensor, positions: Tensor, mask: Tensor, cache: Tensor
) -> tuple[Tensor, Tensor]:
    """Captured. Returns the last hidden states, and the rows' keys and values."""
    kept: list[Tensor] = []
    return network.transform(tokens, positions, cache, kept, mask), torch.stack(kept, dim=1)


def _signature(network: Qwen2, rows: int, columns: int) -> Signature:
    shape = network.shape
    cache = (1, shape.layers, 2 * shape.key_heads, columns, shape.head_size)
    numbers = (((1, size), torch.long) for size in (rows, columns + rows))
    return (*numbers, ((rows, columns + rows), torch.bool), (cache, network.dtype))

"""A causal model of the Llama or Qwen2 layout, as its callers see it, and its form in torch."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from spanfill.engine.models.qwen2.network import Qwen2, Qwen2Shape


class CausalNetwork(Protocol):
    """Each token that is run leaves a column of keys and values, which later tokens may attend to."""

    def run(self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor) -> Tensor:
        """The last hidden states. `visible` is [rows, columns + rows]; any later columns are forgotten."""

    def logits(self, hidden: Tensor) -> Tensor:
        """In float32, on the CPU."""


class TorchNetwork:
    def __init__(
        self, shape: Qwen2Shape, read: Callable[[str], Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        self._network, self._device = Qwen2(shape, read, device, dtype), device
        size = (1, shape.layers, 2 * shape.key_heads, 0, shape.head_size)
        self._cache = torch.zeros(size, device=device, dtype=dtype)
        self._positions: list[int] = []

    def run(self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor) -> Tensor:
        columns = visible.shape[1] - len(tokens)
        cache, places = self._cache[:, :, :, :columns], [*self._positions[:columns], *positions]
        kept: list[Tensor] = []
        ids, at = (torch.tensor([numbers], device=self._device) for numbers in (tokens, places))
        hidden = self._network.transform(ids, at, cache=cache, kept=kept, mask=visible.to(self._device))
        self._cache, self._positions = torch.cat((cache, torch.stack(kept, dim=1)), dim=3), places
        return hidden[0]

    def logits(self, hidden: Tensor) -> Tensor:
        return self._network.logits(hidden).cpu()

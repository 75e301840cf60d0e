"""A causal model as its callers see it."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from spanfill.engine.models.interface import IsCancelled, never


class CausalNetwork(Protocol):
    """Each token that is run leaves a column of keys and values, which later tokens may attend to."""

    chunk_tokens: int  # of a prompt, in one run

    def run(
        self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor, cancelled: IsCancelled = never
    ) -> Tensor:
        """A row for each token, to pass to `logits`.

        `visible` is [rows, columns + rows]. Any later columns are forgotten.
        """

    def logits(self, hidden: Tensor) -> Tensor:
        """In float32. They stay on the model's device, where a row is reduced before anything is read."""

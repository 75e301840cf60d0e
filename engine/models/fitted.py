"""The small networks that are fitted on real repositories, by `python -m spanfill.training.voting`."""

import functools
import json
from dataclasses import dataclass

import numpy
from numpy.typing import NDArray

from spanfill.engine.models.supply.catalog import ADAPTERS

Floats = NDArray[numpy.float64]


@dataclass(frozen=True)
class FittedNetwork:
    """One hidden layer. Each matrix is [inputs, outputs]."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def __call__(self, rows: Floats) -> Floats:
        return numpy.tanh(rows @ self.hidden + self.hidden_bias) @ self.output + self.output_bias


@functools.cache
def fitted_network(name: str) -> FittedNetwork:
    stored = json.loads((ADAPTERS / "vote.json").read_bytes())[name]
    return FittedNetwork(*map(numpy.array, stored))

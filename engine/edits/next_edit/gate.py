"""Turns a proposal's evidence into the chance that it is exactly a change that the author makes."""

import functools
import json
import math
import operator
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.edits.next_edit.cases import own_threshold
from spanfill.engine.edits.next_edit.rule import Evidence

WEIGHTS = Path(__file__).with_name("gate.json")


@dataclass(frozen=True)
class Gate:
    """A network with one hidden layer. `training/next_edits.py` fits it."""

    threshold: float  # the confidence from which an edit is offered, unless its case has its own
    inputs: dict[str, list[float]]  # from each piece of evidence to each unit
    biases: list[float]
    outputs: list[float]
    intercept: float

    def passes(self, evidence: Evidence, confidence: float) -> bool:
        own = own_threshold(evidence)
        return confidence >= (self.threshold if own is None else own)

    def confidence(self, evidence: Evidence) -> float:
        known = [name for name, value in evidence.items() if value and name in self.inputs]
        values = [1.0, *(evidence[name] for name in known)]
        units = zip(self.biases, *(self.inputs[name] for name in known), strict=True)
        hidden = (max(sum(map(operator.mul, values, weights)), 0.0) for weights in units)
        return (1 + math.tanh((self.intercept + sum(map(operator.mul, hidden, self.outputs))) / 2)) / 2


@functools.cache
def fitted_gate() -> Gate:
    return Gate(**json.loads(WEIGHTS.read_bytes()))

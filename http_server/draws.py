"""Draws among a hole's verified guesses, for a client that asks for variety with a seed."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from spanfill.engine.completion.hole import Suggestion

POOL = 5  # guesses to look for


@dataclass(frozen=True)
class Draw:
    seed: int
    temperature: float  # above zero

    def shuffled(self, ranked: Sequence[Suggestion]) -> list[Suggestion]:
        """Each comes first with a chance in proportion to its confidence, to the power 1 / temperature."""
        rng = random.Random(self.seed)
        # A guess that was ranked down for a flaw must stay less likely than the one ahead of it.
        chances = itertools.accumulate(
            (max(one.confidence, 1e-9) for one in ranked),
            lambda ahead, own: own if own < ahead else ahead / 2,
        )
        gumbel = (-math.log(max(rng.expovariate(1), 1e-300)) for _ in ranked)
        scores = [math.log(p) + self.temperature * noise for p, noise in zip(chances, gumbel, strict=True)]
        return [one for _, one in sorted(zip(scores, ranked, strict=True), key=lambda pair: -pair[0])]

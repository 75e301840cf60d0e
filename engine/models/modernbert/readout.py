"""Reduces a pass's logits to the few numbers that the sampler reads."""

import numpy
import torch
from torch import Tensor

from spanfill.engine.models.modernbert.sampler import Prediction
from spanfill.engine.models.modernbert.vocabulary import Vocabulary

_CHOICES = 5  # tokens of each slot that the sampler sees; chosen, not fitted


class Readout:
    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self._vocabulary = vocabulary
        banned = [token for token in vocabulary.control_tokens if token != vocabulary.end_of_span]
        breaks = [token for token, piece in enumerate(vocabulary.bytes_of) if b"\n" in piece]
        self._banned = torch.tensor(banned, device=device)
        self._line_breaks = torch.tensor(breaks, device=device)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """[slots, vocabulary]. Control tokens get none."""
        return logits.index_fill_(1, self._banned, -torch.inf).log_softmax(-1)

    def predictions(self, scores: Tensor) -> list[Prediction]:
        best = scores.topk(_CHOICES)
        ends = scores[:, self._vocabulary.end_of_span]
        breaks = scores[:, self._line_breaks].logsumexp(-1)
        columns = (best.indices.tolist(), best.values.tolist(), ends.tolist(), breaks.tolist())
        return [
            Prediction(tuple(zip(tokens, values, strict=True)), end, line_break)
            for tokens, values, end, line_break in zip(*columns, strict=True)
        ]

    def constrained(self, scores: Tensor, wanted: bytes) -> Prediction:
        """One slot's prediction, among the tokens that agree with text that is already typed."""
        scores = scores.cpu()  # the shapes below are never the same twice
        covering = self._vocabulary.covering(wanted)
        # Shorter tokens are few and may lead nowhere, so they must not crowd out the others.
        choices = _likeliest(scores, covering) + _likeliest(scores, self._vocabulary.starts_of(wanted))
        return Prediction(choices, -torch.inf, -torch.inf, float(scores[covering].logsumexp(-1)))


def _likeliest(scores: Tensor, tokens: numpy.ndarray) -> tuple[tuple[int, float], ...]:
    best = scores[tokens].topk(min(_CHOICES, len(tokens)))
    return tuple(zip(tokens[best.indices.numpy()].tolist(), best.values.tolist(), strict=True))

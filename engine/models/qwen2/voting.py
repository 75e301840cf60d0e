"""Mixes the repository's vote into the prediction for a hole's first mask, as is done for ModernBERT."""

import math
from dataclasses import replace

import numpy

from spanfill.engine.models.interface import FillRequest
from spanfill.engine.models.mixing import Mixer
from spanfill.engine.models.qwen2.jobs import Choices
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary

_LEAST_REST = 1e-9


def with_vote(
    choices: Choices, text: str, owed: bytes, request: FillRequest, vocabulary: Qwen2Vocabulary, mixer: Mixer
) -> Choices:
    """`text` is the filling so far. `owed` is typed text that the model still has to write again."""
    best = vocabulary.bytes_of[choices[0][0]]
    # The vote knows words, and not how long the hole is. It would split a token such as `)\n` in two.
    if request.poll is None or not best or (b"\n" in best and best.strip()):
        return choices
    (votes,) = request.poll([text])
    line = (request.canvas.typed + text).rpartition("\n")[2]
    wanted = owed or b" " * line.isspace()  # the indentation's last space is part of the next word's token
    # A pass reports only the likeliest tokens. The others share what is left.
    rest = max(_LEAST_REST, 1 - sum(math.exp(value) for _, value in choices))
    row = numpy.full(len(vocabulary.bytes_of), math.log(rest / len(vocabulary.bytes_of)))
    own = [token for token, _ in choices]
    row[own] = [value for _, value in choices]
    mixer.mix(row, replace(votes, goes_on=0.0), wanted, starts_line=not line)
    voted = [token for word in votes.words if (token := mixer.token_for(wanted, word)) >= 0]
    mixed = ((token, min(0.0, float(row[token]))) for token in dict.fromkeys([*own, *voted]))
    return tuple(sorted(mixed, key=lambda choice: -choice[1]))

"""Mixes the repository's vote into one slot's prediction.

The choice is among the model's likeliest tokens, the voted ones, the line's end, and all others as one.
A fitted network moves each one's log probability, from that and from its part of the vote.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from spanfill.engine.models.fitted import Floats, fitted_network
from spanfill.engine.models.interface import TokenVotes
from spanfill.engine.models.vocabulary import ByteVocabulary

END, OTHERS = -1, -2  # in place of a token
FLOOR = -12.0  # the vote can revive a token that the model finds less likely than this, as if it were this
OWN_CHOICES = 6  # chosen, not fitted, as is the next
_SMOOTHING = 0.1


class Options(NamedTuple):
    tokens: list[int]  # END and OTHERS are the last two
    values: Floats  # log probabilities, among the tokens that may come next
    flags: Floats  # [options, 4]: is END, is OTHERS, is the model's first choice, some text has to be written


class Mixer:
    def __init__(self, vocabulary: ByteVocabulary, end: int) -> None:
        """`end` is the token with which the model ends a filling."""
        self._vocabulary, self._end = vocabulary, end
        breaks = [token for token, piece in enumerate(vocabulary.bytes_of) if b"\n" in piece]
        self._ends = numpy.array([end, *breaks])
        self.token_for = functools.lru_cache(8192)(self._token_for)

    def mix(self, row: Floats, token_votes: TokenVotes, wanted: bytes, starts_line: bool) -> None:
        """Changes the log probabilities in `row`. The next token has to agree with `wanted`."""
        voted = [self.token_for(wanted, word) for word in token_votes.words]
        if not voted or (options := self.options(row, voted, wanted, starts_line)) is None:
            return
        weights = numpy.zeros((len(options.tokens), len(token_votes.totals)))
        numpy.add.at(weights, [options.tokens.index(token) for token in voted], token_votes.weights)
        votes = vote_features(weights, numpy.broadcast_to(token_votes.totals, weights.shape), numpy.log)
        moved = options.values + fitted_network("mixing")(numpy.hstack((own_features(options), *votes)))[:, 0]
        moved -= numpy.logaddexp.reduce(moved)
        allowed = self._allowed(wanted)
        ends, mass = row[self._ends], _total(row[allowed])
        if starts_line and not wanted:  # whether a line is missing at all is for the model to say
            mass = numpy.log(max(1 - numpy.exp(_total(ends)), 1e-9))
            moved -= numpy.logaddexp.reduce(numpy.delete(moved, -2))
        elif not wanted:
            ends += moved[-2] - _total(ends)
        row[allowed] += moved[-1] - options.values[-1]
        row[options.tokens[:-2]] = moved[:-2] + mass
        row[self._ends] = ends
        if token_votes.goes_on and not wanted:
            end, (newline,) = self._end, self._vocabulary.encode("\n")
            row[newline] = numpy.logaddexp(row[newline], row[end] + numpy.log(token_votes.goes_on))
            row[end] += numpy.log1p(-token_votes.goes_on)

    def options(self, row: Floats, voted: list[int], wanted: bytes, starts_line: bool) -> Options | None:
        """None where the indentation comes next, of which the vote knows nothing."""
        if wanted.isspace() and (starts_line or len(wanted) > 1):
            return None
        allowed = self._allowed(wanted)
        chances = numpy.zeros_like(row)
        chances[allowed] = numpy.exp(row[allowed] - _total(row[allowed]))
        end = chances[self._ends].sum()
        chances[self._ends] = 0
        likely = numpy.flatnonzero(chances > 0.003)
        best = likely[numpy.argsort(-chances[likely], kind="stable")[:OWN_CHOICES]].tolist()
        if starts_line and best and self._vocabulary.bytes_of[best[0]].isspace():
            return None
        tokens = list(dict.fromkeys(token for token in (*best, *voted) if token >= 0))
        own = chances[tokens]
        values = numpy.log(numpy.maximum([*own, end, chances.sum() - own.sum()], numpy.exp(FLOOR)))
        flags = numpy.zeros((len(values), 4))
        flags[-2, 0] = flags[-1, 1] = flags[values[:-1].argmax(), 2] = 1
        flags[:, 3] = bool(wanted)
        return Options([*tokens, END, OTHERS], values, flags)

    def _allowed(self, wanted: bytes) -> numpy.ndarray | slice:
        return self._vocabulary.compatible_with(wanted) if wanted else slice(None)

    def _token_for(self, wanted: bytes, word: str) -> int:
        if not wanted and word in ("", "\n"):
            return END if word else OTHERS
        text = wanted.decode(errors="ignore") + word.removesuffix("\n")
        token = next(iter(self._vocabulary.encode(text)), OTHERS)
        piece = self._vocabulary.bytes_of[token] if token >= 0 else b"\0"
        return token if piece.startswith(wanted) or wanted.startswith(piece) else OTHERS


def own_features(options: Options) -> Floats:
    values = options.values[:, None]
    return numpy.hstack(
        (values / 4, numpy.exp(values), numpy.full_like(values, numpy.exp(values.max())), options.flags)
    )


def vote_features(weights: Any, totals: Any, log: Callable[[Any], Any]) -> tuple[Any, ...]:
    """`weights` is each option's part of the `totals`. They are arrays here, and tensors in training."""
    return weights / (totals + _SMOOTHING), log(weights + _SMOOTHING) / 3, log(totals + _SMOOTHING) / 3


def _total(values: Floats) -> float:
    top = values.max()
    return float(top + numpy.log(numpy.exp(values - top).sum()))

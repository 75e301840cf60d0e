"""The repository's vote: what a line's matches say of its next word and its end."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy

from spanfill.engine.completion.matches import Match, MatchFinder
from spanfill.engine.models.fitted import Floats
from spanfill.engine.models.interface import TokenVotes

# Tokenizers never join two of these.
_WORD = re.compile(rb"\n| ?[A-Za-z\x80-\xff]{1,24}| ?\d{1,8}| ?[^\sA-Za-z\d\x80-\xff]{1,8}|[^\S\n]+|")
# Chosen, not fitted.
_MOST_WORDS, _MOST_KEPT = 10, 400
_LEAST_DRAFT_SHARE = 0.3
_LEAST_ENDINGS, _ENDING_SHARE = 3, 0.85
_EDGE = re.compile(rb"(?<![\w\x80-\xff])|(?![\w\x80-\xff])")


class Vote:
    """Its methods take a start of the filling, in the canvas's whitespace."""

    def __init__(self, finder: MatchFinder) -> None:
        self._finder, self._counted = finder, _memo(finder.sources)
        self.is_bare = bool(finder.is_bare)  # the file and its project have only a few lines

    def poll(self, starts: Sequence[str]) -> list[TokenVotes]:
        return [self._votes(start) for start in starts]

    def draft(self) -> str:
        """The likeliest rest of the line, if enough matches agree on it."""
        return self._votes("").rest.rstrip("\n")

    def ending(self, start: str) -> str:
        """How nearly all lines end that begin like this one, though they differ in the middle."""
        written = self._finder.written(start)
        typed = len(written) - written.rfind(b"\n") - 1
        found = self._finder.after(written)[0]
        rests = {one.rest[:-1] for one in found if one.length > typed and one.rest.endswith(b"\n")}
        endings = Counter(rest[edge.start() :] for rest in rests for edge in _EDGE.finditer(rest, 1))
        least = max(_LEAST_ENDINGS, _ENDING_SHARE * len(rests))
        return max((end for end, count in endings.items() if count >= least), key=len, default=b"").decode()

    def next_word(self, match: Match) -> bytes:
        return _WORD.match(self._rest(match))[0]  # type: ignore[index]  # it matches anywhere

    def _votes(self, start: str) -> TokenVotes:
        written = self._finder.written(start)
        votes = self._counted.get(written) or self._count(written)
        if len(self._counted) < _MOST_KEPT:
            self._counted[written] = votes
        return votes

    def _count(self, written: bytes) -> TokenVotes:
        found, weights = self._finder.weighed(written)
        words = list(map(self.next_word, found))
        numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
        sums = numpy.zeros((len(numbers), weights.shape[1]))
        numpy.add.at(sums, [numbers[word] for word in words], weights)
        best, distinct = numpy.argsort(-sums.sum(1), kind="stable")[:_MOST_WORDS], list(numbers)
        return TokenVotes(
            words=tuple(distinct[number].decode(errors="ignore") for number in best),
            weights=tuple(map(tuple, sums[best].round(3).tolist())),
            totals=tuple(sums.sum(0).round(3).tolist()),
            rest=self._agreed_rest(found, weights),
        )

    def _agreed_rest(self, found: list[Match], weights: Floats) -> str:
        support: defaultdict[bytes, float] = defaultdict(float)
        for match, weight in zip(found, weights.sum(1).tolist(), strict=True):
            support[self._rest(match)] += weight
        best = max(support, key=support.__getitem__, default=b"")
        return best.decode(errors="ignore") if support[best] >= _LEAST_DRAFT_SHARE * weights.sum() else ""

    def _rest(self, match: Match) -> bytes:
        """With text after the cursor, the filling ends where the match has that text."""
        if not (tail := self._finder.tail):
            return match.rest
        before, found, _ = match.rest.rpartition(tail)
        return before + b"\n" if found else match.rest.rstrip(b"\n")


@functools.lru_cache(maxsize=2)
def _memo(sources: object) -> dict[bytes, TokenVotes]:
    """The keys of one line ask about the same texts again, for as long as the sources stay the same."""
    return {}


forget_votes = _memo.cache_clear

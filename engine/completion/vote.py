"""The repository's vote: what a line's matches say of its next word, its end, and the lines after it."""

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
_LONGEST_BLOCK = 12  # lines
_TELLING = 8  # characters; a shorter line, such as a lone brace, occurs anywhere
_BLOCK_DOUBT = 0.3  # as many matches again are taken to speak against a block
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
            goes_on=self._goes_on(written, found),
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

    def _goes_on(self, written: bytes, found: list[Match]) -> float:
        """The share of a finished line's matches that go on with the same lines, up to the code below."""
        *_, previous, line = (b"\n" + written).split(b"\n")
        below = self._finder.below[:2]
        if not self._finder.is_asked or self._finder.tail or not line:  # unasked, none passes the gate
            return 0.0
        is_telling = sum(map(len, below)) >= _TELLING
        reach = len(line) + (0 if is_telling and len(line) >= _TELLING else len(previous) + 1)
        blocks: Counter[tuple[bytes, ...]] = Counter()
        for one in found:
            if one.trust == 1 and one.rest == b"\n" and one.length > min(reach, len(written) - 1, 90):
                lines = one.text[one.stop : one.stop + 100 * _LONGEST_BLOCK].partition(b"\0")[0].split(b"\n")
                rows = range(min(_LONGEST_BLOCK, len(lines)) if below else 0)
                met = next((row for row in rows if lines[row : row + len(below)] == below), 0)
                blocks[tuple(lines[:met])] += 1
        for block, count in blocks.most_common(1):
            if block and () not in blocks:
                return count / (blocks.total() + _BLOCK_DOUBT)
        return 0.0


@functools.lru_cache(maxsize=2)
def _memo(sources: object) -> dict[bytes, TokenVotes]:
    """The keys of one line ask about the same texts again, for as long as the sources stay the same."""
    return {}


forget_votes = _memo.cache_clear

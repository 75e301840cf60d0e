"""Splits a line into tokens, finds what differs between two versions of it, and carries that elsewhere."""

import difflib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.text.edits import Edit, narrowed, shared_ends, shared_start

# Unlike the lexer's, these reach into comments and strings, where a rename also has work to do.
_TOKEN = re.compile(r"\w+|\\[nrt\"']|[=!]==?|[:+*/|&-]=|(?<= )[<>]=|&&|\|\||->|=>|::|\S")
NAME_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")


class LineTokens(NamedTuple):
    line: str
    texts: tuple[str, ...]
    starts: tuple[int, ...]
    stops: tuple[int, ...]
    kinds: frozenset[str]  # the texts, each once

    def between(self, first: int, stop: int) -> str:
        return self.line[self.starts[first] : self.stops[stop - 1]] if first < stop else ""

    def gap(self, at: int) -> tuple[int, int]:
        """The offsets of the space before a token, or after the last."""
        return self.stops[at - 1] if at else 0, self.starts[at] if at < len(self.texts) else len(self.line)

    def space(self, at: int) -> str:
        return self.line[slice(*self.gap(at))]

    def at(self, index: int) -> str:
        """Empty beyond either end."""
        return self.texts[index] if 0 <= index < len(self.texts) else ""


class Difference(NamedTuple):
    """The old line's tokens from `first` to `stop` became the new line's from `new_first` to `new_stop`."""

    old: LineTokens
    new: LineTokens
    first: int
    stop: int
    new_first: int
    new_stop: int

    @property
    def removed(self) -> tuple[str, ...]:
        return self.old.texts[self.first : self.stop]

    @property
    def added(self) -> tuple[str, ...]:
        return self.new.texts[self.new_first : self.new_stop]

    @property
    def text(self) -> str:
        return self.new.between(self.new_first, self.new_stop)

    def made_in(self, line: LineTokens, first: int, stop: int, text: str | None = None) -> Edit:
        """The same change to those tokens of another line, which keeps its spaces where the old line did."""
        text = self.text if text is None else text
        was_left, was_right = self.old.space(self.first), self.old.space(self.stop)
        left, right = self.new.space(self.new_first), self.new.space(self.new_stop)
        own_left, own_right = line.space(first), line.space(stop)
        is_first, is_last = first == 0, stop == len(line.texts)
        if not (text or self.removed):
            text = left
        elif not text:
            is_a_prefix = is_word(self.removed[0]) and not is_word(self.removed[-1])  # as `self.` is
            keeps_left = left == was_left and (left != was_right or is_a_prefix)
            space = own_left if keeps_left else own_right if left == was_right else left
            text = own_left if is_first else "" if is_last else space
        else:
            keeps_right = right == was_right or self.stop == len(self.old.texts)
            keeps_left = left == was_left or not self.first
            if first == stop and keeps_left and keeps_right:  # there is one space, and it goes to one side
                keeps_left, keeps_right = not self.first, bool(self.first)
            text = (own_left if is_first or keeps_left else left) + text
            text += "" if is_last else own_right if keeps_right else right
        return Edit(line.gap(first)[0], line.gap(stop)[1], text)


@functools.lru_cache(maxsize=4096)
def tokens_of(line: str) -> LineTokens:
    found = list(_TOKEN.finditer(line))
    starts, stops = tuple(token.start() for token in found), tuple(token.end() for token in found)
    texts = tuple(token[0] for token in found)
    return LineTokens(line, texts, starts, stops, frozenset(texts))


@functools.lru_cache(maxsize=1024)
def differences(old: str, new: str) -> tuple[Difference, ...]:
    before, after = tokens_of(old), tokens_of(new)
    pairs = [(-1, -1), *matching(old, new).items(), (len(before.texts), len(after.texts))]
    gaps = ((a + 1, b, c + 1, d) for (a, c), (b, d) in itertools.pairwise(pairs))
    return tuple(Difference(before, after, a, b, c, d) for a, b, c, d in gaps if a < b or c < d)


@functools.lru_cache(maxsize=1024)
def with_respacings(old: str, new: str) -> tuple[Difference, ...]:
    """Also an empty difference wherever only the space changed, unless that is indentation."""
    before, after, same = tokens_of(old), tokens_of(new), dict(matching(old, new))
    same[len(before.texts)] = len(after.texts)
    kept = ((a, b) for a, b in same.items() if same.get(a - 1) == b - 1)
    spaces = [Difference(before, after, a, a, b, b) for a, b in kept if before.space(a) != after.space(b)]
    return tuple(sorted([*differences(old, new), *spaces], key=lambda each: each.first))


@functools.lru_cache(maxsize=1024)
def swaps(old: str, new: str) -> frozenset[tuple[str, str]]:
    """What each difference takes out and puts in, without spaces."""
    return frozenset(("".join(each.removed), "".join(each.added)) for each in with_respacings(old, new))


@functools.lru_cache(maxsize=1024)
def matching(one: str, other: str) -> dict[int, int]:
    """The tokens that two lines share, in order. A closing bracket is shared only along with its partner."""
    ours, theirs = tokens_of(one).texts, tokens_of(other).texts
    if (pairs := _around_one_run(ours, theirs)) is not None:
        return pairs
    our_partners, their_partners = _closers(ours), _closers(theirs)
    left, right = (
        [at for at in range(len(texts)) if at not in closers]
        for texts, closers in ((ours, set(our_partners.values())), (theirs, set(their_partners.values())))
    )
    found = _common([ours[at] for at in left], [theirs[at] for at in right])
    pairs = {left[a]: right[b] for a, b in found}
    closing = {
        our_partners[a]: their_partners[b]
        for a, b in pairs.items()
        if a in our_partners and b in their_partners
    }
    for closer, its in closing.items():
        if all((a < closer) == (b < its) for a, b in pairs.items()):
            pairs[closer] = its
    return dict(sorted(pairs.items()))


def name_parts(name: str) -> tuple[str, ...]:
    """`parseHTTPDate` gives parse, http and date."""
    return tuple(part.lower() for part in NAME_PART.findall(name))


def name_swaps(found: Sequence[Difference]) -> Iterator[tuple[str, str, Edit]]:
    """Each name that became another, also by `old as new` or `{ old: new }`, and the edit that undoes it."""
    for each in found:
        if len(each.removed) == len(each.added):
            for at, (old, new) in enumerate(zip(each.removed, each.added, strict=True), each.new_first):
                if old.isidentifier() and new.isidentifier():
                    yield old, new, Edit(each.new.starts[at], each.new.stops[at], old)
        elif not each.removed and len(each.added) == 2 and each.first:
            old, (mark, new), stops = each.old.at(each.first - 1), each.added, each.new.stops
            is_key = (
                mark == ":"
                and each.old.at(each.first - 2) in ("{", ",", "")
                and each.old.at(each.stop) in (",", "}", "")
            )
            if (mark == "as" or is_key) and old.isidentifier() and new.isidentifier():
                yield old, new, Edit(stops[each.new_first - 1], stops[each.new_stop - 1], "")


def likeness(one: str, other: str) -> float:
    """The share of their tokens that two lines have in common."""
    ours, theirs = tokens_of(one).kinds, tokens_of(other).kinds
    return len(ours & theirs) / (len(ours | theirs) or 1)


def within_line(old: str, new: str) -> Edit:
    """From the first token that differs to the last."""
    edit, growth = narrowed(old, 0, len(old), new), len(new) - len(old)
    start, stop = edit.start, edit.stop
    for tokens, shift in ((tokens_of(old), 0), (tokens_of(new), growth)):
        for first, last in zip(tokens.starts, tokens.stops, strict=True):
            start = first if first < start < last else start
            stop = last - shift if first < stop + shift < last else stop
    return Edit(start, stop, new[start : stop + growth])


def is_word(token: str) -> bool:
    return token[:1].isalnum() or token[:1] == "_"


def _around_one_run(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int] | None:
    """If one line is the other with a run of tokens put in. Of the places that it may have, the tidiest."""
    short, long = sorted((ours, theirs), key=len)
    size = len(long) - len(short)
    latest, earliest = shared_start(short, long), len(short) - shared_start(short[::-1], long[::-1])
    if earliest > latest:
        return None

    def tidiness(start: int) -> tuple[bool, bool, int]:
        run = long[start : start + size]
        depths = itertools.accumulate((token in CLOSER_OF) - (token in OPENER_OF) for token in run)
        return min(depths, default=0) >= 0, bool(run) and (run[0] in ",." or run[-1] in ",."), -start

    start = max(range(earliest, latest + 1), key=tidiness)
    places = [(at, at + size * (at >= start)) for at in range(len(short))]
    return dict(places if short is ours else (place[::-1] for place in places))


def _common(one: Sequence[str], other: Sequence[str]) -> list[tuple[int, int]]:
    """The shared ends come first, since most changes lie in one place."""
    head, tail = shared_ends(one, other)
    middles = one[head : len(one) - tail], other[head : len(other) - tail]
    inner = (
        difflib.SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks() if all(middles) else []
    )
    blocks = [(0, 0, head), *((head + a, head + b, size) for a, b, size in inner)]
    blocks.append((len(one) - tail, len(other) - tail, tail))
    return [(a + at, b + at) for a, b, size in blocks for at in range(size)]


def _closers(texts: Sequence[str]) -> dict[int, int]:
    """By their openers, for the brackets that close on the line."""
    partners, stack = {}, []
    for at, text in enumerate(texts):
        if text in CLOSER_OF:
            stack.append(at)
        elif stack and OPENER_OF.get(text) == texts[stack[-1]]:
            partners[stack.pop()] = at
    return partners

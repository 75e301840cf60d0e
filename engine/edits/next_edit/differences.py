"""Splits a line into tokens, and finds what differs between two versions of it."""

import difflib
import functools
import re
from typing import NamedTuple

# Unlike the lexer's, these reach into comments and strings, where a rename also has work to do.
_TOKEN = re.compile(r"\w+|[=!]==?|[<>:+*/|&-]=|&&|\|\||->|=>|::|\S")


class Tokens(NamedTuple):
    line: str
    texts: tuple[str, ...]
    starts: tuple[int, ...]
    stops: tuple[int, ...]

    def between(self, first: int, stop: int) -> str:
        return self.line[self.starts[first] : self.stops[stop - 1]] if first < stop else ""


class Difference(NamedTuple):
    """The old line's tokens from `first` to `stop` became the new line's from `new_first` to `new_stop`."""

    first: int
    stop: int
    new_first: int
    new_stop: int


@functools.lru_cache(maxsize=4096)
def tokens_of(line: str) -> Tokens:
    found = list(_TOKEN.finditer(line))
    starts, stops = tuple(token.start() for token in found), tuple(token.end() for token in found)
    return Tokens(line, tuple(token[0] for token in found), starts, stops)


@functools.lru_cache(maxsize=512)
def differences(old: str, new: str) -> tuple[Difference, ...]:
    before, after = tokens_of(old).texts, tokens_of(new).texts
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return tuple(Difference(*block[1:]) for block in blocks if block[0] != "equal")


def swaps(old: str, new: str) -> set[tuple[str, str]]:
    """What each difference takes out and puts in, without spaces."""
    before, after = tokens_of(old).texts, tokens_of(new).texts
    return {("".join(before[a:b]), "".join(after[c:d])) for a, b, c, d in differences(old, new)}

"""Finds lines that are laid out as statements of their own, but that the line above runs on into."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF, pair_brackets
from spanfill.engine.syntax.lexer import Token

# Not `*`, `>`, `?` or `..`, which can also end a statement.
_WANTS_MORE = frozenset(
    (".", "::", "=", ":=", "+=", "-=", "==", "!=", "+", "-", "/", "%", "&", "|", "&&", "||")
)
_WANTS_MORE |= {"and", "or"}


@dataclass(frozen=True)
class RunOn:
    last: Token  # of the line above
    first: Token  # of the statement
    stop: int  # the end of its line
    dangles: bool  # the line above ends in an operator
    joiners: tuple[Token, ...]  # what holds the two together: that operator, a backslash, or brackets


def run_ons(tokens: Sequence[Token]) -> Iterator[RunOn]:
    closer_of = pair_brackets(tokens).closer_of
    starts = [index for index, token in enumerate(tokens) if token.indent >= 0]
    openers: list[tuple[int, int]] = []  # (the token's index, the indentation of its statement)
    indent = 0
    for start, stop in itertools.pairwise([*starts, len(tokens)]):
        line, last = tokens[start:stop], tokens[start - 1]
        first = line[0]
        is_statement = start and first.kind == "word" and line[-1].text != ","
        if openers and tokens[openers[-1][0]].text != "{":
            opener, outer = openers[-1]
            is_call = line[-1].text == ")" and len(line) > 2
            acts = is_call or line[-1].text == ";" or any(token.text in ("=", ":=") for token in line)
            if is_statement and acts and first.indent <= outer:
                brackets = (tokens[opener], tokens[closer_of[opener]]) if opener in closer_of else ()
                yield RunOn(last, first, line[-1].stop, last.text in _WANTS_MORE, brackets)
            indent = first.indent
        elif start and (last.text in _WANTS_MORE or last.text == "\\"):
            if is_statement and first.indent <= indent:
                yield RunOn(last, first, line[-1].stop, last.text != "\\", (last,))
        else:
            indent = first.indent
        for index in range(start, stop):
            if tokens[index].text in CLOSER_OF:
                openers.append((index, indent))
            elif tokens[index].text in OPENER_OF and openers:
                indent = openers.pop()[1]

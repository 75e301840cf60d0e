"""Reads tokens in order and adds up its surprise, learning the file's names and habits as it goes."""

import copy
import math
from collections.abc import Iterable, Mapping

from spanfill.engine.repairs.code.statistics.table import (
    DEDENT,
    NAME,
    NEW_NAME,
    NUMBER,
    START,
    STRING,
    UNKNOWN,
    Table,
    line_break,
    never_certain,
)
from spanfill.engine.syntax.lexer import Token

# The chance of one spelling, given its kind.
SPELLING = {NEW_NAME: math.exp(-7), NUMBER: math.exp(-2.5), STRING: math.exp(-5), UNKNOWN: 1.0}
_USED_ELSEWHERE = math.exp(-5)  # the same, of a new name that the file has in other places
# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_RECENCY = 1.015  # a name's weight grows by this with each token that it is nearer
# How slowly what followed the last 1, 2 and 3 tokens in this file comes to outweigh the table.
_PRIOR_COUNTS = (8.0, 3.0, 1.5)
_WIDE_GAP = 0.004  # the chance of two spaces or more between tokens
_TRAILING_SPACE_COST = 2.0
_ODD_INDENT_COST = 3.0
_MOSTLY, _SELDOM = 0.7, 0.3
_GROUP_PRIOR, _PAIR_PRIOR = 6, 2  # how slowly a file's own spacing outweighs the table


class Reader:
    def __init__(self, table: Table, word_counts: Mapping[str, int]) -> None:
        self.cost = 0.0
        self._table, self._word_counts = table, word_counts
        self._symbols = START
        self._recent = ("", "", "")
        self._counts: dict[tuple[str, ...], int] = {}
        self._names: dict[str, float] = {}
        self._name_total, self._weight = 0.0, 1.0
        self._gaps: dict[str, tuple[int, int]] = {}  # for a pair of symbols: times seen, times spaced
        self._indent, self._stop = 0, -1

    def fork(self) -> "Reader":
        twin = copy.copy(self)
        twin._counts, twin._names, twin._gaps = self._counts.copy(), self._names.copy(), self._gaps.copy()
        return twin

    def read(self, text: str, tokens: Iterable[Token]) -> None:
        for token in tokens:
            symbol = self._table.alphabet.symbol(token, token.text not in self._names)
            if token.indent >= 0:
                self._end_line(text, line_break(self._indent, token.indent))
                self.cost += _ODD_INDENT_COST * (abs(token.indent - self._indent) % 2)
                self._indent = token.indent
            elif self._stop >= 0:
                self._read_gap(self._symbols[-1] + symbol, token.start - self._stop)
            spelling = SPELLING.get(symbol, 1.0)
            if symbol == NAME:
                spelling = self._names[token.text] / self._name_total
            elif symbol == NEW_NAME and self._word_counts.get(token.text, 0) > 1:
                spelling = _USED_ELSEWHERE
            self._read_symbol(symbol, token.text, spelling)
            if symbol in (NAME, NEW_NAME):
                self._names[token.text] = self._names.get(token.text, 0.0) + self._weight
                self._name_total += self._weight
            self._weight *= _RECENCY
            self._stop = token.stop

    def finish(self, text: str) -> float:
        self._end_line(text, DEDENT)
        return self.cost

    def _end_line(self, text: str, symbol: str) -> None:
        if self._stop >= 0 and text.startswith(" \n", self._stop):
            self.cost += _TRAILING_SPACE_COST
        self._read_symbol(symbol, "\n" + symbol, 1.0)

    def _read_symbol(self, symbol: str, spelled: str, spelling: float) -> None:
        ngram, counts = self._symbols + symbol, self._counts
        chance = math.exp(-self._table.cost(ngram)) * spelling
        for length, prior in enumerate(_PRIOR_COUNTS, 1):
            context = self._recent[-length:]
            seen, key = counts.get(context, 0), (*context, spelled, "")
            followed = counts.get(key, 0)
            if seen:
                chance = (followed + prior * chance) / (seen + prior)
            counts[context], counts[key] = seen + 1, followed + 1
        self.cost -= math.log(chance)
        self._symbols, self._recent = ngram[1:], (*self._recent[1:], spelled)

    def _read_gap(self, pair: str, width: int) -> None:
        usual = self._table.space_chance(pair[0], pair[1])
        # Authors who set operators tight do so throughout, so pairs that are usually spaced learn together.
        group = "spaced" if usual > _MOSTLY else "tight" if usual < _SELDOM else "either"
        for key, prior in ((group, _GROUP_PRIOR), (pair, _PAIR_PRIOR)):
            seen, spaced = self._gaps.get(key, (0, 0))
            usual = (spaced + prior * usual) / (seen + prior)
            self._gaps[key] = (seen + 1, spaced + (width > 0))
        usual = never_certain(usual)
        self.cost -= math.log(1 - usual if width == 0 else usual if width == 1 else _WIDE_GAP)

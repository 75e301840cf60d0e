"""An n-gram model over kinds of token. Names are abstracted, so a table holds none of its corpus's code."""

import functools
import gzip
import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, keywords

FORMAT_VERSION = 1
FOLDER = Path(__file__).parent
ORDER = 5
# A symbol is one character, so that an n-gram is a slice of a string.
NAME, NEW_NAME, NUMBER, STRING, BREAK, INDENT, DEDENT, UNKNOWN = "nNds;><?"
FIRST_SYMBOL = 0x100
START = BREAK * (ORDER - 1)
MEMORY = 400  # tokens after which a name counts as new again
_UNSEEN_COST, _FOREIGN_COST = 9.0, 3.5  # chosen, not fitted, as are the limits here
_MAX_REMEMBERED = 20_000
_BUCKET = 3  # symbols
_ZERO = 0x1000
_RELATIVES = {"typescriptreact": "typescript", "objective-c": "c", "php": "javascript", "css": "javascript"}
_LEAST_CHANCE, _MOST_CHANCE = 0.01, 0.98


@dataclass(frozen=True)
class Alphabet:
    symbols: dict[str, str]  # keywords, punctuation and the commonest library names
    keywords: frozenset[str]

    def symbol(self, token: Token, is_new: bool) -> str:
        if token.text in self.symbols:
            return self.symbols[token.text]
        if token.kind == "word" and token.text not in self.keywords:
            return NEW_NAME if is_new else NAME
        return {"number": NUMBER, "string": STRING}.get(token.kind, UNKNOWN)

    def spell(self, tokens: list[Token]) -> tuple[str, list[int]]:
        """The symbols of the tokens and of the line breaks among them, and where each token's symbol is."""
        symbols, places, indent = list(START), [], 0
        last_seen: dict[str, int] = {}
        for index, token in enumerate(tokens):
            if token.indent >= 0:
                symbols.append(line_break(indent, token.indent))
                indent = token.indent
            places.append(len(symbols))
            symbols.append(self.symbol(token, index - last_seen.get(token.text, -MEMORY) >= MEMORY))
            last_seen[token.text] = index
        return "".join(symbols) + DEDENT, [*places, len(symbols) + 1]


class PackedCosts:
    """A map from n-grams to costs, in a tenth of a dict's memory: those that start alike share one string."""

    def __init__(self, buckets: dict[str, str]) -> None:
        self.buckets = buckets

    @classmethod
    def of(cls, costs: Mapping[str, float]) -> "PackedCosts":
        buckets: dict[str, str] = defaultdict(str)
        for ngram, cost in sorted(costs.items()):
            buckets[ngram[:_BUCKET]] += f" {ngram[_BUCKET:]}={chr(_ZERO + round(10 * cost))}"
        return cls(buckets)

    def get(self, ngram: str) -> float | None:
        bucket, key = self.buckets.get(ngram[:_BUCKET], ""), f" {ngram[_BUCKET:]}="
        at = bucket.find(key)
        return None if at < 0 else (ord(bucket[at + len(key)]) - _ZERO) / 10


class Table:
    """Costs are negative log probabilities, in nats."""

    def __init__(self, language: Language) -> None:
        name = _RELATIVES.get(language.id, language.id)
        self.is_borrowed = name != language.id or not (FOLDER / f"{name}.json.gz").exists()
        if not (FOLDER / f"{name}.json.gz").exists():
            name = "java" if language.line_comment == "//" else "python"
        stored = json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))
        assert stored["version"] == FORMAT_VERSION
        symbols = {text: chr(FIRST_SYMBOL + index) for index, text in enumerate(stored["vocabulary"])}
        self.alphabet = Alphabet(symbols, keywords(language))
        self._costs, self._backoffs = PackedCosts(stored["costs"]), PackedCosts(stored["backoffs"])
        self._spaces: dict[str, int] = stored["spaces"]
        self._remembered: dict[str, float] = {}

    def cost(self, ngram: str) -> float:
        """Of the last symbol, after the others."""
        if self.is_borrowed and ngram.endswith(UNKNOWN):  # one of the language's own keywords
            return _FOREIGN_COST
        if (cost := self._remembered.get(ngram)) is None:
            cost = self._costs.get(ngram) if ngram else _UNSEEN_COST
            if cost is None:
                cost = (self._backoffs.get(ngram[:-1]) or 0.0) + self.cost(ngram[1:])
            if len(self._remembered) > _MAX_REMEMBERED:
                self._remembered = {}
            self._remembered[ngram] = cost
        return cost

    def space_chance(self, left: str, right: str) -> float:
        """That a space stands between two symbols on one line."""
        percent = self._spaces.get(left + right)
        if percent is None:
            before, after = self._spaces.get(left + " ", 50), self._spaces.get(" " + right, 50)
            percent = round(math.sqrt(before * after))
        return never_certain(percent / 100)


@functools.lru_cache(maxsize=2)  # each takes some 6 MB, in a language server that has to stay small
def table_for(language: Language) -> Table:
    return Table(language)


def never_certain(chance: float) -> float:
    return min(_MOST_CHANCE, max(_LEAST_CHANCE, chance))


def line_break(old_indent: int, new_indent: int) -> str:
    # One column is no block: it is what a lost token leaves behind.
    return INDENT if new_indent > old_indent + 1 else DEDENT if new_indent < old_indent - 1 else BREAK

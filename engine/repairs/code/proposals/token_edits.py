"""Every plausible edit of one token near a fault, the likeliest first by a quick estimate."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from spanfill.engine.repairs.code.proposals import prior
from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.code.proposals.spacer import Spacer
from spanfill.engine.repairs.code.statistics.table import (
    INDENT,
    NAME,
    NEW_NAME,
    ORDER,
    STRING,
    UNKNOWN,
    table_for,
)
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.brackets import BRACKETS, CLOSER_OF, OPENER_OF, suspect
from spanfill.engine.syntax.lexer import Token, grammar_tokens, keywords, lex
from spanfill.engine.text.edits import Edit

# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_REACH = 30  # tokens before the parser stuck in which any edit is tried
_BRACKET_REACH = 200  # the same, either way, for edits that pair a lone bracket
_MAX_PAIR_COST = 14.0  # a token that fits its two neighbours worse than this is not tried
_REPLACED_REACH = 6  # tokens either way, in which one may be replaced by any other
_MAX_EDITS = 300
_IMBALANCE_COST = 5.0
_ANY_NAME = "x"
_STRING_PREFIXES = ("f", "r", "b", "rb", "br", "rf", "fr")
_BLOCK_WORDS = ("end", "then", "do", "fi", "done", "esac", "in", "of")
_DISTANCE_WEIGHT, _MAKES_A_CALL, _OPENS_A_BLOCK = 0.8, 2.5, 5.0
_BESIDE_A_GAP, _LONG_MARK, _BESIDE_A_STRING = 2.5, 3.0, 6.0  # against deleting a token
_HEADS_A_LINE = 10.0  # against losing the keyword that says what a statement is; chosen, not fitted
_FUSED, _STRANGE_HALF, _FAMILIAR_SPELLING, _STRANGE_SPELLING = 3.0, 4.0, 1.5, 6.0
_LONGEST_FUSED, _LONGEST_FAMILIAR_VALUE, _LONGEST_IN_TITLE = 40, 3, 24  # characters


class _Sketch(NamedTuple):
    """An edit of the symbols. Few are ever turned into an edit of the text."""

    cost: float  # all but what the symbols themselves cost
    start: int
    stop: int
    symbols: str
    make: Callable[[], Proposal]


def token_edits(site: FaultSite) -> Iterator[tuple[float, Proposal]]:
    """With each one's estimated cost. Any name stands for all names; `guess` marks it."""
    editor = _Editor(site)
    sketches = heapq.nsmallest(_MAX_EDITS, editor.sketches(), key=editor.rough_estimate)
    estimates = sorted(((editor.estimate(sketch), sketch) for sketch in sketches), key=lambda pair: pair[0])
    return ((cost, sketch.make()) for cost, sketch in estimates)


class _Editor:
    def __init__(self, site: FaultSite) -> None:
        self._site, self._table = site, table_for(site.language)
        self._stuck, self._pair_cost = site.index_at(site.stuck), cache(self._table.cost)
        lone = suspect(site.tokens, site.pairing)
        self._anchors = [self._stuck, *(site.index_at(token.start) for token in lone or ())]
        self._first = max(0, min(self._anchors) - _BRACKET_REACH - ORDER)
        nearby = site.tokens[self._first : max(self._anchors) + _BRACKET_REACH + ORDER]
        self._symbols, self._places = self._table.alphabet.spell(nearby)
        self._last = self._first + len(nearby)
        ngrams = (self._symbols[max(0, at + 1 - ORDER) : at + 1] for at in range(len(self._symbols)))
        self._sums = [0.0, *itertools.accumulate(map(self._table.cost, ngrams))]
        counts = Counter(token.text for token in site.tokens if token.text in BRACKETS)
        self._excess = {opener: counts[opener] - counts[closer] for opener, closer in CLOSER_OF.items()}
        self._spacer, self._imbalance = Spacer(site), cache(self._change_of_balance)
        self._is_python = site.language.is_python
        self._vocabulary = self._choose_vocabulary()

    def sketches(self) -> Iterator[_Sketch]:
        site = self._site
        last = max(self._stuck + 1, min(site.index_at(site.fault.stop), self._stuck + _REACH))
        if self._is_python and site.line_tokens:  # its messages often point at a construct's start
            last = max(last, site.index_at(site.line_tokens[-1].start) + 1)
        wanted = [pair for pair in self._vocabulary if self._imbalance("", pair[0]) < 0]
        for index in range(
            self._first + ORDER * bool(self._first), self._last + (self._last == len(site.tokens))
        ):
            distance = min(abs(index - anchor) for anchor in self._anchors)
            is_near = self._stuck - _REACH <= index <= last
            if not is_near and distance > _BRACKET_REACH:
                continue
            vocabulary = self._vocabulary if is_near else wanted
            found = [*self._insertions(index, vocabulary)]
            # A lone quote is left to `quotes.py`.
            if index < self._last and (text := site.tokens[index].text) not in site.language.quotes:
                is_lone = self._imbalance(text, "") < 0
                may_be_any = is_lone or distance <= _REPLACED_REACH or (is_near and self._is_python)
                found += self._replacements(index, self._vocabulary if may_be_any else wanted)
                found += self._deletion(index) if is_near or is_lone else ()
                found += self._splits(index, vocabulary)
            far = _DISTANCE_WEIGHT * math.log1p(distance)
            yield from (_Sketch(sketch.cost + far, *sketch[1:]) for sketch in found)

    def estimate(self, sketch: _Sketch) -> float:
        _, start, stop, new, _ = sketch
        end, cost = min(stop + ORDER - 1, len(self._symbols)), self._table.cost
        run = self._symbols[start - ORDER + 1 : start] + new + self._symbols[stop:end]
        after = sum([cost(run[at : at + ORDER]) for at in range(len(run) - ORDER + 1)])
        return sketch.cost + after - (self._sums[end] - self._sums[start])

    def rough_estimate(self, sketch: _Sketch) -> float:
        """From pairs of symbols, which are few enough to be remembered."""
        total, start, stop, new, _ = sketch
        run = self._symbols[start - 1] + new + self._symbols[stop : stop + 1]
        for at in range(len(run) - 1):
            total += self._pair_cost(run[at : at + 2])
        return total - (self._sums[min(stop + 2, len(self._symbols))] - self._sums[start])

    def _choose_vocabulary(self) -> list[tuple[str, str]]:
        """(text, symbol) for all that may be put in."""
        site, symbols = self._site, self._table.alphabet.symbols
        known = grammar_tokens(site.language) | keywords(site.language)
        texts = {text for text in symbols if text in known or text in site.word_counts} | {"0", "1"}
        texts |= known & {*site.word_counts, *_BLOCK_WORDS}
        texts |= {token.text for token in site.tokens if token.kind == "mark"}
        texts -= {'"', "'", "`", "#", "//", "/*", "\\", "--" * (site.language.line_comment == "--")}
        pairs = [
            (text, symbols.get(text, UNKNOWN)) for text in sorted(texts) if text != site.language.line_comment
        ]
        return [*pairs, (_ANY_NAME, NAME), (_ANY_NAME, NEW_NAME), ('""', STRING)]

    def _insertions(self, index: int, vocabulary: list[tuple[str, str]]) -> Iterator[_Sketch]:
        """Before the token at `index`; and if that starts a line, also at the end of the line before."""
        tokens, place = self._site.tokens, self._places[index - self._first]
        at_break = index == len(tokens) or tokens[index].indent >= 0
        for ends_line in [False] * (index < len(tokens)) + [True] * (at_break and index > 0):
            at = place - ends_line
            for text, symbol in self._fitting(at, at, vocabulary):
                cost = prior.lost(text, "" if ends_line else tokens[index].text)
                if text == "(" and index < len(tokens) and tokens[index].text == ")":
                    is_method = index > 1 and tokens[index - 2].text == "."
                    is_called = f"{tokens[index - 1].text}()" in self._site.text
                    cost += -_MAKES_A_CALL if is_called else _MAKES_A_CALL * (not is_method)
                if ends_line and text in OPENER_OF and self._table.is_borrowed:  # as in Lisp
                    cost += _OPENS_A_BLOCK * (self._symbols[at] == INDENT)
                make = partial(self._insert, index, ends_line, text, symbol, cost)
                yield _Sketch(cost + self._imbalance("", text), at, at, symbol, make)

    def _replacements(self, index: int, vocabulary: list[tuple[str, str]]) -> Iterator[_Sketch]:
        token, at = self._site.tokens[index], self._places[index - self._first]
        is_familiar, spelling = self._is_familiar(token), self._spelling(token)
        for text, symbol in self._fitting(at, at + 1, vocabulary):
            if symbol != self._symbols[at] and not {symbol, self._symbols[at]} <= {NAME, NEW_NAME}:
                cost = prior.mistaken(token, text, is_familiar)
                cost += _HEADS_A_LINE * (cost > prior.SLIP and self._heads_a_line(index))
                make = partial(self._replace, index, text, cost)
                yield _Sketch(cost + self._imbalance(token.text, text) - spelling, at, at + 1, symbol, make)

    def _deletion(self, index: int) -> Iterator[_Sketch]:
        tokens, at = self._site.tokens, self._places[index - self._first]
        token, ends_line = tokens[index], self._site.ends_line(index)
        is_doubled = index > 0 and token.indent < 0 and tokens[index - 1].text == token.text
        cost = prior.stray(token, self._is_familiar(token), is_doubled, ends_line or token.indent >= 0)
        text = self._site.text
        if token.indent < 0 and not ends_line:  # a wide gap beside it is more likely a lost token's
            cost += _BESIDE_A_GAP * (text.endswith("  ", 0, token.start) or text.startswith("  ", token.stop))
        cost += _HEADS_A_LINE * self._heads_a_line(index)
        cost += _LONG_MARK * (token.text in ("..", "->", "//"))
        if token.kind != "mark" and "string" in (token.kind, tokens[max(0, index - 1)].kind):
            cost += _BESIDE_A_STRING  # it is far more often a comma or a `+` that is missing
        if is_doubled:
            is_harmless = token.text in (*prior.STRUCTURAL, ".", *keywords(self._site.language))
        else:
            is_harmless = self._only_delimits(token.text, "")

        def make() -> Proposal:
            dropped = int(token.kind != "mark" and not is_doubled)
            edit = self._spacer.delete(index)
            return Proposal(
                f"Remove `{_short(token.text)}`", (edit,), cost, is_harmless, dropped_words=dropped
            )

        # With a line's only token goes one of its two line breaks.
        start = at - (ends_line and token.indent >= 0)
        yield _Sketch(cost + self._imbalance(token.text, "") - self._spelling(token), start, at + 1, "", make)

    def _splits(self, index: int, vocabulary: list[tuple[str, str]]) -> Iterator[_Sketch]:
        """A lost token may leave its neighbours fused into one: `lenitems)`, or `a++c`."""
        site = self._site
        token, at = site.tokens[index], self._places[index - self._first]
        if (
            token.kind == "string"
            or len(token.text) > _LONGEST_FUSED
            or (token.kind == "word" and self._is_familiar(token))
        ):
            return
        for cut in range(1, len(token.text)):
            halves = lex(f"{token.text[:cut]} {token.text[cut:]}", site.language)
            strange = sum(half.kind == "word" and not self._is_familiar(half, 0) for half in halves)
            if site.text.startswith(("'", '"'), token.stop) and token.text[cut:].lower() in _STRING_PREFIXES:
                strange = int(not self._is_familiar(halves[0], 0))
            if len(halves) != 2 or strange > 1:
                continue
            left, right = (
                self._table.alphabet.symbol(half, not self._is_familiar(half, 0)) for half in halves
            )
            cost, offset = _FUSED + _STRANGE_HALF * strange, token.start + cut
            for text, symbol in [
                (" ", ""),
                *(pair for pair in vocabulary if not strange or pair[0] in "(.,"),
            ]:
                if text[0].isalnum() == (token.kind == "mark") or text == " ":
                    rest = self._imbalance("", text) - self._spelling(token) * (not strange)
                    title = "Insert a space" if text == " " else f"Insert `{text}`"
                    guess = (0, len(text)) if symbol in (NAME, NEW_NAME) else None
                    is_harmless = not strange and self._only_delimits("", text)
                    make = partial(Proposal, title, (Edit(offset, offset, text),), cost, is_harmless, guess)
                    yield _Sketch(cost + rest, at, at + 1, left + symbol + right, make)

    def _insert(self, index: int, ends_line: bool, text: str, symbol: str, cost: float) -> Proposal:
        edit, extra = self._spacer.insert(index, ends_line, text, symbol)
        is_harmless = self._only_delimits("", text) or text in (",", ";" if ends_line else ":")
        is_harmless &= not (self._is_python and text == ";")  # there, a line break was more likely lost
        return Proposal(f"Insert `{text}`", (edit,), cost + extra, is_harmless, _guess(edit, text))

    def _replace(self, index: int, text: str, cost: float) -> Proposal:
        token = self._site.tokens[index]
        edit = self._spacer.replace(index, text)
        is_typo = token.kind == "word" and text in keywords(self._site.language) and cost <= prior.SLIP
        # A comma or a closer for a `(` would unmake a call.
        is_alike = all((token.text in kind) == (text in kind) for kind in (CLOSER_OF, OPENER_OF))
        is_harmless = is_typo or (is_alike and self._only_delimits(token.text, text))
        title = f"Replace `{_short(token.text)}` with `{text}`"
        dropped = int(token.kind != "mark" and not is_typo)
        return Proposal(title, (edit,), cost, is_harmless, _guess(edit, text), dropped)

    def _heads_a_line(self, index: int) -> bool:
        """Whether it is the keyword that starts a statement. In `if if a:` the first may be stray instead."""
        token, *following = self._site.tokens[index : index + 2]
        known = keywords(self._site.language)
        return token.indent >= 0 and token.text in known and not any(one.text in known for one in following)

    def _only_delimits(self, removed: str, added: str) -> bool:
        """Outside Python it also has to pair a lone bracket, since a dialect may need its `:` or `,`."""
        is_structural = {removed, added} - {""} <= prior.STRUCTURAL
        return is_structural and (self._is_python or self._imbalance(removed, added) < 0)

    def _fitting(self, start: int, stop: int, vocabulary: list[tuple[str, str]]) -> list[tuple[str, str]]:
        left, right, cost = self._symbols[start - 1], self._symbols[stop], self._pair_cost
        return [
            (text, symbol)
            for text, symbol in vocabulary
            if text in prior.STRUCTURAL
            or self._table.is_borrowed
            or cost(left + symbol) + cost(symbol + right) < _MAX_PAIR_COST
        ]

    def _change_of_balance(self, removed: str, added: str) -> float:
        if removed not in BRACKETS and added not in BRACKETS:
            return 0.0
        excess = dict(self._excess)
        for text, sign in ((removed, -1), (added, 1)):
            if text in BRACKETS:
                excess[OPENER_OF.get(text, text)] += sign if text in CLOSER_OF else -sign
        return _IMBALANCE_COST * (sum(map(abs, excess.values())) - sum(map(abs, self._excess.values())))

    def _is_familiar(self, token: Token, own_uses: int = 1) -> bool:
        if token.kind != "word":
            return token.kind == "mark" or len(token.text) <= _LONGEST_FAMILIAR_VALUE
        alphabet = self._table.alphabet
        is_common = token.text in alphabet.symbols or token.text in alphabet.keywords
        return is_common or self._site.word_counts[token.text] > own_uses

    def _spelling(self, token: Token) -> float:
        """The cost of a name's or a value's letters. Its symbol says only what kind of token it is."""
        cost = _FAMILIAR_SPELLING if self._is_familiar(token) else _STRANGE_SPELLING
        return cost * (token.text not in self._table.alphabet.symbols)


def _guess(edit: Edit, text: str) -> tuple[int, int] | None:
    start = edit.text.find(text)
    return (start, start + len(text)) if text in (_ANY_NAME, "1", '""') else None


def _short(text: str) -> str:
    is_short = len(text) <= _LONGEST_IN_TITLE and "\n" not in text
    return text if is_short else text.partition("\n")[0][: _LONGEST_IN_TITLE - len("...")] + "..."

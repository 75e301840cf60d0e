"""Pairs brackets without a parser, and compares the pairs with the indentation."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, delimiter_pattern
from spanfill.engine.text.lines import line_end

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
OPENER_OF = {closer: opener for opener, closer in CLOSER_OF.items()}
BRACKETS = frozenset((*CLOSER_OF, *OPENER_OF))
_LOOKS_BACK = 3  # openers among which a closer seeks its partner; chosen, not fitted


@dataclass
class Pairing:
    """Numbers are indexes of tokens."""

    closer_of: dict[int, int] = field(default_factory=dict)
    unpaired: list[int] = field(default_factory=list)
    # Pairs whose closer starts a line at another indentation than the opener's: (opener, its indent, closer)
    misaligned: list[tuple[int, int, int]] = field(default_factory=list)
    still_open: list[tuple[int, int]] = field(default_factory=list)  # (opener, its indent), outermost first


def pair_brackets(tokens: Sequence[Token]) -> Pairing:
    pairing = Pairing()
    stack, indent = pairing.still_open, 0
    for index, token in enumerate(tokens):
        if token.indent >= 0:
            indent = token.indent
        if token.text in CLOSER_OF:
            stack.append((index, indent))
        elif token.text in OPENER_OF:
            nearest = [tokens[opener].text for opener, _ in reversed(stack[-_LOOKS_BACK:])]
            if OPENER_OF[token.text] not in nearest:
                pairing.unpaired.append(index)
                continue
            pairing.unpaired += [stack.pop()[0] for _ in range(nearest.index(OPENER_OF[token.text]))]
            opener, indent = stack.pop()  # so a header of several lines counts at its first line's indent
            pairing.closer_of[opener] = index
            if token.indent not in (-1, indent):
                pairing.misaligned.append((opener, indent, index))
    pairing.unpaired += [opener for opener, _ in reversed(stack)]
    return pairing


def depths(tokens: Iterable[Token]) -> Iterator[int]:
    """How many brackets are open after each token."""
    return itertools.accumulate((token.text in CLOSER_OF) - (token.text in OPENER_OF) for token in tokens)


@dataclass(frozen=True)
class Nesting:
    """What is open at the end of a text."""

    openers: tuple[tuple[int, str], ...]  # (offset, bracket), the outermost first
    faults: int  # brackets that can have no partner any more, and strings that a line break cuts off
    quote: str = ""  # of the string that the text ends in
    in_comment: bool = False

    @property
    def imbalance(self) -> int:
        return len(self.openers) + self.faults + bool(self.quote)

    def closers(self, after: int = 0, before: float = float("inf")) -> str:
        """What closes the brackets that were opened between these offsets."""
        return "".join(CLOSER_OF[bracket] for at, bracket in reversed(self.openers) if after <= at < before)


@functools.lru_cache(maxsize=8)  # the checks of one suggestion ask about the same texts
def nesting_of(text: str, language: Language) -> Nesting:
    """`text` has LF line ends, and may be half typed: a lone quote starts a string."""
    pattern, brackets = delimiter_pattern(language), []
    at, cut_off, quote, in_comment = 0, 0, "", False
    while found := pattern.search(text, at):
        start, at = found.span()
        if found.lastgroup == "comment":
            in_comment = at == len(text) and not found[0].endswith("*/")
        elif found[0] in BRACKETS:
            brackets.append(Token("mark", found[0], start, at, -1))
        elif found[0].lstrip("bfrtuBFRTU") + text[at : at + 1] in ('"""', "'''"):
            quote, at = text[at] * 3, len(text)  # it was read as an empty string
        elif found.lastgroup == "mark":
            at = len(text) if found[0] == "`" else line_end(text, start)
            quote, cut_off = (found[0], cut_off) if at == len(text) else ("", cut_off + 1)
    pairing = pair_brackets(brackets)
    openers = tuple((brackets[index].start, brackets[index].text) for index, _ in pairing.still_open)
    return Nesting(openers, len(pairing.unpaired) - len(openers) + cut_off, quote, in_comment)


def suspect(tokens: Sequence[Token], pairing: Pairing) -> tuple[Token, Token] | None:
    """The bracket that lacks a partner, and the token near which that partner belongs.

    One missing brace shifts every pair around it, and only the indentation tells where the shift began.
    """
    if not pairing.unpaired:
        return None
    lone = pairing.unpaired[0]
    shifted = [pair for pair in pairing.misaligned if tokens[pair[0]].text == "{"]
    if tokens[lone].text == "}":
        for _, indent, closer in shifted:
            if closer < lone and tokens[closer].indent > indent:
                return tokens[closer], tokens[closer]
    if tokens[lone].text != "{":
        return tokens[lone], tokens[lone]
    inner = ((o, indent) for o, indent, closer in shifted if o > lone and tokens[closer].indent < indent)
    opener, indent = next(inner, (lone, dict(pairing.still_open).get(lone, 0)))
    outside = (token for token in tokens[opener + 1 :] if 0 <= token.indent <= indent)
    return tokens[opener], next(outside, tokens[-1])

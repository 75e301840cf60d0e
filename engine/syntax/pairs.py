"""Pairs brackets without a parser, and compares the pairs with the indentation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spanfill.engine.syntax.lexer import Token

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
OPENER_OF = {closer: opener for opener, closer in CLOSER_OF.items()}
BRACKETS = frozenset((*CLOSER_OF, *OPENER_OF))


@dataclass
class Pairing:
    """Numbers are indexes of tokens."""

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
            nearest = [tokens[opener].text for opener, _ in stack[:-4:-1]]
            if OPENER_OF[token.text] not in nearest:
                pairing.unpaired.append(index)
                continue
            pairing.unpaired += [stack.pop()[0] for _ in range(nearest.index(OPENER_OF[token.text]))]
            opener, indent = stack.pop()  # so a header of several lines counts at its first line's indent
            if token.indent not in (-1, indent):
                pairing.misaligned.append((opener, indent, index))
    pairing.unpaired += [opener for opener, _ in reversed(stack)]
    return pairing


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

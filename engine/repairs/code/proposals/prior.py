"""How rare each one-token mistake is, in nats. People lose tokens more often than they add or swap them."""

import difflib

from spanfill.engine.syntax.brackets import BRACKETS, CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.lexer import Token

# Punctuation that only delimits. Adding or removing it makes up no content.
STRUCTURAL = BRACKETS | {",", ";", ":"}
_CONNECTORS = (".", "::")
_CONFUSED = ({"=", "=="}, {":", ";"}, {",", "."}, {",", ";"}, {"=", ":"}, {"is", "in"}, {"def", "class"})


def lost(text: str, following: str) -> float:
    """That `text` was left out before the token `following`, which is "" at the end of a line."""
    if text in OPENER_OF:
        return -3.0 if following in ("", ":", ";") else -0.5 if following in OPENER_OF else 1.2
    if text in (",", ";", ":"):
        return 3.3 if following else 0.0
    if text in CLOSER_OF:
        return 3.5 if following == CLOSER_OF[text] else 2.5
    return 1.5 if text in _CONNECTORS else 3.5


def stray(token: Token, is_familiar: bool, is_doubled: bool = False, at_edge: bool = False) -> float:
    """That the token should not be there. `at_edge`: it is the first or the last of its line."""
    if token.text in OPENER_OF:
        return 4.3 - 2.3 * at_edge - 1.5 * is_doubled
    if is_doubled:
        return 4.5 if token.text in CLOSER_OF else 2.0 if token.kind == "mark" else 4.0
    if token.kind == "mark":
        return (5.0 if token.text in (",", ";", ":", *_CONNECTORS) else 6.7) - at_edge
    return 8.3 if is_familiar else 12.0


def mistaken(token: Token, text: str, is_familiar: bool) -> float:
    """That the token stands where `text` was meant."""
    if {token.text, text} in _CONFUSED or {token.text, text} <= OPENER_OF.keys():
        return 4.0
    if token.kind == "word" and not is_familiar and is_misspelling(token.text, text):
        return 4.0
    meant = 0.0 if text in (",", ";", ":", *_CONNECTORS) else 2.2 if text in CLOSER_OF else 1.4
    return stray(token, is_familiar) + meant - (token.kind == "word")


def is_misspelling(typed: str, meant: str) -> bool:
    if typed.lower() == meant.lower() or sorted(typed) == sorted(meant):
        return True
    if len(meant) < 3 or abs(len(typed) - len(meant)) > 3:
        return False
    return typed.startswith(meant) or difflib.SequenceMatcher(None, typed.lower(), meant).ratio() >= 0.75

"""How rare each one-token mistake is, in nats. People lose tokens more often than they add or swap them."""

from spanfill.engine.syntax.brackets import BRACKETS, CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.lexer import Token
from spanfill.engine.text.spelling import misspells

# Punctuation that only delimits. Adding or removing it makes up no content.
STRUCTURAL = BRACKETS | {",", ";", ":"}
_CONNECTORS = (".", "::")
_CONFUSED = ({"=", "=="}, {":", ";"}, {",", "."}, {",", ";"}, {"=", ":"}, {"is", "in"}, {"def", "class"})
# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_LOST_CLOSER_AT_END, _LOST_CLOSER_AT_CLOSER, _LOST_CLOSER = -3.0, -0.5, 1.2
_LOST_SEPARATOR, _LOST_OPENER, _LOST_OPENER_OF_EMPTY, _LOST_CONNECTOR, _LOST_OTHER = 3.3, 2.5, 3.5, 1.5, 3.5
_STRAY_CLOSER, _STRAY_SEPARATOR, _STRAY_MARK, _STRAY_FAMILIAR, _STRAY_STRANGE = 4.3, 5.0, 6.7, 8.3, 12.0
_CLOSER_AT_EDGE, _CLOSER_DOUBLED = -2.3, -1.5
_DOUBLED_OPENER, _DOUBLED_MARK, _DOUBLED_WORD = 4.5, 2.0, 4.0
SLIP, _MEANT_OPENER, _MEANT_OTHER = 4.0, 2.2, 1.4


def lost(text: str, following: str) -> float:
    """That `text` was left out before the token `following`, which is "" at the end of a line."""
    if text in OPENER_OF:
        inside = _LOST_CLOSER_AT_CLOSER if following in OPENER_OF else _LOST_CLOSER
        return _LOST_CLOSER_AT_END if following in ("", ":", ";") else inside
    if text in (",", ";", ":"):
        return _LOST_SEPARATOR if following else 0.0
    if text in CLOSER_OF:
        return _LOST_OPENER_OF_EMPTY if following == CLOSER_OF[text] else _LOST_OPENER
    return _LOST_CONNECTOR if text in _CONNECTORS else _LOST_OTHER


def stray(token: Token, is_familiar: bool, is_doubled: bool = False, at_edge: bool = False) -> float:
    """That the token should not be there. `at_edge`: it is the first or the last of its line."""
    if token.text in OPENER_OF:
        return _STRAY_CLOSER + _CLOSER_AT_EDGE * at_edge + _CLOSER_DOUBLED * is_doubled
    if is_doubled:
        other = _DOUBLED_MARK if token.kind == "mark" else _DOUBLED_WORD
        return _DOUBLED_OPENER if token.text in CLOSER_OF else other
    if token.kind == "mark":
        return (_STRAY_SEPARATOR if token.text in (",", ";", ":", *_CONNECTORS) else _STRAY_MARK) - at_edge
    return _STRAY_FAMILIAR if is_familiar else _STRAY_STRANGE


def mistaken(token: Token, text: str, is_familiar: bool) -> float:
    """That the token stands where `text` was meant."""
    if {token.text, text} in _CONFUSED or {token.text, text} <= OPENER_OF.keys():
        return SLIP
    if token.kind == "word" and not is_familiar and misspells(token.text, text):
        return SLIP
    meant = (
        0.0 if text in (",", ";", ":", *_CONNECTORS) else _MEANT_OPENER if text in CLOSER_OF else _MEANT_OTHER
    )
    return stray(token, is_familiar) + meant - (token.kind == "word")

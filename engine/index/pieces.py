"""Cuts a file into pieces that parse alone, so that no parse is long and an edit reparses only one."""

import re
from collections.abc import Iterator

from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import LINE_BREAK
from spanfill.engine.text.whitespace import indent_of, to_canvas_whitespace

# The sizes here are chosen, not fitted.
_PIECE = 12_000  # characters; a piece ends at the first good place after this many
_REACH = 24_000  # how far that place is looked for
_OPENERS = (
    r"(?:def|class|async|function|func|fn|fun|pub|impl|export|const|local|static|public|private|protected"
    r"|void|int)\b|@\w|/\*\*|//"
)
_BREAK = f"(?>{LINE_BREAK.pattern})"
# From best to worst: an outermost definition, a member, any line after a blank one, any line.
_BOUNDARIES = (
    re.compile(rf"\n\r?\n(?={_OPENERS})"),
    re.compile(rf"{_BREAK}[ \t]*{_BREAK}(?=(?: {{0,4}}|\t)(?:{_OPENERS}))"),
    re.compile(rf"{_BREAK}[ \t]*{_BREAK}"),
    re.compile(_BREAK),
)
_CONTAINER = re.compile(
    r"^([ \t]*)(?:[a-z]+ ){0,4}(class|interface|impl|trait|struct|module|object)\b"
    r"(?:<.{0,80}?>)? (?:.{1,80} for )?(\w+)",
    re.MULTILINE,
)
_MAX_LINE = 2_000  # longer lines are minified code or data


def pieces(text: str, language: Language) -> Iterator[str]:
    """A piece that starts inside a class gets that class's first line."""
    start, container = 0, ""
    while start < len(text):
        stop = _end_of_piece(text, start)
        piece = text[start:stop]
        opening = container if piece[:1] in " \t" else ""
        yield opening + piece
        start = stop
        if text[start : start + 1] in (" ", "\t"):
            container = _opening(opening + piece, text[start : start + 80], language) or opening


def parsable(piece: str, language: Language) -> str:
    """With LF line ends, without overlong lines, and with the braces closed that the cut left open."""
    piece = "\n".join(line for line in to_canvas_whitespace(piece).split("\n") if len(line) < _MAX_LINE)
    left_open = piece.count("{") - piece.count("}") if "}" in language.block_ends else 0
    return piece + "\n}" * min(left_open, 4)


def _end_of_piece(text: str, start: int) -> int:
    stop = start + _PIECE + _REACH
    if stop - _PIECE >= len(text):
        return len(text)
    found = next(
        filter(None, (boundary.search(text, start + _PIECE, stop) for boundary in _BOUNDARIES)), None
    )
    return found.end() if found else min(stop, len(text))


def _opening(piece: str, following: str, language: Language) -> str:
    depth = len(indent_of(following))
    outer = [found for found in _CONTAINER.finditer(piece) if len(found[1]) < depth]
    if not outer:
        return ""
    ending = ":" if language.id == "python" else " {" if "}" in language.block_ends else ""
    return f"{outer[-1][2]} {outer[-1][3]}{ending}\n"

"""Moves text between a file's own form, a parser's (LF) and the canvas's (LF, spaces)."""

import re

from spanfill.engine.text.lines import line_ending, line_start

TAB_WIDTH = 4
_SURROGATE = re.compile("[\ud800-\udfff]")
_TABBED_INDENT = re.compile(r"^ *\t[ \t]*", re.MULTILINE)
_SPACED_INDENT = re.compile(r"^ +", re.MULTILINE)
_INDENTED = re.compile(r"(?:^|(?<=[\r\n]))(\t|  )")
_REACH = 2_000


def without_unparsable(text: str) -> str:
    """Replaces lone surrogates and NUL, which parsers and tokenizers refuse, one for one."""
    text = text.replace("\0", " ")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def to_plain(text: str) -> str:
    """As a parser is given it."""
    return without_unparsable(text).replace("\r\n", "\n").replace("\r", "\n")


def to_canvas_whitespace(text: str) -> str:
    text = to_plain(text)
    return _TABBED_INDENT.sub(lambda indent: indent[0].expandtabs(TAB_WIDTH), text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def to_file_whitespace(text: str, prefix: str, suffix: str, usual_indent: str) -> str:
    """Gives a filling the indentation characters and line endings of the text around it."""
    above, below = prefix[-_REACH:], suffix[:_REACH]
    if _uses_tabs(above, below, usual_indent):
        in_indent = not above[line_start(above) :].strip()
        text = _SPACED_INDENT.sub(
            lambda indent: _tabs(indent[0]) if indent.start() or in_indent else indent[0], text
        )
    return text.replace("\n", line_ending(below, above))


def _uses_tabs(above: str, below: str, usual_indent: str) -> bool:
    """The nearest indented lines decide, since a file may mix styles."""
    nearest = [*_INDENTED.findall(above)[-3:], *_INDENTED.findall(below)[:2]]
    return 2 * nearest.count("\t") > len(nearest) if nearest else usual_indent == "\t"


def _tabs(spaces: str) -> str:
    return "\t" * (len(spaces) // TAB_WIDTH) + " " * (len(spaces) % TAB_WIDTH)

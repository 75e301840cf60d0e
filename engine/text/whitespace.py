"""Moves text between a file's own whitespace and the canvas's (LF, spaces)."""

import re

from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import line_ending, line_start

TAB_WIDTH = 4
_LINE_BREAK = re.compile(r"\r\n?")
_TABBED_INDENT = re.compile(r"^ *\t[ \t]*", re.MULTILINE)
_SPACED_INDENT = re.compile(r"^ +", re.MULTILINE)
_INDENTED = re.compile(r"(?:^|(?<=[\r\n]))(\t|  )")
_REACH = 2_000


def to_canvas_whitespace(text: str) -> str:
    text = _LINE_BREAK.sub("\n", text)
    return _TABBED_INDENT.sub(lambda indent: indent[0].expandtabs(TAB_WIDTH), text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def to_file_whitespace(text: str, prefix: str, suffix: str, language: Language) -> str:
    """Gives a filling the indentation characters and line endings of the text around it."""
    above, below = prefix[-_REACH:], suffix[:_REACH]
    if _uses_tabs(above, below, language):
        in_indent = not above[line_start(above) :].strip()
        text = _SPACED_INDENT.sub(
            lambda indent: _tabs(indent[0]) if indent.start() or in_indent else indent[0], text
        )
    return text.replace("\n", line_ending(below, above))


def _uses_tabs(above: str, below: str, language: Language) -> bool:
    """The nearest indented lines decide, since a file may mix styles."""
    nearest = [*_INDENTED.findall(above)[-3:], *_INDENTED.findall(below)[:2]]
    return 2 * nearest.count("\t") > len(nearest) if nearest else language.indent == "\t"


def _tabs(spaces: str) -> str:
    return "\t" * (len(spaces) // TAB_WIDTH) + " " * (len(spaces) % TAB_WIDTH)

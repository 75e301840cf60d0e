"""Trims a candidate to fit the text on both sides of the cursor."""

import re

from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.region import Region
from spanfill.engine.text.whitespace import TAB_WIDTH, indent_of, to_canvas_whitespace

_CONTROL = r"<\|[\w▁]+\|>|\[(?:CLS|SEP|PAD|MASK|UNK|unused\d+)\]|\|\|\|[A-Z_]+\|\|\||</s>"
_CONTROL_TOKEN = re.compile(_CONTROL)
_ENDING = re.compile(rf"(?:<\|(?:end|im_end|fim_pad|pad)\w*\|>|\[(?:SEP|PAD|unused0)\])(?:{_CONTROL}|\s)*\Z")
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f\ufffd]")
_SHORT_WORD = 3  # a filling may end in so few letters of the tail by chance; chosen, not fitted


class Rejected(Exception):
    """Its message is only ever shown, and holds none of the user's text."""


def fitted(text: str, region: Region, language: Language) -> str:
    """Takes and gives the canvas's whitespace. The result is empty if the candidate adds nothing."""
    text = _ENDING.sub("", to_canvas_whitespace(text))
    if _CONTROL_TOKEN.search(text) or _UNPRINTABLE.search(text):
        raise Rejected("it holds a control token")
    if region.tail.strip():
        text = _without_tail(text, region, language)
    else:
        text = _without_lines_below(text.rstrip(), region)
    if region.kind not in ("string", "comment"):
        text = _aligned(text, region, language)
    return re.sub(r" +\n", "\n", text)


def _without_tail(text: str, region: Region, language: Language) -> str:
    """Drops an end that repeats what follows the cursor, unless the brackets need it."""
    tail = region.tail.rstrip()

    def imbalance(filling: str) -> int:
        return nesting_of(region.above + filling + region.below, language).imbalance

    shorter = [text[:-size] for size in range(min(len(text), len(tail)), 0, -1) if text.endswith(tail[:size])]
    shorter += [text[:at] for at in (text.rfind(tail),) if at >= 0]  # it ran on past the tail
    best = min([text, *shorter], key=imbalance)
    repeats = best == text and text.endswith(tail) and (len(tail) > _SHORT_WORD or not tail[0].isalnum())
    if repeats and imbalance(text[: -len(tail)]) <= imbalance(text):
        best = text[: -len(tail)]
    if text.strip() and not best.strip():
        raise Rejected("it repeats the text after the cursor")
    return best


def _without_lines_below(text: str, region: Region) -> str:
    typed = to_canvas_whitespace(region.typed)
    lines = (typed + text).split("\n")
    below = [line.rstrip() for line in to_canvas_whitespace(region.below).split("\n")[1:] if line.strip()]
    for start in range(len(lines) if text and below else 0):
        ending = [line.rstrip() for line in lines[start:] if line.strip()]
        size = min(len(ending), len(below))
        if ending[:size] == below[:size]:
            if not start:
                raise Rejected("it repeats the lines below")
            return "\n".join(lines[:start]).rstrip()[len(typed) :]
    return text


def _aligned(text: str, region: Region, language: Language) -> str:
    """Mends a stray space at the start: a doubled one, or an indent that the file has nowhere."""
    typed, code = to_canvas_whitespace(region.typed), text.lstrip(" ")
    if typed.strip():
        return code if typed.endswith(" ") and "  " not in typed.strip() else text
    lines = [line for line in to_canvas_whitespace(region.above).split("\n")[:-1] if line.strip()]
    openers = nesting_of(region.above, language).openers
    if not code.strip() or not lines or not language.line_comment or (openers and openers[-1][1] != "{"):
        return text
    nearby = lines + to_canvas_whitespace(region.below).split("\n")[1:]
    depths = {0, *(len(indent_of(line)) for line in nearby if line.strip())}
    depth = len(typed) + len(text) - len(code)
    if depth in depths or depth % 2 == 0:
        return text
    step = min(depths - {0}, default=len(language.indent.expandtabs(TAB_WIDTH)))
    expected = len(indent_of(lines[-1])) + step * lines[-1].rstrip().endswith((":", "{"))
    return code if typed else " " * expected + code

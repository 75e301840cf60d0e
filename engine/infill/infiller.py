"""Masks a range, has the model fill or score it, and fits and verifies what comes back.

Completion, refill, syntax repair, `--schema` and `--check` all come through here, so obey the same settings.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spanfill.engine.files.redaction import redacted, redacted_around
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.models.interface import (
    Candidate,
    Canvas,
    Denoiser,
    FillRequest,
    IsCancelled,
    Score,
    ScoreRequest,
)
from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.region import Region, region_at
from spanfill.engine.syntax.validity import Verdict, judge
from spanfill.engine.text.whitespace import (
    TAB_WIDTH,
    indent_of,
    to_canvas_whitespace,
    to_file_whitespace,
    to_plain,
)

_WITHHELD = "<|withheld|>"  # it has the form of a control token, so a filling that copies it is rejected
_CONTROL = r"<\|[\w▁]+\|>|\[(?:CLS|SEP|PAD|MASK|UNK|unused\d+)\]|\|\|\|[A-Z_]+\|\|\||</s>"
_CONTROL_TOKEN = re.compile(_CONTROL)
_ENDING = re.compile(rf"(?:<\|(?:end|im_end|fim_pad|pad)\w*\|>|\[(?:SEP|PAD|unused0)\])(?:{_CONTROL}|\s)*\Z")
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f\ufffd]")
_SHORT_WORD = 3  # a filling may end in so few letters of the tail by chance; chosen, not fitted
_TELLING_LINE = 12  # characters; shorter lines recur by chance. Chosen, not fitted
_MOST_OF_A_LINE = 0.6


class Rejected(Exception):
    """Its message is only ever shown, and holds none of the user's text."""


@dataclass(frozen=True)
class Mask:
    """The text is `prefix + old + suffix`. Fillings have the canvas's whitespace until they are `in_file`."""

    prefix: str
    old: str
    suffix: str
    language: Language
    head: str = ""  # the start of the file, if `prefix` does not reach back that far
    hint: str = ""  # one line that the model is shown above the code

    @classmethod
    def over(cls, text: str, start: int, stop: int, language: Language) -> "Mask":
        return cls(text[:start], text[start:stop], text[stop:], language)

    @functools.cached_property
    def region(self) -> Region:
        return region_at(self.prefix, self.suffix, self.language)

    @functools.cached_property
    def parses(self) -> bool:
        """Whether the code around the mask does, as it stands."""
        return self.verify(to_canvas_whitespace(self.old)).whole

    @functools.cached_property
    def for_a_server(self) -> "Mask":
        """The text near the mask, less what may be a secret. The mask's own line stays whole."""
        prefix, suffix = redacted_around(self.prefix, self.suffix, self.language, _WITHHELD)
        head, hint = (redacted(text, self.language, _WITHHELD) for text in (self.head, self.hint))
        return replace(self, prefix=prefix, suffix=suffix, head=head, hint=hint)

    def fit(self, text: str) -> str:
        """Trims a filling to fit the text on both sides. The result is empty if it adds nothing.

        Raises Rejected.
        """
        region, language = self.region, self.language
        text = _ENDING.sub("", to_canvas_whitespace(text))
        if _CONTROL_TOKEN.search(text) or _UNPRINTABLE.search(text):
            raise Rejected("it holds a control token")
        if region.tail.strip():
            text = _without_tail(text, region, language)
            if text and self.repeats_line_below(text) and not self.old:
                raise Rejected("it repeats the line below")
        else:
            text = _without_lines_below(text.rstrip(), region)
        if region.kind not in ("string", "comment"):
            text = _aligned(text, region, language)
        return re.sub(r" +\n", "\n", text)

    def repeats_line_below(self, filling: str) -> bool:
        region = self.region
        line = to_canvas_whitespace(region.typed + filling + region.tail).rpartition("\n")[2]
        return any(_repeats(line, below) for below in _lines_below(region)[:1])

    def is_most_of_line_below(self, start: str) -> bool:
        """With what is typed. Neighbouring lines often share a shorter start, such as `self.assertEqual(`."""
        line, below = to_canvas_whitespace(self.region.typed + start).strip(), _lines_below(self.region)[:1]
        return any(
            one.startswith(line) and len(one) >= _TELLING_LINE and len(line) > _MOST_OF_A_LINE * len(one)
            for one in map(str.strip, below)
        )

    def verify(self, filling: str) -> Verdict:
        new = to_plain(self.in_file(filling))
        return judge(self.region.above, self.region.below, to_plain(self.old), new, self.language)

    def in_file(self, filling: str) -> str:
        return to_file_whitespace(filling, self.prefix, self.suffix, self.language.indent)


@dataclass(frozen=True)
class Infiller:
    get_denoiser: Callable[[], Denoiser]  # called only when the model is needed
    settings: Settings
    usual_window: int = 384  # tokens of context, unless the settings name a number

    @property
    def window(self) -> int:
        return self.settings.context_tokens or self.usual_window

    def request(self, mask: Mask, **limits: Any) -> FillRequest:
        """`limits` are the request's other fields."""
        effort, size = self.settings.effort, self.window
        return FillRequest(self._canvas(mask), effort=effort, context_tokens=size, **limits)

    def fill(self, masks: Sequence[Mask], cancelled: IsCancelled, **limits: Any) -> list[list[Candidate]]:
        """Each mask's finished fillings, fitted, the likeliest first. The masks share passes."""
        results = self.get_denoiser().fill([self.request(mask, **limits) for mask in masks], cancelled)
        return [list(_fitting(mask, result.candidates)) for mask, result in zip(masks, results, strict=True)]

    def score(self, mask: Mask, texts: Iterable[str], cancelled: IsCancelled) -> list[Score]:
        spelled = tuple(map(to_canvas_whitespace, texts))
        request = ScoreRequest(self._canvas(mask), spelled, self.window)
        return self.get_denoiser().score([request], cancelled)[0]

    def _canvas(self, mask: Mask) -> Canvas:
        mask = mask.for_a_server if self.settings.endpoint else mask
        return build_canvas(mask.prefix, mask.suffix, mask.language, self.window, mask.head, mask.hint)


def _fitting(mask: Mask, candidates: Iterable[Candidate]) -> Iterable[Candidate]:
    for candidate in candidates:
        try:
            if candidate.finished:
                yield replace(candidate, text=mask.fit(candidate.text))
        except Rejected:
            continue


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
    word = re.match(r"\w*", tail)[0]  # type: ignore[index]  # it matches anywhere
    if best == text and word:  # the model finished a word whose end is already there
        overlaps = (one for one in shorter if len(text) - len(one) >= len(word))
        best = next((one for one in overlaps if imbalance(one) <= imbalance(text)), text)
    if text.strip() and not best.strip():
        raise Rejected("it repeats the text after the cursor")
    return best


def _without_lines_below(text: str, region: Region) -> str:
    typed = to_canvas_whitespace(region.typed)
    lines = (typed + text).split("\n")
    below = _lines_below(region)
    for start in range(len(lines) if text and below else 0):
        ending = [line.rstrip() for line in lines[start:] if line.strip()]
        size = min(len(ending), len(below))
        if ending[:size] == below[:size] or _repeats(lines[start], below[0]):
            if not start:
                raise Rejected("it repeats the lines below")
            return "\n".join(lines[:start]).rstrip()[len(typed) :]
    return text


def _lines_below(region: Region) -> list[str]:
    return [line.rstrip() for line in to_canvas_whitespace(region.below).split("\n")[1:] if line.strip()]


def _repeats(line: str, below: str) -> bool:
    """Also with something tacked on, which is how a model gets round a rejected repeat."""
    return len(below.strip()) >= _TELLING_LINE and bool(re.match(rf"{re.escape(below)}(?!\w)", line))


def _aligned(text: str, region: Region, language: Language) -> str:
    """Mends a stray space at the start: a doubled one, or an indent that the file has nowhere."""
    typed, code = to_canvas_whitespace(region.typed), text.lstrip(" ")
    if typed.strip():
        return code if typed.endswith(" ") and "  " not in typed.strip() else text
    lines = [line for line in to_canvas_whitespace(region.above).split("\n")[:-1] if line.strip()]
    openers = nesting_of(region.above, language).openers
    if not code.strip() or not lines or not language.line_comment or (openers and openers[-1][1] != "{"):
        return text
    if lines[-1].rstrip().endswith((":", "{")) and len(typed) > len(indent_of(lines[-1])):
        return code  # the editor has indented the block's first line
    nearby = lines + to_canvas_whitespace(region.below).split("\n")[1:]
    depths = {0, *(len(indent_of(line)) for line in nearby if line.strip())}
    depth = len(typed) + len(text) - len(code)
    if depth in depths or depth % 2 == 0:
        return text
    step = min(depths - {0}, default=len(language.indent.expandtabs(TAB_WIDTH)))
    expected = len(indent_of(lines[-1])) + step * lines[-1].rstrip().endswith((":", "{"))
    return code if typed else " " * expected + code

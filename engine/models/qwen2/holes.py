"""Lays a canvas out in tokens for these models."""

from dataclasses import replace

from spanfill.engine.models.interface import Canvas
from spanfill.engine.models.modernbert.layout import GAP_MASKS, fit, split_typed
from spanfill.engine.models.qwen2.jobs import Frame
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary
from spanfill.engine.models.supply.families import Family

_ANCHORS = 4  # context tokens on each side that are rerun with the hole
_RESERVED = 384  # positions kept free for the cursor's line and the filling


class HoleLayout:
    """The models learnt from whole lines, and Qwen2 joins a line break to the punctuation before it.

    So the cursor's line keeps its break, and at the end of a line the model writes that break itself.
    """

    def __init__(self, vocabulary: Qwen2Vocabulary, family: Family, canvas: Canvas) -> None:
        self.vocabulary, self._family = vocabulary, family
        self._context = replace(canvas, suffix=canvas.suffix.removeprefix("\n"))
        # The model writes the end of the typed text again, so that it can choose its tokens.
        self._known, self.typed = split_typed(vocabulary, canvas.typed)
        self.at_line_end = not canvas.tail
        self.is_last_line = not canvas.suffix.strip()
        self.rest_of_line = canvas.tail + "\n" * (self.at_line_end or canvas.suffix.startswith("\n"))

    def frame(self, budget: int, with_tail: bool = True) -> Frame:
        """`budget` is for the context, in tokens."""
        context = fit(self.vocabulary, self._context, min(budget, self._family.max_positions - _RESERVED))
        before, after = context.tokens[: context.gaps[0]], context.tokens[context.gaps[0] + GAP_MASKS :]
        if not self._family.start:  # no frame, except that a hole at the very start needs a row before it
            before, after = before[1:] or before, after[:-1]
        tail = self.vocabulary.encode(self.rest_of_line) if with_tail and not self.at_line_end else ()
        opening, closing = (*before[-_ANCHORS:], *self._known), (*tail, *after[:_ANCHORS])
        return Frame(before[:-_ANCHORS], opening, closing, after[_ANCHORS:])

"""Lays a canvas out in tokens for these models, and scores texts in its hole."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from spanfill.engine.models.context import GAP_MASKS, fit
from spanfill.engine.models.interface import Canvas, Score
from spanfill.engine.models.markers import under_comments
from spanfill.engine.models.qwen2.jobs import Decoding, Frame, Query, together
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary
from spanfill.engine.models.supply.families import Family
from spanfill.engine.models.vocabulary import split_typed

_ANCHORS = 4  # context tokens on each side that are rerun with the hole
_RESERVED = 384  # positions kept free for the cursor's line and the filling
_SPARE_MASKS = 8  # 63 of 64 of DreamOn's holes had some after their last line; these are never read
_LANES = 4  # every fourth token of a scored text is masked in turn


class HoleLayout:
    """The models learnt from whole lines, and Qwen2 joins a line break to the punctuation before it.

    So the cursor's line keeps its break, and at the end of a line the model writes that break itself.
    DreamOn learnt to delete masks only after a line break. So it also writes a tail that it can foresee,
    such as `)`, and before any other tail it gets no mask to spare.
    """

    def __init__(self, vocabulary: Qwen2Vocabulary, family: Family, canvas: Canvas) -> None:
        self.vocabulary, self._family = vocabulary, family
        self._context = replace(canvas, suffix=canvas.suffix.removeprefix("\n"))
        self._passages, self._room = (
            vocabulary.encode(under_comments(canvas)),
            family.max_positions - _RESERVED,
        )
        # The model writes the end of the typed text again, so that it can choose its tokens.
        self._known, self.typed = split_typed(vocabulary, canvas.typed)
        self.at_line_end = not canvas.tail
        foreseeable = family.expand and not re.search(r"\w", canvas.tail)
        self.written_tail = canvas.tail if foreseeable else ""
        self.shows_tail = bool(canvas.tail) and not foreseeable
        self.is_last_line = not canvas.suffix.strip()
        self.rest_of_line = canvas.tail + "\n" * (self.at_line_end or canvas.suffix.startswith("\n"))

    def frame(self, budget: int, with_tail: bool = True) -> Frame:
        """`budget` is for the file's own text, in tokens. The passages may take as many again."""
        passages = self._passages if len(self._passages) <= min(budget, self._room - budget) else []
        context = fit(self.vocabulary, self._context, min(budget, self._room))
        before = (context.tokens[0], *passages, *context.tokens[1 : context.gaps[0]])
        after = context.tokens[context.gaps[0] + GAP_MASKS :]
        if not self._family.start:  # a hole at the very start still needs a row before it
            before = before[1:] or before
        if not self._family.is_closed:
            after = after[:-1]
        tail = self.vocabulary.encode(self.rest_of_line) if with_tail and self.shows_tail else []
        if tail and self._family.expand:
            tail += [self.vocabulary.mask] * _SPARE_MASKS
        opening, closing = (*before[-_ANCHORS:], *self._known), (*tail, *after[:_ANCHORS])
        return Frame(before[:-_ANCHORS], opening, closing, after[_ANCHORS:])


def score_texts(hole: HoleLayout, texts: Sequence[str], budget: int, caching: bool) -> Decoding[list[Score]]:
    """By pseudo-likelihood. With `caching`, several texts share a context that saw only masks in the hole."""
    frame = hole.frame(budget, with_tail=False)
    if caching and len(texts) > 1:
        (reading,) = yield [Query(frame, (hole.vocabulary.mask,) * GAP_MASKS, (), keeps_cache=True)]
        frame = reading.frame
    return (yield from together([_score(hole, frame, text) for text in texts]))


def _score(hole: HoleLayout, frame: Frame, text: str) -> Decoding[Score]:
    """The token that follows the text is scored too, and stands for its ending there."""
    vocabulary, content = hole.vocabulary, text.encode()
    tokens = vocabulary.encode(hole.typed.decode() + text + hole.rest_of_line)
    sizes = (len(vocabulary.bytes_of[token]) for token in tokens)
    bounds = list(itertools.accumulate(sizes, initial=-len(hole.typed)))  # bytes into `text`
    scored = [at for at in range(len(tokens)) if bounds[at + 1] > 0 and bounds[at] <= len(content)]
    lanes = [scored[first::_LANES] for first in range(min(len(scored), _LANES))]
    queries = []
    for lane in lanes:
        slots = tuple(vocabulary.mask if at in lane else token for at, token in enumerate(tokens))
        queries.append(Query(frame, slots, lane, tuple(tokens[at] for at in lane)))
    values: dict[int, float] = {}
    for lane, reading in zip(lanes, (yield queries), strict=True):
        values.update(zip(lane, reading.target_values, strict=True))
    offsets = [len(content[: max(0, bound)].decode(errors="ignore")) for bound in bounds]
    own = ((offsets[at], offsets[at + 1], values[at]) for at in scored if offsets[at + 1] > offsets[at])
    return Score(sum(values.values()), tuple(own))

"""Scores texts in a hole by pseudo-likelihood: every fourth token is masked in turn, the rest visible."""

import itertools
from collections.abc import Sequence

from spanfill.engine.models.interface import Score
from spanfill.engine.models.modernbert.layout import GAP_MASKS
from spanfill.engine.models.qwen2.holes import HoleLayout
from spanfill.engine.models.qwen2.jobs import Decoding, Frame, Query, together

_LANES = 4


def score_texts(hole: HoleLayout, texts: Sequence[str], budget: int, caching: bool) -> Decoding[list[Score]]:
    """With `caching`, several texts share a context that saw only masks in the hole."""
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

"""Calibrated search for a hole's length (CAL, arXiv 2602.00476), for models that cannot set their own."""

import math
import statistics
from collections.abc import Callable

from spanfill.engine.models.qwen2.jobs import Decoding, Frame, Query

_START = 8  # the paper's, as is the next
_PATIENCE = 4  # lengths in a row that fail to beat the best, after which a walk stops
MAX_LENGTH = 64


def search_lengths(
    frame: Frame, mask: int, longest: int, is_late: Callable[[], bool]
) -> Decoding[list[tuple[int, float]]]:
    """(length, score) for the lengths visited, the best first.

    The paper's walk, up from 8 and then down, probes one length a pass. Here every length that the walk
    is sure to reach shares a pass, and the result is the same. `frame` must have no cache: a
    context that saw one length misleads the model about the others.
    """
    start = min(_START, longest)
    scores: dict[int, float] = {}
    while True:
        visited, wanted = _walk(scores, start, min(longest, MAX_LENGTH))
        if not wanted or (visited and is_late()):
            return sorted(((length, scores[length]) for length in visited), key=lambda pair: -pair[1])
        readings = yield [Query(frame, (mask,) * length, range(length)) for length in wanted]
        for length, reading in zip(wanted, readings, strict=True):
            confidence = statistics.fmean(math.exp(choices[0][1]) for choices in reading.choices)
            scores[length] = confidence / length_bias(length)


def length_bias(length: int) -> float:
    """How confident a model is at this length whatever the hole. The constants are the paper's."""
    return math.exp(-1.77 * length) + 0.56 * math.exp(-0.06 * length) + 0.24


def _walk(scores: dict[int, float], start: int, longest: int) -> tuple[list[int], list[int]]:
    """The lengths that the walk visits, as far as `scores` tells, and those that it needs next."""
    visited, wanted = ([start], []) if start in scores else ([], [start])
    best = scores.get(start, 0.0)
    for lengths in (range(start + 1, longest + 1), range(start - 1, 0, -1)):
        failures = 0
        for length in lengths:
            if length not in scores:
                wanted.append(length)
            else:
                visited.append(length)
            if scores.get(length, 0.0) > best:
                best, failures = scores[length], 0
            elif (failures := failures + 1) == _PATIENCE:
                break
    return visited, wanted

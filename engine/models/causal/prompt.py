"""Lays a canvas out for a causal model.

    plain:                passages prefix | typed FILLING tail \\n the first tokens below
    fill in the middle:   passages <prefix> prefix <suffix> below <middle> | typed FILLING \\n <end>
    the same, mid-line:   passages <prefix> prefix <suffix> tail \\n below <middle> | typed FILLING <end>

What is left of the bar stays the same along a line, and is cached.
"""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import Canvas
from spanfill.engine.models.markers import under_comments

LEAD_IN_TOKENS = 32  # on the tuning lines, 14 chose the right candidate less often
_LEAD_IN_CHARACTERS = 16 * LEAD_IN_TOKENS
# Shares of the budget. Chosen, not fitted.
_LEAST_WINDOW, _MOST_WINDOW = 0.6, 1.6
_PINNED_SHARE, _SUFFIX_SHARE = 1 / 6, 1 / 2


@dataclass(frozen=True)
class Prompt:
    cached: Sequence[int]
    stem: Sequence[int]  # up to the last word that is typed; never empty
    word: str  # the model writes it again, since a filling may change its tokens
    tail: str  # what is scored with a filling
    below: str  # from the line break on
    end: tuple[int, ...] = ()  # the token that closes a middle


def prompt_for(vocabulary: CausalVocabulary, canvas: Canvas, budget: int) -> Prompt:
    above, markers = _above(vocabulary, canvas, budget), vocabulary.markers
    has_files = bool(markers and markers.file in vocabulary.added)
    if not has_files:
        above = under_comments(canvas) + above
    if markers is None:
        # The line break joins the indentation after it, or the punctuation before it.
        settled, rest = vocabulary.split_last_word(above)
        *cached, last = vocabulary.start, *settled
        known, word = vocabulary.split_last_word(rest + canvas.typed)
        below = canvas.suffix[:_LEAD_IN_CHARACTERS].rstrip() or "\n"
        return Prompt(cached, [last, *known], word, canvas.tail, below)
    suffix = canvas.tail + canvas.suffix if canvas.tail else canvas.suffix.removeprefix("\n")
    below = vocabulary.decode(vocabulary.encode(suffix)[: int(budget * _SUFFIX_SHARE)]).decode(
        errors="ignore"
    )
    files = [(one.path, one.text) for one in canvas.passages if has_files]
    parts = markers.parts(above, below, canvas.path * has_files, files)
    *cached, middle = (
        token
        for text, is_mark in parts
        for token in ([vocabulary.added[text]] if is_mark else vocabulary.encode(text))
    )
    if vocabulary.start not in vocabulary.ends:  # the model has a token of its own for a text's start
        cached.insert(0, vocabulary.start)
    known, word = vocabulary.split_last_word(canvas.typed)
    return Prompt(cached, [middle, *known], word, "", "" if canvas.tail else "\n", (vocabulary.stop,))


def _above(vocabulary: CausalVocabulary, canvas: Canvas, budget: int) -> str:
    lines = canvas.prefix.split("\n")
    start = _window_start(vocabulary, lines, budget)
    far = [row for row in canvas.pinned if row < start]
    pinned = sorted(far[: _fitting(vocabulary, [lines[row] for row in far], budget * _PINNED_SHARE)])
    return "\n".join([*(lines[row] for row in pinned), *lines[start:]])


def _window_start(vocabulary: CausalVocabulary, lines: Sequence[str], budget: int) -> int:
    """Of the lines about a budget up, the one with the least hash. It stays so while the cursor moves on."""
    least, most = (
        _fitting(vocabulary, lines[::-1], budget * share) for share in (_LEAST_WINDOW, _MOST_WINDOW)
    )
    if most == len(lines):
        return 0
    rows = range(len(lines) - max(most, 1), len(lines) - max(least, 1) + 1)
    return min(
        rows, key=lambda row: (not lines[row].strip(), zlib.crc32(lines[row].encode(errors="replace")))
    )


def _fitting(vocabulary: CausalVocabulary, lines: Sequence[str], tokens: float) -> int:
    """How many of the first lines fit."""
    totals = itertools.accumulate(len(vocabulary.encode(f"\n{line}")) for line in lines)
    return sum(1 for _ in itertools.takewhile(lambda total: total <= tokens, totals))

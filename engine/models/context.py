"""Cuts a canvas's context to a budget of tokens, with a run of masks in place of the hole.

Adapters are trained on this layout, so a change to it changes CANVAS_VERSION.
"""

from dataclasses import dataclass

from spanfill.engine.models.interface import Canvas
from spanfill.engine.models.vocabulary import ByteVocabulary

GAP_MASKS = 8
# The budget is divided by these for the most that each part may take. Chosen, not fitted.
_PINNED_PART, _SUFFIX_PART = 5, 3


@dataclass(frozen=True)
class ContextTokens:
    tokens: tuple[int, ...]
    gaps: tuple[int, ...]  # where each run of masks starts; training cuts several holes in one context


def context_tokens(vocabulary: ByteVocabulary, pieces: list[str]) -> ContextTokens:
    """`pieces` is the text before, between and after the holes."""
    tokens, gaps = [vocabulary.start, *vocabulary.encode(pieces[0])], []
    for piece in pieces[1:]:
        gaps.append(len(tokens))
        tokens += [vocabulary.mask] * GAP_MASKS + vocabulary.encode(piece)
    return ContextTokens((*tokens, vocabulary.stop), tuple(gaps))


def fit(vocabulary: ByteVocabulary, canvas: Canvas, budget: int) -> ContextTokens:
    """Cuts the context to about `budget` tokens: pinned lines, then the nearest lines."""
    above = canvas.prefix.split("\n")
    below = canvas.suffix.split("\n")

    def take(lines: list[str], allowance: int) -> tuple[int, int]:
        """How many of `lines` fit, and their cost."""
        spent = 0
        for count, line in enumerate(lines):
            cost = vocabulary.count(line) + 1
            if spent + cost > allowance:
                return count, spent
            spent += cost
        return len(lines), spent

    left = budget - GAP_MASKS - 2
    _, suffix_share = take(below, left // _SUFFIX_PART)
    near_count, spent = take(above[::-1], left - suffix_share)
    rows = set(range(len(above) - near_count, len(above)))
    if far := [row for row in canvas.pinned if row not in rows]:
        pinned_count, pinned_cost = take([above[row] for row in far], budget // _PINNED_PART)
        near_count, spent = take(above[::-1], left - suffix_share - pinned_cost)
        rows = {*canvas.pinned[: canvas.pinned.index(far[0])], *far[:pinned_count]}
        rows.update(range(len(above) - near_count, len(above)))
        spent += pinned_cost
    below_count, _ = take(below, left - spent)
    prefix = "\n".join(above[row] for row in sorted(rows))
    suffix = "\n".join(below[:below_count])
    return context_tokens(vocabulary, [prefix, suffix])

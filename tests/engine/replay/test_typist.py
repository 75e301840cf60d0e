from dataclasses import replace
from pathlib import Path

import pytest

from spanfill.engine.replay.blocks import AddedBlock
from spanfill.engine.replay.figures import FIGURES, estimate
from spanfill.engine.replay.typist import TypingCounts, type_block
from spanfill.engine.syntax.languages import language_for_id

TEXT = "  a = one()\n\n  # note\n  b = two(a)\n  c = 3"
BLOCK = AddedBlock(Path(), "", "", "", language_for_id("python"), "", TEXT, "", (1, 0, 0, 1, 1))
UNAIDED = TypingCounts(characters=24, keys=24)


@pytest.mark.parametrize(
    ("offers", "counts"),
    [
        ({}, {}),
        ({"one": ["one("]}, {"keys": 21, "offers": 1, "right_offers": 1}),
        ({"a = ": ["a = one()"]}, {"keys": 16, "offers": 1, "right_offers": 1, "in_whole_lines": 9}),
        # A wrong suggestion stays on screen while the keys agree with it, and hides a right one.
        ({"a = ": ["a = only()"], "one": ["one()"]}, {"offers": 1}),
        ({"b = ": ["b = two(a)\n  c = 4"]}, {"offers": 1, "block_offers": 1}),
        (
            {"b = ": ["b = ", "(a)\n  c = 3"]},
            {"keys": 14, "in_whole_lines": 12, "in_blocks": 12}
            | dict.fromkeys(("offers", "right_offers", "block_offers", "right_block_offers"), 1),
        ),
    ],
)
def test_what_counts(offers, counts):
    by_offset = {TEXT.index(start): parts for start, parts in offers.items()}
    assert type_block(BLOCK, lambda offset: by_offset.get(offset, ())) == replace(UNAIDED, **counts)


def test_the_uncertainty_comes_from_how_blocks_differ():
    alike, unlike = ([TypingCounts(100, keys) for keys in both] for both in ((50, 50), (40, 60)))
    assert [str(estimate(FIGURES[0], one)) for one in (alike, unlike)] == ["50.0% ±0.0", "50.0% ±19.6"]
    assert estimate(FIGURES[1], alike) is None

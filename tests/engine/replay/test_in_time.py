"""The typist who does not wait, on a clock that only the scripted model moves."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from spanfill.engine.files.settings import Settings
from spanfill.engine.replay.blocks import AddedBlock
from spanfill.engine.replay.replayer import BlockHoles, saved_in_time
from spanfill.engine.syntax.languages import language_for_id
from tests.scripted import ScriptedDenoiser

BLOCK = AddedBlock(Path(), "", "", "a.py", language_for_id("python"), "", "x = compute(1)", "\n", (1,))
NO_PROJECT = SimpleNamespace(index=SimpleNamespace(elsewhere=lambda *_: None))


@pytest.mark.parametrize(
    ("seconds", "saved"),
    [
        ({"x = ": 0.19}, 9),
        ({"x = ": 0.21}, 0),
        ({"x =": 0.3, "x = ": 0.15}, 0),  # the key before ran over
        ({"x": 0.3, "x = ": 0.15}, 9),  # and here the engine has caught up since
        ({"": 0.9, "x = ": 0.15}, 9),
    ],
)
def test_only_an_answer_that_comes_before_the_next_key_counts(seconds, saved):
    spent = []

    def answer(request):
        spent.append(seconds.get(request.canvas.typed, 0))
        return ["compute(1)"] * (request.canvas.typed == "x = ")

    holes = BlockHoles(BLOCK, NO_PROJECT)
    assert saved_in_time(holes, ScriptedDenoiser(answer), Settings(), lambda: sum(spent)) == saved

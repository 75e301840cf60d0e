"""What was released keeps working. Anything may be added, and no line of released/surface.txt may be lost.

The files in released/ come from version 0.1.0, and are never made again. Its `spanfill train` made the
adapter, for a two-layer model with random weights, from files whose every line is `value = 42`.
"""

import json

import pytest

from tests.project import surface

# A default may get better. The setting has to stay, and a file that gives the old value keeps its meaning.
NEW_DEFAULTS = {"settings: context_tokens = 384": "settings: context_tokens = 0"}


@pytest.fixture(scope="module", autouse=True)
def home():
    with surface.released_home():
        yield


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_that_was_released_is_gone(part):
    lines = (surface.RELEASED / "surface.txt").read_text().splitlines()
    released = {NEW_DEFAULTS.get(line, line) for line in lines if line.startswith(f"{part}: ")}
    assert released
    assert sorted(released - surface.facts_of(part)) == []


def test_format_1_settings_open_without_complaint_and_their_adapter_writes_what_it_learnt():
    done = surface.fill_line()
    assert [line for line in done.stderr.splitlines() if "spanfill.toml" in line] == []
    assert surface.TYPED + json.loads(done.stdout)["text"] == "value = 42"

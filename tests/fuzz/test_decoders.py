import pytest

from spanfill.engine.files.settings import Settings, load_settings
from tests.fuzz.decoders import SEEDS, TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_seed_cut_off_anywhere_raises_only_documented_errors(name):
    cuts = [seed[:size] for seed in SEEDS[name] for size in range(len(seed) + 1)]
    assert [TARGETS[name](cut) for cut in cuts] == [None] * len(cuts)


@pytest.mark.parametrize("key", ["version", "threads", "effort"])
def test_a_number_too_long_to_print_is_a_problem_and_no_crash(key, tmp_path):
    (tmp_path / "spanfill.toml").write_text(f"{key} = 0x{'f' * 5000}\n")
    settings, problems = load_settings(tmp_path)
    assert (settings, len(problems)) == (Settings(), 1)

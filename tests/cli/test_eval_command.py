import json
import subprocess
import tomllib

import pytest

from spanfill.cli import eval as eval_command
from spanfill.cli.main import main
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.settings import Settings
from spanfill.engine.replay.figures import FIGURES, difference
from spanfill.engine.replay.typist import TypingCounts
from spanfill.training.correction import is_improvement
from tests.scripted import ScriptedDenoiser, TokenDenoiser

OLD = "import os\n\n\ndef first():\n    return 1\n\n\ndef last():\n    return 3\n"
BLOCK = "def second():\n    # two\n    value = 2\n    return value\n\n\n"
NEW = OLD.replace("os", "sys").replace("def last", f"{BLOCK}def last").replace("3", "30")


def commit(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "-A"], [*identity, "commit", "-m", "change"]):
        subprocess.run(["git", "-C", folder, *command], check=True, capture_output=True)


@pytest.fixture
def denoiser(monkeypatch):
    scripted = ScriptedDenoiser(lambda request: ["return value"] * request.canvas.prefix.endswith("= 2\n"))
    monkeypatch.setattr(eval_command, "open_denoiser", lambda *_, **__: scripted)
    return scripted


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_block_is_typed_in_its_parent_commit_and_nothing_is_changed(tmp_path, denoiser, capsys, line_end):
    commit(tmp_path, {"app.py": OLD.replace("\n", line_end), "lib.py": "def second_helper():\n    pass\n"})
    commit(tmp_path, {"app.py": NEW.replace("\n", line_end), "lib.py": "def second_later():\n    pass\n"})
    (tmp_path / "lib.py").write_text("def second_unsaved():\n    pass\n")
    before = contents(tmp_path)
    assert main(["eval", str(tmp_path), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    (run,) = answer["runs"]
    assert (answer["version"], run["model"], run["partner"], run["characters"]) == (1, "scripted", "none", 34)
    assert (run["keys_saved"], run["in_whole_lines"], run["in_blocks"]) == (11 / 34, 12 / 34, 0)
    seen = " ".join(
        str(request.canvas) + str(request.poll(["second_"])) for request in denoiser.requests if request.poll
    )
    assert "import sys" in seen and "helper" in seen
    assert not any(word in seen for word in ("return 30", "later", "unsaved"))
    assert contents(tmp_path) == before
    assert 0 < run["median_ms"] <= run["p90_ms"]


def test_repeated_flags_give_a_column_each(tmp_path, denoiser, capsys):
    commit(tmp_path, {"app.py": OLD})
    commit(tmp_path, {"app.py": NEW})
    assert main(["eval", str(tmp_path), "--adapter", "a", "--adapter", "b"]) == 0
    assert capsys.readouterr().out.partition("Keys saved")[2].split()[:2] == ["32.4%", "32.4%"]


def grow(folder, commits):
    """Each commit inserts a function into a file that is long enough to vote."""
    text = "".join(f"setting_{number} = {number} * {number}\n" for number in range(200))
    for number in range(commits + 1):
        text = f"def f{number}(a):\n    b = a\n    return b\n\n\n{text}"
        commit(folder, {"app.py": text})
    return text


def test_the_settings_to_paste_are_those_that_are_better_beyond_chance(tmp_path, monkeypatch, capsys):
    def opened(settings, *_, **__):
        knows = settings.model == "good"
        return ScriptedDenoiser(lambda one: ["return b"] * (knows and one.canvas.prefix.endswith("= a\n")))

    monkeypatch.setattr(eval_command, "open_denoiser", opened)
    grow(tmp_path, 5)
    assert main(["eval", str(tmp_path), "--model", "bad", "--model", "good", "--partner", "none"]) == 0
    printed = capsys.readouterr().out
    assert "*" in printed.partition("Keys saved")[2].splitlines()[0]
    pasted = tomllib.loads(printed.partition("spanfill.toml:")[2])
    assert (pasted["model"], pasted["partner"]) == ("good", "none")


def test_a_difference_is_judged_hunk_by_hunk():
    def gain(*more):
        baseline = [TypingCounts(100, keys) for keys in (20, 90, 40, 70, 30, 80)][: len(more)]
        better = [TypingCounts(100, one.keys - saved) for one, saved in zip(baseline, more, strict=True)]
        return difference(FIGURES[0], better, baseline)

    assert gain(2, 3, 2, 1, 2, 2) == pytest.approx((0.02, 0.00664), abs=1e-4)  # as a paired t-test has it
    assert gain(2, 3, 2, 1, 2, 2).is_beyond_chance
    assert not gain(15, -9, 8, -6, 2, 2).is_beyond_chance
    assert not gain(9, 9).is_beyond_chance


@pytest.mark.parametrize(
    ("keys", "right", "is_kept"),
    [
        ((44, 53, 47, 54, 46, 53), 15, False),  # half a point of keys, which may be chance
        ((46, 47, 46, 45, 46, 47), 15, True),
        ((46, 47, 46, 45, 46, 47), 13, False),  # too few are right
    ],
)
def test_a_correction_has_to_gain_beyond_chance(keys, right, is_kept):
    in_use = [TypingCounts(100, 50, offers=20, right_offers=16)] * len(keys)
    corrected = [TypingCounts(100, count, offers=20, right_offers=right) for count in keys]
    assert is_improvement(corrected, in_use) == is_kept


def test_a_correction_silences_a_model_that_is_sure_and_wrong(tmp_path, monkeypatch, capsys):
    boaster = TokenDenoiser("launch", "(", "everything", ")")
    monkeypatch.setattr(eval_command, "open_denoiser", lambda *_, **__: boaster)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    hole = Hole(grow(tmp_path, 4) + "x = ", "\n", "python")

    def is_shown(**settings):
        return Completer(boaster, Settings(**settings)).complete(hole).show

    def calibrated():
        assert main(["eval", str(tmp_path), "--calibrate", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["runs"]

    assert is_shown()
    before, after = calibrated()
    assert (before["right"], after["suggestions"], after["correction"]) == (0, 0, "kept")
    assert (is_shown(), is_shown(adapter="another")) == (False, True)
    assert calibrated()[1]["correction"] == "dropped"  # the one in use is as good
    assert not is_shown()


def test_calibrating_needs_several_commits_and_one_combination(tmp_path, denoiser, capsys):
    grow(tmp_path, 1)
    assert main(["eval", str(tmp_path), "--calibrate"]) == 2
    assert main(["eval", str(tmp_path), "--calibrate", "--model", "a", "--model", "b"]) == 2
    *_, few, many = capsys.readouterr().err.splitlines()
    assert "4 commits" in few and "one model" in many


@pytest.mark.parametrize("history", ["none", "empty", "one commit", "excluded"])
def test_with_no_usable_history_it_says_so(tmp_path, denoiser, capsys, history):
    if history == "empty":
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    elif history != "none":
        commit(tmp_path, {"app.py": OLD, "spanfill.toml": 'exclude = ["app.py"]\n'})
    if history == "excluded":
        commit(tmp_path, {"app.py": NEW})
    assert main(["eval", str(tmp_path)]) == 2
    assert "history" in capsys.readouterr().err
    assert denoiser.requests == []

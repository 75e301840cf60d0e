import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from spanfill.cli.batch import pipeline
from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.result import Repair
from tests.cli.batch.common import BROKEN, FIXED, command


def reported(repair, *arguments):
    return {
        name: entry["status"] for name, entry in repair(*arguments, "--output-format", "json").files.items()
    }


def test_folders_obey_gitignore_excludes_and_secrets(repair, write):
    write(".gitignore", "build/\n*_gen.py\n")
    write("src/.gitignore", "!kept_gen.py\n")
    write("spanfill.toml", 'exclude = ["private"]\n')
    left_out = ["build/a.py", "a_gen.py", "private/a.py", "old/a.py", "node_modules/a.py", "secrets.py"]
    for name in ["src/a.py", "src/kept_gen.py", "notes.txt", *left_out]:
        write(name, BROKEN)
    assert reported(repair, "--exclude", "old/*") == {"src/a.py": "broken", "src/kept_gen.py": "broken"}
    assert reported(repair, *left_out, "--exclude", "old/*") == {
        **dict.fromkeys(["build/a.py", "a_gen.py", "node_modules/a.py"], "broken"),
        **dict.fromkeys(["private/a.py", "old/a.py", "secrets.py"], "skipped"),
    }


def test_a_secret_is_not_shown_by_any_route(repair, write, tree):
    secret = write("credentials.json", '{"key": "canary-71" "other": 1}')
    (tree / "innocent.json").symlink_to(secret.name)
    piped = ["-", "--stdin-filename", secret.name]
    for arguments in (["."], [secret], ["innocent.json"], piped):
        run = repair(*arguments, "--diff", "--unsafe-fixes", "-v", stdin=secret.read_bytes())
        assert run.code == 0 and "canary" not in run.out + run.err


def test_another_projects_exclude_setting_holds(repair, write):
    write("../other/spanfill.toml", 'exclude = ["/private"]\n')
    write("../other/private/a.py", BROKEN)
    assert repair("../other").code == 0 and repair("../other/private/a.py").code == 0


ROUTES = [
    ["."],
    ["svc"],
    ["svc/data"],
    ["svc/data/a.py"],
    ["link.py"],
    ["-", "--stdin-filename", "svc/data/a.py"],
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("settings", "code"), [('exclude = ["/data"]', 0), ('exclude = ["/data"', 2), ('exclude = "/data"', 2)]
)
def test_a_subprojects_settings_hold_on_every_route(repair, write, tree, route, settings, code):
    write("svc/spanfill.toml", settings)
    private = write("svc/data/a.py", f"canary = 1; {BROKEN}")
    (tree / "link.py").symlink_to(private)
    shown = repair(*route, "--diff", "-v", stdin=private.read_bytes())
    assert shown.code == code and "canary" not in shown.out + shown.err
    assert ("svc/spanfill.toml" in shown.err) == bool(code)
    assert repair(*route, "--fix").code == code and private.read_text().endswith(BROKEN)


def test_broken_settings_stop_only_their_own_folder_and_can_be_repaired(repair, write):
    settings = write("svc/spanfill.toml", 'exclude = ["data", "old"\n')
    locked, other = write("svc/a.py", BROKEN), write("data/a.py", BROKEN)
    assert reported(repair, "--fix") == {"data/a.py": "fixed", "svc": "failed"}
    assert (locked.read_text(), other.read_text()) == (BROKEN, FIXED)
    assert reported(repair, settings) == {"svc/spanfill.toml": "broken"}


def test_broken_settings_in_an_excluded_folder_are_no_failure(repair, write):
    write("fixtures/spanfill.toml", "[")
    run = repair("--exclude", "fixtures")
    assert run.code == 0 and "spanfill.toml" not in run.err


def test_a_hidden_schema_is_not_read(repair, write):
    write("apiKey.json", '{"type": "canary"}')
    run = repair(write("a.json", "{}"), "--schema", "apiKey.json")
    assert run.code == 2 and "secret file" in run.err and "canary" not in run.out + run.err


def test_check_copies_hidden_files_privately_and_never_changes_them(repair, write, tree):
    write("svc/spanfill.toml", 'exclude = ["data"]')
    private, note = write("svc/data/a.py", f"canary = 1; {BROKEN}"), tree.parent / "modes"
    write("a.py", FIXED)
    check = f"ls -ld ../.. > {note}; cat a.py; {sys.executable} svc/data/a.py"
    run = repair("--fix", "--unsafe-fixes", "--check", check, "--check-seconds", "4")
    assert run.code == 1 and "canary" not in run.out + run.err and private.read_text().endswith(BROKEN)
    assert note.read_text().startswith("drwx------")


def test_check_removes_its_copy_when_told_to_stop(write, tree):
    write("a.py", BROKEN)
    (scratch := tree.parent / "scratch").mkdir()
    arguments = command("--no-model", "--check", "kill $PPID; sleep 30")
    run = subprocess.run(arguments, env=os.environ | {"TMPDIR": str(scratch)})
    assert (run.returncode, os.listdir(scratch)) == (143, [])


def test_overlapping_paths_give_each_file_once(repair, write, tree):
    write("src/deep/a.py", BROKEN)
    write("src/b.py", "x = 1\n")
    (tree / "link.py").symlink_to("src/deep/a.py")
    run = repair("--fix", ".", "src", "src/deep/", "link.py", tree / "src/deep/a.py", "src/../src/b.py")
    assert (run.code, run.err) == (0, "2 files: 1 clean, 1 fixed.\n")


def test_a_named_script_is_known_by_its_first_line(repair, write):
    script = write("tool", f"#!/usr/bin/env python3\n{BROKEN}")
    write("notes.txt", "(")
    assert reported(repair, "tool", "notes.txt", "--fix") == {"tool": "fixed", "notes.txt": "skipped"}
    assert script.read_text().endswith(FIXED)


def test_an_unreadable_file_or_folder_is_named(repair, write, tree, monkeypatch):
    write("locked/a.py", BROKEN)
    (tree / "loop.py").symlink_to("loop.py")
    real = os.scandir

    def scandir(path):  # no mode keeps the superuser out
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        run = repair()
    assert run.code == 1 and "locked: skipped: unreadable: Permission denied" in run.out
    assert "loop.py: skipped" in run.out


@pytest.mark.parametrize(
    ("name", "given", "printed", "code"),
    [
        ("a.py", BROKEN, FIXED, 0),
        ("a.py", FIXED, FIXED, 0),
        ("a.py", "", "", 0),
        ("a.json", '{"a": [1', '{"a": [1', 1),
        ("a.py", "\0(", "\0(", 0),
        (".env", "KEY=(", "KEY=(", 0),
    ],
)
def test_as_a_filter_the_text_always_comes_out(repair, tree, name, given, printed, code):
    run = repair("-", "--stdin-filename", name, "--fix", stdin=given.encode())
    assert (run.out, run.code) == (printed, code) and not os.listdir(tree)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.py", "missing.py"], "missing.py: no such file"),
        (["-"], "needs --stdin-filename"),
        (["-", "a.py", "--stdin-filename", "a.py"], "other paths"),
        (["a.py", "--stdin-filename", "a.py"], "goes with `-`"),
        ([".", "--stdin-filename", "a.py"], "goes with `-`"),
        (["--check", " "], "needs a command"),
        (["--check", "false", "--ray", "auto"], "--ray"),
        (["--schema", "missing.json"], "--schema missing.json: unreadable"),
        (["--schema", "a.py"], "not a JSON Schema"),
        (["--model", "modernbert-base"], "--no-model"),
    ],
)
def test_bad_usage_changes_nothing(repair, write, arguments, message):
    path = write("a.py", BROKEN)
    run = repair(*arguments, "--fix")
    assert (run.code, run.out) == (2, "") and message in run.err and path.read_text() == BROKEN


def test_clean_files_never_load_torch(write):
    for name, text in {
        "a.py": "x = 1\n",
        "a.js": "f();\n",
        "a.json": "{}",
        "a.h": "API int f(void) X;",
    }.items():
        write(name, text)
    forbid = "sys.modules['torch'] = None\nimport spanfill.engine.denoisers as d\nd.open_denoiser = None"
    run = subprocess.run(command("--fix", before=forbid), capture_output=True, text=True)
    assert run.returncode == 0 and run.stderr.startswith("4 files: ")


def test_the_pre_commit_hook_fixes_the_files_that_it_is_given(repair, write):
    (hook,) = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    staged, unstaged = write("a.py", BROKEN), write("b.py", BROKEN)
    assert hook["entry"] == "spanfill repair" and repair(*hook["args"], "a.py").code == 0
    assert (staged.read_text(), unstaged.read_text()) == (FIXED, BROKEN)


@pytest.mark.parametrize(
    ("cause", "words", "code"), [(SkipCause.FOREIGN, "a conflict", 0), (SkipCause.CONFLICT, "a template", 1)]
)
def test_the_cause_of_a_skip_decides_the_exit_code_whatever_its_words(
    repair, write, monkeypatch, cause, words, code
):
    monkeypatch.setattr(
        pipeline, "diagnose", lambda text, *_, **__: Repair.unchecked(text, Unchecked(cause, words))
    )
    write("a.py", "x = 1\n")
    assert repair().code == code

"""What the index gives out of other files."""

import subprocess
from pathlib import Path

import pytest

from spanfill.engine.files.settings import Settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import language_for_id
from tests.engine.files.secret_samples import leaks, samples

PYTHON = language_for_id("python")
LOCAL = "def zorvel(customer):\n    return customer\n"


def given_out(index, path, language=PYTHON):
    shelves = index.elsewhere(path, language) or ()
    texts = [
        bytes(f.text).decode()
        for s in shelves
        for f, counts in zip(s.files, s.counts, strict=False)
        if counts
    ]
    return "\n".join(texts)


@pytest.fixture
def opened(tmp_path):
    indexes = []

    def opened(*roots):
        indexes.append(WorkspaceIndex([tmp_path / root for root in roots], Settings()))
        indexes[-1].start()
        assert indexes[-1].wait(60)
        return indexes[-1]

    yield opened
    for index in indexes:
        index.close()


def test_no_secret_is_in_a_text(tmp_path, write, opened):
    cases = [(language_for_id(name), text, secret) for name, text, secret in samples(seed=9, rounds=1)]
    cases = [case for case in cases if case[0].extensions]
    write({f"m{n}{language.extensions[0]}": text for n, (language, text, _) in enumerate(cases)})
    index = opened(".")
    given = {language: given_out(index, tmp_path / "new", language) for language, _, _ in cases}
    assert 'def f(a, b="\0"):' in given[PYTHON]
    assert [text for language, text, secret in cases if leaks(secret, given[language])] == []


@pytest.mark.parametrize(
    ("name", "origin"),
    [("app/local.py", None), ("other/local.py", None), ("loose/local.py", None), ("app/link.py", None),
     ("cell", "app/local.ipynb")],
)  # fmt: skip
def test_an_ignored_buffer_gives_nothing_out(tmp_path, write, opened, name, origin):
    write({f"{folder}/.gitignore": "local.*\nlink.py\n" for folder in ("app", "other", "loose")})
    write({"app/.git/HEAD": "", "other/.git/HEAD": "", "target.py": LOCAL})
    (tmp_path / "app/link.py").symlink_to("../target.py")
    index = opened("app")
    path = Path(name) if origin else tmp_path / name
    index.update(path, lambda: LOCAL, language=PYTHON, origin=origin and tmp_path / origin)
    index.update(tmp_path / "other/tracked.py", lambda: "def shared(): pass\n")
    assert index.wait(60)
    given = given_out(index, tmp_path / "app/new.py")
    assert "shared" in given and "zorvel" not in given


def test_an_open_file_is_taken_back_once_git_ignores_it(tmp_path, write, opened):
    index = opened(".")
    index.update(tmp_path / "local.py", lambda: LOCAL)
    assert index.wait(60) and "zorvel" in given_out(index, tmp_path / "new.py")
    write({".gitignore": "local.py\n"})
    assert index.wait(60) and given_out(index, tmp_path / "new.py") == ""


def test_an_ignored_folder_serves_only_itself_and_only_if_it_alone_is_open(tmp_path, write, opened):
    write({".git/HEAD": "", ".gitignore": "scratch/\n", "scratch/a.py": LOCAL})
    alone, beside = opened("scratch"), opened(".", "scratch")
    assert "zorvel" in given_out(alone, tmp_path / "scratch/b.py")
    assert given_out(alone, tmp_path / "new.py") == given_out(beside, tmp_path / "new.py") == ""


def test_a_worktree_obeys_its_repositorys_excludes(tmp_path, write, opened):
    write({"main/a.py": "", "listed": "second.py\n"})
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (
        ["init"],
        [*identity, "commit", "--allow-empty", "-m", "Start"],
        ["config", "core.excludesFile", str(tmp_path / "listed")],
        ["worktree", "add", "../tree"],
    ):
        subprocess.run(["git", *command], cwd=tmp_path / "main", check=True, capture_output=True)
    write({"main/.git/info/exclude": "first.py\n", "tree/first.py": LOCAL, "tree/second.py": LOCAL})
    assert given_out(opened("tree"), tmp_path / "tree/new.py") == ""

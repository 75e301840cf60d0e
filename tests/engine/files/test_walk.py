import os
import subprocess
from pathlib import Path

import pytest

from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.walk import is_ignored, walk


def listed(folder, exclude=(), **options):
    paths = walk(folder, PrivacyGate([folder], {"exclude": exclude}), **options)
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.name != ".gitignore")


@pytest.mark.parametrize(
    "rules",
    [
        {".gitignore": "build/\n*.log\n!keep.log\n"},
        {".gitignore": "/a.py\nsrc/*.log\n"},
        {".gitignore": "*\n!*/\n!*.py\n"},
        {".gitignore": "build\n!build/a.py\n"},
        {".gitignore": "build/*\n!build/a.py\n"},
        {".gitignore": "build/**\n!build/a.py\n"},
        {".gitignore": "*.log\n", "src/.gitignore": "!x.log\n/a.py\n"},
        {".gitignore": "build/\n", "src/.gitignore": "!build/\n"},
        {".gitignore": "\ufeffa.py\r\n# x.log\r\nbad\\\r\n[z-a]\r\n!\r\nkeep.log  \r\n"},
        {".git/info/exclude": "src/**/a.py\n"},
    ],
)
def test_agrees_with_git(tmp_path, write, rules):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    names = [
        f"{f}{name}" for f in ("", "src/", "build/", "src/build/") for name in ("a.py", "x.log", "keep.log")
    ]
    write(dict.fromkeys(names, "") | rules)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    kept = sorted(set(subprocess.check_output(command, cwd=tmp_path, text=True).split()) & set(names))
    assert listed(tmp_path) == kept
    assert sorted(name for name in names if not is_ignored(tmp_path / name, tmp_path)) == kept
    assert listed(tmp_path / "src") == [name[4:] for name in kept if name.startswith("src/")]


def test_a_named_folder_is_walked_though_ignored(tmp_path, write):
    write({".git/HEAD": "", ".gitignore": "build/\n", "build/a.py": ""})
    assert listed(tmp_path / "build") == ["a.py"]


def test_ignore_files_count_without_a_repository_and_in_utf16(tmp_path, write):
    write({".gitignore": "a.py\r\n".encode("utf-16"), "a.py": "", "b.py": ""})
    assert listed(tmp_path) == ["b.py"]


def test_the_users_own_ignore_file(tmp_path, write, monkeypatch):
    write({"home/.gitconfig": "[core]\nexcludesFile = ~/mine\n", "home/mine": "a.py\n"})
    write({"project/.git/HEAD": "", "project/a.py": "", "project/b.py": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    assert listed(tmp_path / "project") == ["b.py"]


def test_secrets_excludes_and_installed_packages_are_left_out(tmp_path, write):
    write(dict.fromkeys(["a.py", ".env", "private/b.py", "node_modules/c.js", "env/pyvenv.cfg"], ""))
    for link, target in {
        "s.py": ".env",
        "p.py": "private/b.py",
        "public": "private",
        "same.py": "a.py",
    }.items():
        (tmp_path / link).symlink_to(target)
    assert listed(tmp_path, exclude=["private"]) == ["a.py", "same.py"]
    assert listed(tmp_path, skip_folder=lambda _: False, wanted=lambda n: ".js" in n) == ["node_modules/c.js"]


def test_paths_keep_their_spelling(tmp_path, write, monkeypatch):
    write({"src/a.py": "", "src/gen/b.py": ""})
    monkeypatch.chdir(tmp_path)
    assert list(walk(Path("src"), PrivacyGate([Path()], {"exclude": ["src/gen"]}))) == [Path("src/a.py")]


def test_errors_are_reported_and_special_files_never_opened(tmp_path):
    os.mkfifo(tmp_path / ".gitignore")
    (tmp_path / "loop").symlink_to("loop")
    errors = []
    assert listed(tmp_path) == ["loop"]
    assert listed(tmp_path / "gone", on_error=lambda path, error: errors.append(path)) == []
    assert errors == [tmp_path / "gone"]

"""Lists a folder's files, without those that git ignores or the privacy gate hides."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from spanfill.engine.files.git import ask_git
from spanfill.engine.files.privacy import Locked, PrivacyGate
from spanfill.engine.files.source import UnusableFile, read_source
from spanfill.engine.text.lines import LINE_BREAK

_Specs = tuple[GitIgnoreSpec, GitIgnoreSpec]  # for files, and for folders
# For each ignore file, its folder (with a final slash) and its patterns. A later file overrules an earlier.
_Rules = tuple[tuple[str, _Specs], ...]

_VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".jj", ".bzr"})
_INSTALLED = frozenset({"node_modules", "bower_components", "site-packages", "__pycache__", ".tox", ".nox"})
_MAX_IGNORE_BYTES, _GIT_SECONDS = 1 << 20, 5  # chosen, not fitted
# pathspec lets a pattern match a path's folders too, while git judges one entry at a time (`!*/` shows the
# difference). Ending both pattern and path in this mark leaves only the last name to match.
_END = "\0"


def is_installed(folder: Path) -> bool:
    """Whether a package manager or a tool fills this folder."""
    marks = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
    return folder.name in _INSTALLED or any(os.path.lexists(os.path.join(folder, mark)) for mark in marks)


def walk(
    folder: Path,
    gate: PrivacyGate,
    *,
    wanted: Callable[[str], object] = bool,
    skip_folder: Callable[[Path], bool] = is_installed,
    on_error: Callable[[Path, OSError], None] | None = None,
    on_locked: Callable[[Path, Locked], None] | None = None,
) -> Iterator[Path]:
    """Every entry below `folder` that is no folder and has a `wanted` name, in a fixed order.

    Paths start with `folder` as it is spelt. Links to files and special files are listed; links to folders
    are shown to `skip_folder`, and never followed. `on_locked` hears what broken settings keep out.
    A `folder` that git ignores is walked all the same, since the caller named it.
    """

    def is_open(path: Path, is_folder: bool) -> bool:
        reason = gate.hides(path, is_folder)
        if on_locked and isinstance(reason, Locked):
            on_locked(path, reason)
        return reason is None

    top = Path(os.path.realpath(folder))
    pending = [(folder, top, _inherited_rules(top))] if is_open(folder, True) else []
    while pending:
        spelt, real, rules = pending.pop()
        try:
            with os.scandir(real) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if on_error:
                on_error(spelt, error)
            continue
        rules = _with_own_rules(real, rules)
        inner = []
        for entry in entries:
            name, is_folder = entry.name, _is_folder(entry)
            if name in _VERSION_CONTROL or not (is_folder or wanted(name)):
                continue
            if _ignores(rules, real / name, is_folder):
                continue
            if not is_folder:
                if is_open(spelt / name, False):
                    yield spelt / name
            elif not skip_folder(real / name) and not entry.is_symlink() and is_open(spelt / name, True):
                inner.append((spelt / name, real / name, rules))
        pending += reversed(inner)


def is_ignored(path: Path, root: Path, skip_folder: Callable[[Path], bool] = is_installed) -> bool:
    """Whether git's rules or `skip_folder` keep a file out of `walk(root)`. Both paths are real."""
    rules, folder = _inherited_rules(root), root
    for name in path.relative_to(root).parts[:-1]:
        rules, folder = _with_own_rules(folder, rules), folder / name
        if name in _VERSION_CONTROL or _ignores(rules, folder, True) or skip_folder(folder):
            return True
    return _ignores(_with_own_rules(folder, rules), path, False)


def git_ignores(path: Path, is_folder: bool = False) -> bool:
    """By the rules of its own repository, wherever that is. Outside one, every `.gitignore` above counts."""
    if not path.is_absolute() or "\0" in str(path):
        return False
    for file in spellings_for_git(path / "any file" if is_folder else path):
        top = next((folder for folder in file.parents if os.path.lexists(folder / ".git")), Path(file.anchor))
        if is_ignored(file, top, skip_folder=lambda _: False):
            return True
    return False


def spellings_for_git(path: Path) -> set[Path]:
    """If `path` is a link, git may ignore either the link or its target."""
    return {Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))}


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of links
        return False


def _ignores(rules: _Rules, path: Path, is_folder: bool) -> bool:
    text = path.as_posix() + _END
    for base, specs in reversed(rules):
        if (verdict := specs[is_folder].check_file(text[len(base) :]).include) is not None:
            return verdict
    return False


def _inherited_rules(folder: Path) -> _Rules:
    """The rules of the folders above, up to the top of the repository."""
    line = [folder, *folder.parents]
    depth = next((depth for depth, parent in enumerate(line) if os.path.lexists(parent / ".git")), 0)
    rules: _Rules = ()
    for level in range(depth, 0, -1):
        rules = _with_own_rules(line[level], rules)
        if _ignores(rules, line[level - 1], True):
            rules = ()
    return rules


def _with_own_rules(folder: Path, rules: _Rules) -> _Rules:
    files = [os.path.join(folder, ".gitignore")]
    if os.path.islink(files[0]):  # git does not follow it either, and it could lead to a secret
        files = []
    if os.path.lexists(os.path.join(folder, ".git")):  # the rules above a repository do not apply in it
        rules, files = (), [*_repository_ignore_files(folder, os.path.expanduser("~")), *files]
    base = folder.as_posix().rstrip("/") + "/"
    return (*rules, *((base, _parsed(content)) for content in map(_content, files) if content))


def _content(path: str) -> str:
    try:
        return read_source(path, _MAX_IGNORE_BYTES).text
    except UnusableFile:
        return ""


@functools.lru_cache(maxsize=256)
def _parsed(content: str) -> _Specs:
    for_files: list[Any] = []  # the class of a pattern differs between releases of pathspec
    for_folders: list[Any] = []
    for line in LINE_BREAK.split(content):
        line = re.sub(r"(?<!\\) +$", "", line)
        glob = re.sub(r"/\*\*$", "/**/*", line.removesuffix("/"))
        try:
            patterns = GitIgnoreSpec.from_lines([glob + _END]).patterns
        except (ValueError, re.error):  # git passes over a bad line too
            continue
        for_folders += patterns
        for_files += () if line.endswith("/") else patterns
    return GitIgnoreSpec(for_files), GitIgnoreSpec(for_folders)


@functools.lru_cache(maxsize=1024)
def _repository_ignore_files(top: Path, home: str) -> tuple[str, str]:
    """The user's own ignore file, and `info/exclude`, which a worktree or a submodule keeps elsewhere."""

    def path_from(*arguments: str) -> str:
        return os.fsdecode(ask_git(top, *arguments, seconds=_GIT_SECONDS)).strip()

    config_folder = os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
    own = path_from("config", "--path", "core.excludesFile") or os.path.join(config_folder, "git", "ignore")
    moved = "" if (top / ".git").is_dir() else path_from("rev-parse", "--git-path", "info/exclude")
    return os.path.join(top, own), os.path.join(top, moved or ".git/info/exclude")

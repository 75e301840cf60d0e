"""Reads from a git history the lines that its commits rewrote, for next edits."""

import functools
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath

from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.files.git import run_git
from spanfill.engine.syntax.languages import Language, language_for_path

_PATTERNS = ("*.py", "*.js", "*.ts", "*.tsx", "*.go", "*.rs", "*.java")
_FILES_A_COMMIT = 4  # so that one sweeping commit does not fill a sample
_HUNK = re.compile(r"^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)
_PATH = re.compile(r"^\+\+\+ b/(.*?)\t?$", re.MULTILINE)
_VERSION = re.compile(r":\d+ \d+ \w+ (\w+) \w\0(.*?)\0")


@dataclass(frozen=True)
class FileChange:
    """What a commit did to one file. Rows are those of the new text, and run from the top."""

    clone: Path
    commit: str
    path: str
    rewrites: tuple[Change, ...] = ()  # in the hunks that have as many lines after as before
    whole_lines: tuple[Change, ...] = ()  # the hunks that add one line, or delete one

    @property
    def language(self) -> Language:
        language = language_for_path(self.path)
        assert language is not None
        return language

    def lines_after(self) -> list[str]:
        return _git(self.clone, "cat-file", "blob", f"{self.commit}:{self.path}").split("\n")

    def neighbours(self) -> list["FileChange"]:
        """The files of its folder and language, as if the commit had left them alone."""
        folder = PurePosixPath(self.path).parent
        paths = _git(self.clone, "ls-tree", "-z", "--name-only", self.commit, f"{folder}/").split("\0")
        kin = (path for path in paths if language_for_path(path) == self.language)
        return [FileChange(self.clone, self.commit, path) for path in kin if path not in _absent(self.clone)]


@dataclass(frozen=True)
class EditingStep:
    """A moment at which an editor asks."""

    page: Page
    left: Sequence[Change]  # what the commit has yet to change
    others: Sequence[Page] = ()
    is_measured: bool = False


def walk(file: FileChange, changes: Sequence[Change], limit: int | None = None) -> Iterator[EditingStep]:
    """The step after each change."""
    lines = file.lines_after()
    for made in range(1, len(changes[:limit]) + 1):
        yield step_at(file, lines, changes[:made], changes[made:])


def step_at(
    file: FileChange, lines: list[str], made: Sequence[Change], left: Sequence[Change]
) -> EditingStep:
    """`lines` have all the changes made. Those that add or delete lines have to be made from the top."""
    now, shift, moved = list(lines), 0, []
    for change in left:
        row = change.row + shift
        if change in file.whole_lines:
            now[row : row + bool(change.new)] = [change.old] * bool(change.old)
            shift += 1 if change.old else -1
        else:
            now[row] = change.old
        moved.append(replace(change, row=row))
    timed = (Change(c.row, c.old.strip() and c.old, c.new.strip() and c.new, at) for at, c in enumerate(made))
    history = tuple(change for change in timed if change.old or change.new)
    return EditingStep(Page("\n".join(now), file.language, history, path=PurePath(file.path)), moved)


def sample(
    files: Iterable[Sequence[FileChange]], count: int, is_wanted: Callable[[FileChange], bool]
) -> list[FileChange]:
    """`files` has those of each commit."""
    chosen, rng = [], random.Random(0)
    for of_a_commit in files:
        wanted = list(filter(is_wanted, of_a_commit))
        chosen += rng.sample(wanted, min(len(wanted), _FILES_A_COMMIT))
    rng.shuffle(chosen)
    return chosen[:count]


def is_measured(file: FileChange) -> bool:
    """Whether it is of the kind that the figures are about."""
    return 2 <= len(file.rewrites) <= 8


def commits(clone: Path) -> Iterator[list[FileChange]]:
    options = ("--no-merges", "--no-renames", "--diff-filter=M", "--format=%x00%H", "-U0")
    plain = ("--no-color", "--no-ext-diff", "--dst-prefix=b/", "--diff-algorithm=myers")
    paths = (*_PATTERNS, *(f":(exclude,literal){path}" for path in _absent(clone)))
    for entry in re.split("(?m)^\0", _git(clone, "log", *options, *plain, "--", *paths))[1:]:
        commit, *patches = re.split(r"(?m)^diff --git ", entry)
        named = ((name[1], patch) for patch in patches if (name := _PATH.search(patch)))
        yield [FileChange(clone, commit.strip(), path, *_changes(patch)) for path, patch in named]


@functools.cache
def _absent(clone: Path) -> frozenset[str]:
    """The paths of which a partial clone lacks some version."""
    objects = _git(clone, "rev-list", "--objects", "--no-object-names", "--missing=print", "HEAD").split()
    missing = {name[1:] for name in objects if name.startswith("?")}
    log = _git(
        clone, "log", "-m", "--raw", "-z", "--no-abbrev", "--no-renames", "--format=", "--", *_PATTERNS
    )
    return frozenset(path for blob, path in _VERSION.findall(log) if blob in missing)


def _changes(patch: str) -> tuple[tuple[Change, ...], tuple[Change, ...]]:
    parts, rewrites, whole_lines = _HUNK.split(patch), [], []
    for removed, row, added, body in zip(*(parts[at::4] for at in range(1, 5)), strict=True):
        before, after = int(removed or 1), int(added or 1)
        lines = [line[1:] for line in body.split("\n") if line[:1] in ("+", "-")]
        if before == after:
            pairs = enumerate(zip(lines[:before], lines[before:], strict=True), int(row) - 1)
            rewrites += [Change(at, old, new) for at, (old, new) in pairs if old != new]
        elif (before, after) == (0, 1) and lines[0].strip():
            whole_lines.append(Change(int(row) - 1, "", lines[0]))
        elif (before, after) == (1, 0) and lines[0].strip():
            whole_lines.append(Change(int(row), lines[0], ""))
    return tuple(rewrites), tuple(whole_lines)


def _git(clone: Path, *arguments: str) -> str:
    return run_git(clone, *arguments).decode(errors="replace").replace("\r\n", "\n")

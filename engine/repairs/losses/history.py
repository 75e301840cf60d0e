"""What is known of a file beside its text: its earlier versions, and the other lines of its project."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.files.git import ask_git
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.source import UnusableFile, decode_source

_COMMITS = 3  # that changed the file; the newest may hold the fault already


def _nothing(*_: object) -> tuple[str, ...]:
    return ()


@dataclass(frozen=True)
class FileHistory:
    """Each is called only for a broken file."""

    versions: Callable[[], Iterable[str]] = _nothing  # the newest first; the first that parses counts
    lines_with: Callable[[str], Iterable[str]] = _nothing  # other files' lines that hold the given text

    @classmethod
    def in_git(cls, path: Path, gate: PrivacyGate, newer: Sequence[str] = ()) -> "FileHistory":
        """`newer` are versions that came after all of git's, such as the last buffer that parsed."""
        return cls(functools.partial(_versions, path, newer), functools.partial(_project_lines, path, gate))

    def portable(self) -> "FileHistory":
        """For a machine that cannot see the repository: the versions are read now, and no other file is."""
        return FileHistory(functools.partial(tuple, tuple(self.versions())))


NO_HISTORY = FileHistory()


def _versions(path: Path, newer: Sequence[str]) -> Iterator[str]:
    yield from newer
    for revision in _revisions(path):
        try:
            # `cat-file` gives the stored bytes, so no filter that the repository names is run.
            if content := ask_git(path.parent, "cat-file", "blob", f"{revision}:./{path.name}"):
                yield decode_source(content, path.name).text
        except UnusableFile:
            continue


def _revisions(path: Path) -> Iterator[str]:
    yield ":0"  # what is staged
    commits = ask_git(path.parent, "rev-list", f"-{_COMMITS}", "HEAD", "--", f":(literal){path.name}")
    yield from commits.decode().split()


def _project_lines(path: Path, gate: PrivacyGate, text: str) -> list[str]:
    """From the repository's other tracked files with this extension. They are compared, and never shown."""
    others = (f":(top)*{path.suffix}", f":(exclude,literal){path.name}")
    flags = ("-HIFz", "--no-color", "--no-line-number", "--no-column", "--no-textconv", "--no-full-name")
    found = os.fsdecode(ask_git(path.parent, "grep", *flags, "-e", text, "--", *others)).split("\n")
    named = (line.partition("\0") for line in found if line)
    return [line for name, _, line in named if not gate.hides(os.path.normpath(path.parent / name))]

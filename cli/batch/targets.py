"""Turns the paths on the command line into the files to check, each once."""

import functools
import importlib.util
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.errors import InputError
from spanfill.engine.files.privacy import Hidden, Locked, PrivacyGate
from spanfill.engine.files.walk import is_installed, walk
from spanfill.engine.repairs.embedded.containers import is_container, language_of_file
from spanfill.engine.syntax.languages import BUNDLE, Language, language_for_id

_SHEBANG = re.compile(r"#![^\n]*?\b(python|node|bash|sh|ruby|lua|php|perl)[\d.]*(?:\s|$)")


@dataclass(frozen=True)
class Target:
    path: str  # absolute, as the user would spell it
    real: str  # without symlinks: what is read and written
    named: bool = False  # on the command line, rather than found in a folder
    skipped: str = ""  # why it is not read, though it is not hidden
    unreadable: bool = False
    hidden: Hidden | None = None

    @property
    def name(self) -> str:
        """For reports: relative to the working directory, if it is in there."""
        return self.path.removeprefix(os.path.join(os.getcwd(), "")).replace(os.sep, "/")


class Targets:
    """Can be iterated more than once. It remembers no file that it finds in a folder."""

    def __init__(self, paths: Sequence[str], gate: PrivacyGate, takes: Callable[[Language], bool]) -> None:
        """`takes` chooses among the files in folders."""
        self._gate, self._takes = gate, takes
        self.passed_over = Counter[str]()  # by suffix, in the latest iteration
        self._hidden: dict[str, Hidden] = {}  # by real path, if any name that it was given by is hidden
        self._named: dict[str, str] = {}  # real path -> spelling
        for path in paths:
            if not os.path.lexists(path):
                raise InputError(f"{path}: no such file or folder")
            self._named.setdefault(os.path.realpath(path), _absolute(path))
            if reason := gate.hides(path, os.path.isdir(path)):
                self._hidden[os.path.realpath(path)] = reason
        self._folders = [real for real in self._named if os.path.isdir(real)]

    def __iter__(self) -> Iterator[Target]:
        followed: set[str] = set()
        self.passed_over.clear()
        for real, path in self._named.items():
            if real in self._hidden:
                yield Target(path, real, named=True, hidden=self._hidden[real])
            elif os.path.isdir(real):
                yield from self._in_folder(path, real, followed)
            else:
                yield self._named_file(path, real)
        self.passed_over += Counter()  # drops the kinds that came to nothing

    def _named_file(self, path: str, real: str) -> Target:
        folder, here = Path(path).parent, Path.cwd()
        skipped = ""
        if os.path.islink(path):
            tree = here if folder.resolve().is_relative_to(here) else folder.resolve()
            skipped = _outside(real, [*self._folders, tree])
        return Target(path, real, named=True, skipped=skipped)

    def _in_folder(self, folder: str, top: str, followed: set[str]) -> Iterator[Target]:
        left_out: list[Target] = []

        def on_error(path: Path, error: OSError) -> None:
            cause = f"unreadable: {error.strerror or error}"
            left_out.append(Target(str(path), str(path), skipped=cause, unreadable=True))

        def on_locked(path: Path, reason: Locked) -> None:
            left_out.append(Target(str(path), str(path), hidden=reason))

        def skip_folder(real: Path) -> bool:
            if real.is_symlink():
                is_ours = not is_installed(real) and not self._gate.hides(real, is_folder=True)
                if is_ours and (cause := _outside(os.path.realpath(real), self._folders)):
                    left_out.append(Target(str(folder / real.relative_to(top)), str(real), skipped=cause))
                return True
            # Whoever names node_modules means the ones inside it too.
            return str(real) in self._named or (is_installed(real) and real.name not in Path(top).parts)

        start = len(os.path.join(folder, ""))
        found = walk(
            Path(folder), self._gate, skip_folder=skip_folder, on_error=on_error, on_locked=on_locked
        )
        for path in map(str, found):
            real = os.path.join(top, path[start:])
            if not self._is_wanted(path):
                self.passed_over.update([] if real in self._named else [Path(path).suffix.lower()])
            elif os.path.islink(path):
                yield from self._link(path, followed)
            elif real not in self._named:
                yield Target(path, real)
        yield from left_out

    def _link(self, path: str, followed: set[str]) -> Iterator[Target]:
        real = os.path.realpath(path)
        if real in self._named or real in followed:
            return
        if not os.path.exists(real):  # an editor's lock file, as often as not
            yield Target(path, real, skipped="a link that leads nowhere")
        elif outside := _outside(real, self._folders):
            yield Target(path, real, skipped=outside)
        elif not self._is_wanted(real):  # or the walk meets it under its own name
            followed.add(real)
            self.passed_over[Path(real).suffix.lower()] -= 1
            yield Target(path, real)

    def _is_wanted(self, path: str) -> bool:
        language = language_of_file(path)
        return language is not None and has_parser(language) and self._takes(language)


def language_of_script(text: str) -> Language | None:
    """For a file that was named, but whose name does not tell."""
    match = _SHEBANG.match(text)
    return language_for_id({"node": "javascript"}.get(match[1], match[1])) if match else None


@functools.cache
def has_parser(language: Language | None) -> bool:
    """Some Pythons have no bundle of the rarer grammars. That is no failure, unlike a broken grammar."""
    if language is None or language.grammar is None or is_container(language):
        return language is not None and is_container(language)
    return language.grammar[0] != BUNDLE or importlib.util.find_spec(BUNDLE) is not None


def _outside(real: str, trees: Sequence[str | Path]) -> str:
    inside = any(Path(real).is_relative_to(tree) for tree in trees)
    return "" if inside else "linked from outside the tree"


def _absolute(path: str) -> str:
    # `link/..` is not where dropping both parts would lead.
    if os.pardir in Path(path).parts:
        return os.path.normpath(os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)))
    return os.path.abspath(path)

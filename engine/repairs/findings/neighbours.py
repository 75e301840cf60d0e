"""The workspace's other files, as far as the index lists them. So none is hidden or ignored."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from spanfill.engine.errors import InputError
from spanfill.engine.files.source import read_source
from spanfill.engine.index.definition import Definition, words_of
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.syntax.languages import Language

_MAX_FILES, _FILES_FOR_WORDS, _MAX_FILE_BYTES = 1_000, 30, 300_000  # chosen, not fitted


class Neighbours:
    """`get_index` is called only when the other files are needed. Relative paths start at `root`."""

    def __init__(self, get_index: Callable[[], WorkspaceIndex | None], root: Path = Path()) -> None:
        self._get_index, self._root = get_index, root
        self._defined = functools.lru_cache(maxsize=8)(self._look_up)
        self._words_in = functools.lru_cache(_MAX_FILES)(lambda path: set(words_of(self.text_of(path))))
        self.text_of = functools.lru_cache(maxsize=_MAX_FILES)(_read)

    def real(self, source: Source) -> Path:
        return Path(os.path.realpath(self._root / source.path))

    def defined(self, source: Source) -> dict[Path, list[Definition]]:
        return self._defined(self.real(source), source.language)

    def mentioning(self, source: Source, name: str) -> Iterator[tuple[Path, str]]:
        """Files of the same language, with their text, the nearest first."""
        word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
        for path in self.defined(source):
            if name in (text := self.text_of(path)) and word.search(text):
                yield path, text

    def words(self, source: Source) -> set[str]:
        """Of the nearest files' names and prose, in lower case."""
        return {
            word for path in list(self.defined(source))[:_FILES_FOR_WORDS] for word in self._words_in(path)
        }

    def closeness(self, source: Source, other: Path) -> float:
        """1 in the same folder, and a quarter of that for each folder between them."""
        folder = self.real(source).parent
        return 0.25 ** len({folder, *folder.parents} ^ set(other.parents))

    def _look_up(self, path: Path, language: Language) -> dict[Path, list[Definition]]:
        index = self._get_index()
        found = index.defined(path, language, _MAX_FILES) if index else {}
        return {other: definitions for other, definitions in found.items() if other.is_absolute()}


def _read(path: Path) -> str:
    with contextlib.suppress(InputError):
        return read_source(path, _MAX_FILE_BYTES).text.replace("\r\n", "\n")
    return ""

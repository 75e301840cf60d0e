"""The workspace's other files, as far as the index lists them. So none is hidden or ignored."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from spanfill.engine.errors import InputError
from spanfill.engine.files.source import read_source
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.repairs.findings.diagnostic import NAME
from spanfill.engine.repairs.findings.source import Source
from spanfill.engine.syntax.languages import PLAIN_TEXT, Language, language_for_path
from spanfill.engine.syntax.nodes import text_of
from spanfill.engine.syntax.symbols import Symbols
from spanfill.engine.text.lines import line_start
from spanfill.engine.text.spelling import near_names, subwords_of

_MAX_FILES, _NEAREST, _MAX_FILE_BYTES = 1_000, 30, 300_000  # chosen, not fitted


class Binding(NamedTuple):
    """What an import says, with the fields of `ImportedName`."""

    module: str
    name: str = ""
    alias: str = ""


class ImportUse(NamedTuple):
    binding: Binding
    bound: str
    statement: str
    is_top_level: bool


class Neighbour:
    """Another file. It is read when first needed, and its syntax tree is not kept, for the memory."""

    def __init__(self, path: Path) -> None:
        self.path, self.key = path, str(path)  # strings compare much faster than paths

    @functools.cached_property
    def text(self) -> str:
        with contextlib.suppress(InputError):
            return read_source(self.path, _MAX_FILE_BYTES).text.replace("\r\n", "\n")
        return ""

    @functools.cached_property
    def names(self) -> set[str]:
        return set(NAME.findall(self.text))

    @functools.cached_property
    def words(self) -> set[str]:
        return set(subwords_of(self.text))

    @property
    def imports(self) -> list[ImportUse]:
        return self._parsed[0]

    @property
    def defined(self) -> dict[str, str]:
        """Each top-level name, with what precedes it on its line, such as "export const "."""
        return self._parsed[1]

    @property
    def offered(self) -> set[str]:
        """The names that other files can use: those at the top level, and members."""
        return {*self.defined, *self._parsed[2]}

    @functools.cached_property
    def _parsed(self) -> tuple[list[ImportUse], dict[str, str], set[str]]:
        text, symbols = self.text, Symbols(self.text, language_for_path(self.path) or PLAIN_TEXT)
        firsts = (found[0] for found in symbols.file.definitions.values() if found[0].kind != "import")
        heads = {one.name: text[line_start(text, one.start) : one.start] for one in firsts}
        return import_uses(symbols), heads, {one.name for one in symbols.definitions if one.owner}


class Neighbours:
    """`get_index` is called only when the other files are needed. Relative paths start at `root`."""

    def __init__(self, get_index: Callable[[], WorkspaceIndex | None], root: Path = Path()) -> None:
        self._get_index = get_index
        self.real = functools.cache(lambda path: Path(os.path.realpath(root / path)))
        self._near_folder = functools.lru_cache(maxsize=8)(self._look_up)
        self._neighbour = functools.lru_cache(maxsize=2 * _MAX_FILES)(Neighbour)

    def files(self, source: Source) -> list[Neighbour]:
        """The other files of the language, the nearest first."""
        own = self.real(source.path)
        key = str(own)
        return [other for other in self._near_folder(own.parent, source.language) if other.key != key]

    def mentioning(self, source: Source, name: str) -> Iterator[Neighbour]:
        return (other for other in self.files(source) if name in other.text and name in other.names)

    def knowing(self, source: Source, name: str) -> list[Neighbour]:
        """The nearest files that mention the name."""
        return list(itertools.islice(self.mentioning(source, name), _NEAREST))

    def offering_near(self, source: Source, typed: str) -> dict[str, float]:
        """Other files' names that `typed` may be a misspelling of, each with its slips."""
        near = near_names(typed, {name for other in self.files(source) for name in other.names})
        return {
            name: slips
            for name, slips in near.items()
            if any(name in other.offered for other in self.knowing(source, name))
        }

    def know_word(self, source: Source, word: str) -> bool:
        """Whether the nearest files have it in their names or prose. `word` is in lower case."""
        return any(word in other.words for other in self.files(source)[:_NEAREST])

    def _look_up(self, folder: Path, language: Language) -> list[Neighbour]:
        """For all the files of a folder at once, by asking about a file that is not there."""
        index = self._get_index()
        paths = index.others(folder / "-", language)[:_MAX_FILES] if index else []
        return [self._neighbour(path) for path in paths if path.is_absolute()]


def import_uses(symbols: Symbols) -> list[ImportUse]:
    return [
        ImportUse(Binding(*one[:3]), one.bound, text_of(one.statement), one.statement.parent == symbols.root)
        for one in symbols.imports
    ]

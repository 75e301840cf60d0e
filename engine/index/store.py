"""The definitions of a workspace, in an in-memory SQLite database with a full-text index."""

import itertools
import json
import math
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from spanfill.engine.index.definition import NAME, Definition, DefinitionKind, folded, words_of
from spanfill.engine.syntax.languages import Language

_SCHEMA = """
PRAGMA temp_store = MEMORY;
CREATE TABLE files (id INTEGER PRIMARY KEY, module TEXT, folder INTEGER);
CREATE INDEX files_by_module ON files (module);
CREATE INDEX files_by_folder ON files (folder);
CREATE TABLE definitions (id INTEGER PRIMARY KEY, file, family, name, owner, kind, signature);
CREATE INDEX by_name ON definitions (family, name);
CREATE INDEX by_owner ON definitions (owner, name) WHERE owner != '';
CREATE INDEX by_file ON definitions (file, name);
CREATE VIRTUAL TABLE words USING fts5(name, summary, parameters, tokenize = 'porter unicode61');
"""
_ROW = "d.file, d.name, d.owner, d.kind, d.signature"
_IN = "IN (SELECT value FROM json_each(?))"
# Languages that call each other's definitions.
_FAMILIES = {"typescript": "javascript", "typescriptreact": "javascript", "cpp": "c", "objective-c": "c",
             "kotlin": "java", "scala": "java"}  # fmt: skip
_FOLDER_MODULES = ("__init__", "index", "mod", "lib", "init")
_MAX_POSTINGS = 2_500  # BM25 scores every row that holds a term, so a query keeps only its rarest terms
_FILE_BYTES = 1_500
_ROW_BYTES = 260  # with the factor in `add`, above what SQLite uses: a test holds it to that


@dataclass(eq=False)
class File:
    id: int
    path: Path
    family: str
    module: str  # the name that other files import it by
    shared: bool = True  # False if only the file itself may see its definitions
    stamp: object = None  # what the file on disk was like when it was read; None for an open buffer
    size: int = _FILE_BYTES
    groups: dict[int, tuple[range, int]] = field(default_factory=dict)  # by digest: row ids, and their size
    pieces: dict[int, int] = field(default_factory=dict)  # from a piece's hash to its group's digest


class Entry(NamedTuple):
    file: File
    definition: Definition


def family_of(language: Language) -> str:
    return _FAMILIES.get(language.id, language.id)


class Store:
    """Not thread-safe: callers hold one lock."""

    def __init__(self) -> None:
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.executescript(_SCHEMA)
        self.files: dict[Path, File] = {}
        self.size = 0  # bytes, estimated
        self.count = 0
        self.revision = 0  # changes only when some definition does
        self.by_id: dict[int, File] = {}
        self._file_ids = itertools.count()
        self._next_row = 0

    def new_file(self, path: Path, language: Language) -> File:
        module = path.name.partition(".")[0]
        if module in _FOLDER_MODULES or language.id == "go":
            module = path.parent.name
        module = "".join(NAME.findall(folded(module).replace("-", "")))
        file = File(next(self._file_ids), path, family_of(language), module)
        with self.database:
            self.database.execute("INSERT INTO files VALUES (?, ?, ?)", (file.id, module, hash(path.parent)))
        self.files[path] = self.by_id[file.id] = file
        self.size += file.size
        return file

    def forget(self, file: File) -> None:
        for digest in list(file.groups):
            self.remove(file, digest)
        with self.database:
            self.database.execute("DELETE FROM files WHERE id = ?", (file.id,))
        del self.files[file.path], self.by_id[file.id]
        self.size -= file.size

    def add(self, file: File, digest: int, found: Sequence[tuple[Definition, str]]) -> None:
        ids = range(self._next_row, self._next_row + len(found))
        rows = [
            (id, file.id, file.family, *definition) for id, (definition, _) in zip(ids, found, strict=True)
        ]
        texts = [(id, *_searchable(*pair)) for id, pair in zip(ids, found, strict=True)]
        with self.database:
            self.database.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self.database.executemany(
                "INSERT INTO words (rowid, name, summary, parameters) VALUES (?, ?, ?, ?)", texts
            )
        size = sum(_ROW_BYTES + 3 * len(f"{d.name}{d.signature}{summary}".encode()) for d, summary in found)
        file.groups[digest] = ids, size
        self._next_row = ids.stop
        self._account(file, size, len(ids))

    def remove(self, file: File, digest: int) -> None:
        ids, size = file.groups.pop(digest)
        with self.database:
            for table in ("definitions", "words"):
                self.database.execute(
                    f"DELETE FROM {table} WHERE rowid >= ? AND rowid < ?", (ids.start, ids.stop)
                )
        self._account(file, -size, -len(ids))

    def _account(self, file: File, size: int, count: int) -> None:
        file.size += size
        self.size += size
        self.count += count
        self.revision += count != 0


def _searchable(definition: Definition, summary: str) -> tuple[str, str, str]:
    after_name = definition.signature.partition(definition.name)[2]
    return (
        " ".join(words_of(definition.name)),
        " ".join(words_of(f"{definition.owner} {summary}")),
        " ".join(dict.fromkeys(words_of(after_name))),
    )


class View:
    """The part of a store that one file may see. Every query has a limit, whatever the workspace's size."""

    def __init__(self, store: Store, path: Path, language: Language) -> None:
        self._store, self._path, self._family = store, path, family_of(language)
        self.own = store.files.get(path)

    def modules(self, names: Collection[str]) -> list[File]:
        return self._files(f"module {_IN}", json.dumps([folded(name) for name in names]))

    def siblings(self) -> list[File]:
        return self._files("folder = ?", hash(self._path.parent))

    def named(self, names: Collection[str], files: Collection[File], elsewhere: int = 4) -> list[Entry]:
        """Each name's definitions in `files`, and a few of those elsewhere."""
        query = f"SELECT {_ROW} FROM definitions d INDEXED BY by_name WHERE family = ? AND name = ? LIMIT ?"
        found: list[Entry] = []
        for name in names:
            rows = self._store.database.execute(query, (self._family, name, elsewhere)).fetchall()
            found += self._entries(rows)
            if len(rows) == elsewhere:
                found += self._select("by_file", f"file {_IN} AND name = ?", (_ids(files), name), 12)
        return found

    def holds(self, definition: Definition) -> bool:
        where = "family = ? AND name = ? AND signature = ?"
        return bool(self._select("by_name", where, (self._family, definition.name, definition.signature), 4))

    def starting(self, start: str, files: Collection[File], limit: int = 60) -> list[Entry]:
        span, bounds = "name >= ? AND name < ?", _bounds(start)
        found = self._select("by_name", f"family = ? AND {span}", (self._family, *bounds), limit)
        return found if len(found) < limit else found + self.within(files, start, limit)

    def within(self, files: Collection[File], start: str = "", limit: int = 60) -> list[Entry]:
        return self._select(
            "by_file", f"file {_IN} AND name >= ? AND name < ?", (_ids(files), *_bounds(start)), limit
        )

    def members(self, owners: Iterable[str], start: str = "", limit: int = 80) -> list[Entry]:
        where = f"owner != '' AND owner {_IN} AND name >= ? AND name < ?"
        return self._select("by_owner", where, (json.dumps(list(owners)), *_bounds(start)), limit)

    def search(
        self, columns: Literal["name summary", "parameters"], terms: Iterable[str]
    ) -> dict[Entry, float]:
        """The best matches by BM25. A score of 1 is about what one term gives that no other row holds."""
        database = self._store.database
        counting = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
        phrases = [f'{{{columns}}}: "{term}"' for term in dict.fromkeys(terms)]
        counts = {p: database.execute(counting, (p, _MAX_POSTINGS + 1)).fetchone()[0] for p in phrases}
        rarest = sorted(filter(counts.__getitem__, phrases), key=counts.__getitem__)
        totals = itertools.accumulate(counts[phrase] for phrase in rarest)
        kept = [phrase for phrase, total in zip(rarest, totals, strict=True) if total <= _MAX_POSTINGS]
        if not kept:
            return {}
        query = f"""SELECT {_ROW}, best.score FROM (
                SELECT rowid AS id, -bm25(words, 2, 1, 1) AS score FROM words WHERE words MATCH ?
                ORDER BY score DESC LIMIT 200
            ) best CROSS JOIN definitions d ON d.id = best.id WHERE d.family = ? LIMIT 40"""
        unit = max(1e-6, math.log(max(1, self._store.count - 0.5) / 1.5))  # 1e-6 is FTS5's floor too
        rows = database.execute(query, (" OR ".join(kept), self._family)).fetchall()
        return {entry: row[-1] / unit for row in reversed(rows) for entry in self._entries([row[:-1]])}

    def _files(self, where: str, argument: object) -> list[File]:
        rows = self._store.database.execute(f"SELECT id FROM files WHERE {where} LIMIT 200", (argument,))
        return [file for (id,) in rows if self._sees(file := self._store.by_id[id])]

    def _select(self, index: str, where: str, arguments: Sequence[object], limit: int) -> list[Entry]:
        query = f"SELECT {_ROW} FROM definitions d INDEXED BY {index} WHERE {where} LIMIT {limit}"
        return self._entries(self._store.database.execute(query, arguments).fetchall())

    def _entries(self, rows: Iterable[tuple[int, str, str, DefinitionKind, str]]) -> list[Entry]:
        entries = (Entry(self._store.by_id[row[0]], Definition(*row[1:])) for row in rows)
        return [entry for entry in entries if self._sees(entry.file)]

    def _sees(self, file: File) -> bool:
        return file.family == self._family and (file.shared or file is self.own)


def _ids(files: Collection[File]) -> str:
    return json.dumps([file.id for file in files])


def _bounds(start: str) -> tuple[str, str]:
    return start, start + "\U0010ffff"

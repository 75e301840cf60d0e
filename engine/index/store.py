"""The files of a workspace, and their text by language."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.index.texts import Texts

_FILE_BYTES = 1_500  # an estimate of what a file takes beside its text


@dataclass(eq=False)
class File:
    path: Path
    family: str
    shared: bool = True  # False if git ignores it, so that no other file may see anything of it
    origin: Path | None = None  # what an open buffer is saved as: a cell's notebook, or the link to a file
    stamp: object = None  # what the file on disk was like when it was read; None for an open buffer


class Store:
    """Not thread-safe: callers hold one lock."""

    def __init__(self) -> None:
        self.files: dict[Path, File] = {}
        self.texts: defaultdict[str, Texts] = defaultdict(Texts)  # by family

    @property
    def size(self) -> int:
        """In bytes, estimated."""
        return _FILE_BYTES * len(self.files) + sum(texts.size for texts in self.texts.values())

    def put(self, file: File, passage: bytes = b"", indents: bytes = b"") -> None:
        if (old := self.files.get(file.path)) and old.family != file.family:
            self.forget(file.path)
        self.files[file.path] = file
        self.texts[file.family].put(file.path, passage, indents)

    def forget(self, path: Path) -> None:
        if file := self.files.pop(path, None):
            self.texts[file.family].put(path, b"", b"")

"""The open documents and notebooks, as immutable snapshots, and what their URIs say."""

import dataclasses
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types

from spanfill.engine.errors import InputError
from spanfill.engine.syntax.languages import PLAIN_TEXT, Language, language_for_id, language_for_path
from spanfill.lsp_server.text import ENCODINGS, Text

Key = tuple[str, ...]
CELL_SCHEME = "vscode-notebook-cell"
_PARTS = re.compile(r"(?:([^:/?#]+):)?(?://([^/?#]*))?([^?#]*)(.*)", re.DOTALL)
_DRIVE = re.compile(r"^/[A-Za-z]:")


@dataclass(frozen=True, eq=False)
class Document:
    key: Key
    uri: str  # as the editor spelt it on opening
    language_id: str
    language: Language
    version: int
    text: Text
    name: Path | None  # for the privacy rules; it may not be on this machine
    path: Path | None  # the file on this machine
    is_cell: bool = False
    # Unlike the version, it does not start again when the file is reopened or the server restarted.
    snapshot: str = field(default_factory=lambda: secrets.token_hex(8), init=False)

    @property
    def filename(self) -> str:
        """For the repairer, which tells dialects apart by a file's name."""
        if self.is_cell:
            return "cell.ipynb"
        name = str(self.name or "untitled")
        return f"{name}.jsonc" if self.language_id == "jsonc" and not name.endswith(".jsonc") else name

    def cursor(self, position: types.Position) -> int:
        if position.line >= self.text.line_count:
            raise InputError(
                f"line {position.line + 1} is past the end of the document, "
                f"whose last line is {self.text.line_count}"
            )
        return self.text.offset(position)


class Documents:
    def __init__(self) -> None:
        self.encoding = ENCODINGS["utf-16"]
        self._open: dict[Key, Document] = {}
        self._notebooks: dict[Key, list[Key]] = {}

    def __iter__(self) -> Iterator[Document]:
        return iter(list(self._open.values()))

    def find(self, uri: str) -> Document | None:
        return self._open.get(key_of(uri))

    def get(self, uri: str) -> Document:
        if (document := self.find(uri)) is None:
            raise InputError("the editor has not opened this document")
        return document

    def is_current(self, document: Document) -> bool:
        return self._open.get(document.key) is document

    def open(self, item: types.TextDocumentItem, notebook: str = "") -> Document:
        key, name = key_of(item.uri), name_of(notebook or item.uri)
        language_id = str(getattr(item.language_id, "value", item.language_id))
        # An id that we do not know is often a template, which the extension's grammar would reject.
        language = language_for_id(language_id) if language_id else language_for_path(name or "")
        document = self._open[key] = Document(
            key,
            item.uri,
            language_id,
            language or PLAIN_TEXT,
            item.version,
            Text(item.text, self.encoding),
            name,
            path_of(notebook or item.uri),
            is_cell=bool(notebook) or key[0] == CELL_SCHEME,
        )
        return document

    def change(
        self, document: Document, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]
    ) -> Document:
        text = document.text
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                text = text.edited(change.range, change.text)
            else:
                text = Text(change.text, self.encoding)
        changed = self._open[document.key] = dataclasses.replace(document, version=version, text=text)
        return changed

    def close(self, document: Document) -> None:
        del self._open[document.key]

    def arrange_cells(self, notebook: str, change: types.NotebookCellArrayChange) -> None:
        cells = self._notebooks.setdefault(key_of(notebook), [])
        added = [key_of(cell.document) for cell in change.cells or ()]
        cells[change.start : change.start + change.delete_count] = added

    def close_notebook(self, notebook: str) -> None:
        self._notebooks.pop(key_of(notebook), None)

    def cells_above(self, cell: Document) -> list[Document]:
        """The earlier cells of its notebook that are in the same language, in order."""
        keys = next((keys for keys in self._notebooks.values() if cell.key in keys), [cell.key])
        above = (self._open.get(key) for key in keys[: keys.index(cell.key)])
        return [other for other in above if other and other.language == cell.language]


def key_of(uri: str) -> tuple[str, str, str, str]:
    """(scheme, host, path, the rest), the same for every spelling of the URI."""
    parts = _PARTS.fullmatch(uri)
    assert parts is not None  # every part is optional
    scheme, host, path, rest = (unquote(part or "", errors="surrogateescape") for part in parts.groups())
    host = "" if host == "localhost" else host
    return scheme.lower(), host, _DRIVE.sub(lambda drive: drive[0].lower(), path), rest


def name_of(uri: str) -> Path | None:
    """The path in a URI of any scheme: an old revision of a secret file is a secret too."""
    scheme, host, path, _ = key_of(uri)
    if not path.strip("/") or "\0" in path:
        return None
    if scheme == "file" and host:
        return Path(f"//{host}{path}")
    return Path(path[1:] if os.name == "nt" and _DRIVE.match(path) else path)


def path_of(uri: str) -> Path | None:
    """The file on this machine, if there is one. A notebook cell's is its notebook."""
    name = name_of(uri)
    return name if name and name.is_absolute() and key_of(uri)[0] in ("file", CELL_SCHEME) else None

"""Keeps the workspace index in step with the editor's folders, buffers and settings."""

import dataclasses
import hashlib
from pathlib import Path

from spanfill.engine.settings import Settings
from spanfill.engine.workspace.index import WorkspaceIndex
from spanfill.lsp_server.configuration import Configuration
from spanfill.lsp_server.documents import Document, Documents


class Project:
    def __init__(self, documents: Documents, configuration: Configuration) -> None:
        self._documents, self._configuration = documents, configuration
        self._index: WorkspaceIndex | None = None
        self._built_for: object = None

    def configure(self) -> None:
        """Starts afresh if the roots, or a setting that the index reads, have changed."""
        roots, settings = self._scope()
        wanted = (roots, settings.exclude, settings.disabled_languages, settings.index, settings.enabled)
        sizes = (settings.index_memory_mb, settings.context_tokens)
        hidden = {document.key for document in self._documents if self._configuration.policy(document).hidden}
        if (wanted, sizes, hidden) == self._built_for:
            return
        self.close()
        self._built_for = wanted, sizes, hidden
        if settings.enabled and settings.index:
            self._index = WorkspaceIndex(roots, settings)
            self._index.start()
            for document in self._documents:
                self.edited(document)

    def close(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def edited(self, document: Document, near: int | None = None) -> None:
        if self._index and self._is_indexed(document):
            self._index.update(_index_path(document), document.text.__str__, near, language=document.language)

    def closed(self, document: Document) -> None:
        if self._index and self._is_indexed(document):
            self._index.update(_index_path(document))

    def changed_on_disk(self, path: Path) -> None:
        if self._index and all(document.path != path for document in self._documents):
            self._index.update(path)

    def definitions_for(self, document: Document, prefix: str, suffix: str) -> str:
        """May be called from any thread."""
        index = self._index
        return (
            index.definitions_for(_index_path(document), prefix, suffix, document.language) if index else ""
        )

    def _is_indexed(self, document: Document) -> bool:
        policy = self._configuration.policy(document)
        return policy.settings.index and not policy.off

    def _scope(self) -> tuple[list[Path], Settings]:
        by_root = {root: self._configuration.for_folder(root) for root in self._configuration.roots}
        indexed = {
            root: settings for root, settings in by_root.items() if settings.enabled and settings.index
        }
        first = next(iter(indexed.values()), self._configuration.main)
        globs = (glob for settings in (first, *by_root.values()) for glob in settings.exclude)
        return list(indexed), dataclasses.replace(first, exclude=tuple(dict.fromkeys(globs)))


def _index_path(document: Document) -> Path:
    """The index never looks for a relative path on disk."""
    if document.path and not document.is_cell:
        return document.path
    return Path("buffer-" + hashlib.sha256(ascii(document.key).encode()).hexdigest()[:16])

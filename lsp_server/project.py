"""Keeps the workspace index in step with the editor's folders, buffers and settings."""

import dataclasses
import hashlib
from pathlib import Path

from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.privacy import Exclusions
from spanfill.engine.files.settings import PROJECT_FILES, Settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.lsp_server.configuration import Configuration
from spanfill.lsp_server.documents import Document, Documents


class Project:
    def __init__(self, documents: Documents, configuration: Configuration) -> None:
        self._documents, self._configuration = documents, configuration
        self._index: WorkspaceIndex | None = None
        self._built_for: object = None
        self._rules: dict[Path, Exclusions | None] = {}  # of the folders whose settings files have changed

    def configure(self) -> None:
        """Starts afresh if the roots, or a setting that the index reads, have changed."""
        roots, settings = self._scope()
        rules = {root: self._configuration.in_folder(root).rules for root in roots}
        wanted = (rules, settings.exclude, settings.disabled_languages, settings.index, settings.enabled)
        hidden = {document.key for document in self._documents if self._configuration.policy(document).hidden}
        if (wanted, settings.index_memory_mb, hidden) == self._built_for:
            return
        self.close()
        self._built_for = wanted, settings.index_memory_mb, hidden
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
            path, get_text = _index_path(document), document.text.__str__
            self._index.update(path, get_text, near, language=document.language, origin=document.name)

    def closed(self, document: Document) -> None:
        if self._index and self._is_indexed(document):
            self._index.update(_index_path(document))

    def changed_on_disk(self, path: Path) -> None:
        if self._index and path.name in PROJECT_FILES:
            # What a subproject now hides has to go at once, and not with the next scan.
            rules = self._configuration.in_folder(path.parent).rules
            if rules != self._rules.get(path.parent, self._configuration.in_folder(path.parent.parent).rules):
                self._rules[path.parent], self._built_for = rules, None
                self.configure()
        if self._index and all(document.path != path for document in self._documents):
            self._index.update(path)

    def index_for(self, document: Document) -> WorkspaceIndex | None:
        return self._index if self._is_indexed(document) else None

    def informed(self, document: Document, hole: Hole) -> Hole:
        """The hole, with what the workspace knows. May be called from any thread."""
        if (index := self._index) is None:
            return hole
        path = _index_path(document)
        return dataclasses.replace(hole, elsewhere=index.elsewhere(path, document.language), path=path)

    def _is_indexed(self, document: Document) -> bool:
        policy = self._configuration.policy(document)
        return policy.settings.index and not policy.off

    def _scope(self) -> tuple[list[Path], Settings]:
        """The index reads the settings files itself, so its `exclude` is only what the editor adds."""
        by_root = {root: self._configuration.in_folder(root) for root in self._configuration.roots}
        indexed = {
            root: found.settings
            for root, found in by_root.items()
            if found.settings.enabled and found.settings.index and not found.gate.hides(root, is_folder=True)
        }
        first = next(iter(indexed.values()), self._configuration.main)
        found_in = list(by_root.values()) or [self._configuration.in_folder(None)]
        globs = (glob for found in found_in for glob in found.gate.own_globs)
        return list(indexed), dataclasses.replace(first, exclude=tuple(dict.fromkeys(globs)))


def _index_path(document: Document) -> Path:
    """The index never looks for a relative path on disk."""
    if document.path and not document.is_cell:
        return document.path
    return Path("buffer-" + hashlib.sha256(ascii(document.key).encode()).hexdigest()[:16])

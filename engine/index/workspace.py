"""The workspace index: gives a hole the text of the rest of the project."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from spanfill.engine.files.settings import Settings
from spanfill.engine.index.indexer import Indexer, Steps
from spanfill.engine.index.store import Store
from spanfill.engine.index.texts import Elsewhere
from spanfill.engine.index.worker import IndexThread
from spanfill.engine.syntax.languages import Language, language_for_path

_UNNAMED = Path("<unnamed>")


class WorkspaceIndex:
    """Thread-safe. It lives in memory only, and reads no file that the privacy gate hides."""

    def __init__(self, roots: Sequence[Path], settings: Settings) -> None:
        self._lock = threading.Lock()
        self._store = Store() if settings.index and settings.enabled else None
        if self._store is None:
            return
        roots = [Path(os.path.abspath(root)) for root in roots]
        self._indexer = Indexer(self._store, self._lock, roots, settings)
        self._worker = IndexThread(self._indexer.scan)

    def start(self) -> None:
        if self._store:
            self._worker.start()

    def close(self) -> None:
        """Returns at once."""
        if self._store:
            self._store = None
            self._worker.close()

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until the index has caught up with the buffers and the disk. False if time ran out."""
        return self._store is None or self._worker.wait(timeout, rescan=True)

    def update(
        self,
        path: Path,
        get_text: Callable[[], str] | None = None,
        near: int | None = None,
        *,
        language: Language | None = None,
        origin: Path | None = None,
    ) -> None:
        """A buffer was opened, or edited at the offset `near`. With no `get_text`, the disk has the text.

        Returns at once: `get_text` is called later, on the index's thread. A buffer with no file goes by a
        relative path. If it is part of a file, as a notebook's cell is, that file is its `origin`.
        """
        if self._store is None:
            return
        self._worker.note_activity()
        if get_text is None:
            self._worker.submit(path, lambda: self._indexer.reread(_real(path)))
        else:
            language = language or language_for_path(path)
            job = functools.partial(self._read_buffer, path, get_text, language, origin or path)
            self._worker.submit(path, job, settle=near is not None)

    def elsewhere(self, path: Path | None, language: Language) -> Elsewhere | None:
        """For `Hole.elsewhere`, from what is indexed so far."""
        store, real = self._store, _real(path or _UNNAMED)
        if store is None or not self._indexer.serves(real):
            return None
        self._worker.note_activity()
        with self._lock:
            texts = store.texts.get(language.family)
            return texts.seen_from(real) if texts else None

    def others(self, path: Path, language: Language) -> list[Path]:
        """The real paths of the language's other files, the nearest first."""
        store, real = self._store, _real(path)
        if store is None or not self._indexer.serves(real):
            return []
        with self._lock:
            found = [f.path for f in store.files.values() if f.shared and f.family == language.family]
        found.sort(key=lambda other: (-len(os.path.commonprefix([other.parts[:-1], real.parts])), other))
        return [other for other in found if other != real]

    def _read_buffer(
        self, path: Path, get_text: Callable[[], str], language: Language | None, origin: Path
    ) -> Steps:
        if language and self._indexer.takes(language) and not self._indexer.gate.hides(path):
            yield from self._indexer.read_buffer(_real(path), get_text(), language, origin)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_absolute() and "\0" not in str(path) else path

"""Keeps a store equal to the open buffers and the files on disk. Runs on the index's thread."""

import functools
import heapq
import itertools
import logging
import os
import re
import stat
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spanfill.engine.errors import InputError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import Settings
from spanfill.engine.files.source import read_source
from spanfill.engine.files.walk import git_ignores, is_ignored, is_installed, spellings_for_git, walk
from spanfill.engine.index.passage import shared_passage_of
from spanfill.engine.index.store import File, Store
from spanfill.engine.index.text_table import BYTES_PER_CHARACTER
from spanfill.engine.syntax.languages import Language, language_for_id, language_for_path

log = logging.getLogger(__name__)

Steps = Iterator[None]  # work that can be paused or dropped wherever it yields

# Chosen, not fitted.
_HEAD_CHARACTERS = 6_000  # the part of a file in which imports are looked for
_MAX_LISTED = 200_000  # a root may be a whole home folder
_FILES_PER_MB = 500
_LARGEST_VOTER = 1_000_000  # characters; a larger file is generated
_LATEST_BUFFERS = 4  # the buffers edited last decide which files count as near
_BUILT_FILE = re.compile(r"[.-](?:min|bundle)\.")


class Indexer:
    def __init__(self, store: Store, lock: threading.Lock, roots: Sequence[Path], settings: Settings) -> None:
        self._store, self._lock = store, lock
        # A folder that git ignores is indexed only if the user has opened nothing but such folders.
        tracked = [root for root in roots if not git_ignores(root, is_folder=True)]
        self._roots, self._is_closed_off = tracked or roots, bool(roots) and not tracked
        self._new_gate = functools.partial(PrivacyGate, roots, {"exclude": settings.exclude})
        self.gate = self._new_gate()  # each scan reads the settings afresh
        self._real_roots = list(dict.fromkeys(Path(os.path.realpath(root)) for root in self._roots))
        self._disabled = {language_for_id(name).id for name in settings.disabled_languages}
        self._megabytes = settings.index_memory_mb
        self._was_full = False
        self.heads: dict[Path, str] = {}  # the start of each open buffer, in the order of their edits

    def takes(self, language: Language | None) -> bool:
        return language is not None and language.has_definitions and language.id not in self._disabled

    def serves(self, path: Path) -> bool:
        """Whether the file at this real path may see the others."""
        return not self._is_closed_off or not path.is_absolute() or bool(self._roots_of(path))

    def read_buffer(self, path: Path, text: str, language: Language, origin: Path) -> Steps:
        """`path` is real, or relative for a buffer with no file."""
        self.heads.pop(path, None)
        self.heads[path] = text[:_HEAD_CHARACTERS]
        file = File(path, language.family, self._is_shared(origin), origin)
        yield from self._keep(file, text, language, self._farthest_closed())

    def _is_shared(self, origin: Path) -> bool:
        if not origin.is_absolute():
            return True
        for path in spellings_for_git(origin):
            roots = self._roots_of(path)
            if any(is_ignored(path, root, _is_skipped) for root in roots) if roots else git_ignores(path):
                return False
        return True

    def _farthest_closed(self) -> Iterator[Path]:
        paths = self._by_distance(list(self._store.files))
        yield from (path for path in reversed(paths) if path not in self.heads)

    def reread(self, path: Path) -> Steps:
        """Reads the file from disk, after its buffer was closed or the file changed."""
        self.heads.pop(path, None)
        listed = any(not is_ignored(path, root, _is_skipped) for root in self._roots_of(path))
        if listed and self._is_source(path.name) and (stamp := _stamp(path)):
            yield from self._read_file(path, stamp, iter(()))
        else:
            yield from self._forget(path)

    def scan(self) -> Steps:
        """Reads what is new or changed, the nearest to the open buffers first, for as long as it fits."""
        listing: dict[Path, None] = {}
        self.gate = self._new_gate()
        self.heads = {path: head for path, head in self.heads.items() if not self.gate.hides(path)}
        is_shared = functools.cache(self._is_shared)
        for file in filter(None, map(self._store.files.get, self.heads)):
            if file.shared and file.origin and not is_shared(file.origin):  # an ignore file has changed
                with self._lock:
                    self._store.put(replace(file, shared=False))
        for root in self._roots:
            real = Path(os.path.realpath(root))
            found = walk(root, self.gate, wanted=self._is_source, skip_folder=_is_skipped)
            for path in itertools.islice(found, _MAX_LISTED):
                listing[path if root == real else real / path.relative_to(root)] = None
                yield
        paths = self._by_distance(list(listing), self._megabytes * _FILES_PER_MB)
        for path in self._store.files.keys() - paths - self.heads.keys():
            yield from self._forget(path)
        farthest = list(paths)

        def spare(place: int) -> Iterator[Path]:
            while len(farthest) > place + 1:
                if (path := farthest.pop()) not in self.heads:
                    yield path

        for place, path in enumerate(paths):
            if place >= len(farthest):
                break
            known, stamp = self._store.files.get(path), _stamp(path)
            if path in self.heads or (known and stamp and known.stamp == stamp):
                yield
            elif stamp:
                yield from self._read_file(path, stamp, spare(place))
                yield from self._resort(is_growing=True)
            else:
                yield from self._forget(path)
        yield from self._resort(is_growing=False)

    def _resort(self, is_growing: bool) -> Steps:
        for texts in list(self._store.texts.values()):
            yield from texts.resort(is_growing)

    def _read_file(self, path: Path, stamp: object, spare: Iterator[Path]) -> Steps:
        language = language_for_path(path)
        if language is None or self.gate.hides(path) or not (yield from self._make_room(spare)):
            yield from self._forget(path)
            return
        try:
            text = read_source(path).text
        except InputError:
            text = ""
        yield from self._keep(File(path, language.family, stamp=stamp), text, language, spare)

    def _keep(self, file: File, text: str, language: Language, spare: Iterator[Path]) -> Steps:
        votes = file.shared and len(text) <= _LARGEST_VOTER
        passage, indents = shared_passage_of(text, language) if votes else (b"", b"")
        fits = yield from self._make_room(spare, BYTES_PER_CHARACTER * len(passage))
        if file.stamp is None or file.path not in self.heads:  # it may have been opened in the meantime
            with self._lock:
                self._store.put(file, *((passage, indents) if fits else ()))
        yield

    def _make_room(self, spare: Iterator[Path], needed: int = 0) -> Generator[None, None, bool]:
        """Forgets `spare` files until `needed` more bytes fit. False if there were too few."""
        while self._store.size + needed >= self._megabytes * 2**20:
            if not self._was_full:
                self._was_full = True
                log.warning("the workspace index is full (`index_memory_mb`); it keeps the nearest files")
            if (path := next(spare, None)) is None:
                return False
            yield from self._forget(path)
        return True

    def _forget(self, path: Path) -> Steps:
        with self._lock:
            self._store.forget(path)
        yield

    def _by_distance(self, paths: list[Path], limit: int = _MAX_LISTED) -> list[Path]:
        """First the files that the latest buffers name, as imports do, then the nearest folders."""
        latest = list(self.heads.items())[-_LATEST_BUFFERS:]
        named = {word for _, head in latest for word in re.findall(r"[\w-]+", head)}
        depths = {str(folder): len(folder.parts) for path, _ in latest for folder in path.parents}

        @functools.cache
        def shared_depth(folder: str) -> int:
            parent = os.path.dirname(folder)
            return depths.get(folder) or (0 if parent == folder else shared_depth(parent))

        def distance(path: Path) -> tuple[bool, int]:
            return path.stem not in named, -shared_depth(os.path.dirname(path))

        return heapq.nsmallest(limit, paths, key=distance)

    def _roots_of(self, path: Path) -> list[Path]:
        return [root for root in self._real_roots if root in path.parents]

    def _is_source(self, name: str) -> bool:
        return is_source_name(name) and self.takes(language_for_path(name))


def is_source_name(name: str) -> bool:
    """Whether a file of this name holds code that a person wrote."""
    language = language_for_path(name)
    return language is not None and language.has_definitions and not _BUILT_FILE.search(name)


def _is_skipped(folder: Path) -> bool:
    return folder.name.startswith(".") or is_installed(folder)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """None unless it is a regular file. A link leads out of the workspace, or to a file listed anyway."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

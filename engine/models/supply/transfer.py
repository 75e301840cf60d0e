"""Brings one file of a hub repository into the hub's cache, going on from where an earlier try stopped."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from tqdm import tqdm  # type: ignore[import-untyped]

from spanfill.engine.models.interface import Progress


class HubFile(NamedTuple):
    name: str
    size: int
    tag: str  # the hub gives a large file's SHA-256 and a small one's git id. A mirror may give neither


class Transfer:
    """`folder` is a snapshot in the cache, which is named after its revision."""

    def __init__(self, hub_id: str, file: HubFile, folder: Path) -> None:
        self._hub_id, self._file, self._folder = hub_id, file, folder
        self._blob = folder.parents[1] / "blobs" / file.tag
        self._part = folder.parents[1] / "blobs" / f"{file.tag}.incomplete"
        self._resumable = bool(file.size and re.fullmatch(r"[\w-]+", file.tag))

    def bytes_kept(self) -> int:
        """From an earlier try."""
        return self._part.stat().st_size if self._resumable and self._part.exists() else 0

    def run(self, bar: Any) -> None:
        if self._resumable:
            self._fill_blob(bar)
        # With the blob in place, this only links it into the snapshot.
        path = huggingface_hub.hf_hub_download(
            self._hub_id, self._file.name, revision=self._folder.name, tqdm_class=bar
        )
        if self._resumable and not Path(path).is_symlink():  # where links are not allowed, it made a copy
            self._blob.unlink(missing_ok=True)

    def _fill_blob(self, bar: Any) -> None:
        """`hf_hub_download` would throw away an unfinished file, which can be 5 GB."""
        from huggingface_hub import file_download, utils  # 0.3 s, which only a download should pay

        repository = self._folder.parents[1]
        lock = repository.parent / ".locks" / repository.name / f"{self._file.tag}.lock"  # the client's own
        for folder in (lock.parent, self._blob.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with utils.WeakFileLock(lock):  # type: ignore[attr-defined]  # it is exported lazily
            if self._blob.exists() or (self._folder / self._file.name).exists():
                return
            with self._part.open("ab") as part:
                if part.tell() > self._file.size:
                    part.truncate(part.seek(0))
                file_download.http_get(
                    huggingface_hub.hf_hub_url(self._hub_id, self._file.name, revision=self._folder.name),
                    part,
                    resume_size=part.tell(),
                    headers=utils.build_hf_headers(),  # type: ignore[attr-defined]
                    expected_size=self._file.size,
                    tqdm_class=bar,
                )
            self._part.replace(self._blob)


def progress_bar(message: str, done_bytes: int, total_bytes: int, progress: Progress) -> Any:
    """A tqdm class that draws nothing and tells `progress`."""
    furthest = 0.0  # a server that cannot send a range starts again

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: object, **__: object) -> None:
            nonlocal furthest
            if self.unit == "B" and total_bytes:
                furthest = max(furthest, min(1.0, (done_bytes + self.n) / total_bytes))
                progress("downloading", message, furthest)

    return Bar

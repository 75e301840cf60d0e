"""Finds a model on disk, or fetches it from the hub and checks it. Imports no torch."""

import contextlib
import errno
import fnmatch
import glob
import hashlib
import io
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import huggingface_hub
from huggingface_hub import constants as hub_constants
from huggingface_hub import errors as hub_errors
from tqdm import tqdm  # type: ignore[import-untyped]

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import Progress, no_progress
from spanfill.engine.models.supply.catalog import MODELS, KnownModel, in_gigabytes, known_model
from spanfill.engine.models.supply.families import family_of

if TYPE_CHECKING:  # slow to import, and a model that is on disk has no need of it
    from huggingface_hub import RepoFile

log = logging.getLogger(__name__)

# Never code, and never pickled weights.
WEIGHTS = "model*.safetensors"
_DESCRIPTIONS = (
    "config.json",
    "tokenizer*.json",
    "*tokens*.json",
    "vocab.json",
    "merges.txt",
    "chat_template.jinja",
)
_CONNECT_SECONDS = 15


def is_downloaded(model: KnownModel) -> bool:
    return cached_folder(model.name) is not None


def cached_folder(model: str) -> Path | None:
    """Where the model is on disk, if it is. Uses no network."""
    if not known_model(model) and Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    # The cache's documented layout. The hub's `try_to_load_from_cache` would add 0.3 s of imports to a start.
    owner, _, name = _hub_id(model).partition("/")
    repository = Path(hub_constants.HF_HUB_CACHE, f"models--{owner}--{name}")
    try:
        folder = repository / "snapshots" / (repository / "refs/main").read_text(encoding="ascii")
        return None if missing_part(folder) else folder
    except (OSError, ValueError):
        return None


def missing_part(folder: Path) -> str:
    """What keeps `folder` from being a whole checkpoint, or ""."""
    if not (folder / "config.json").exists():
        return "it has no config.json"
    weights = [path.stem for path in folder.glob(WEIGHTS) if path.exists()]
    if not weights:
        return "it has no model.safetensors (pickled weights are never loaded, since they can run code)"
    shards = weights[0].partition("-of-")[2]
    if shards.isdecimal() and len(weights) < int(shards):
        return f"it has only {len(weights)} of its {int(shards)} weight files"
    tokenizers = (["tokenizer.json"], ["vocab.json", "merges.txt"])
    if not any(all((folder / name).exists() for name in names) for names in tokenizers):
        return "it has neither tokenizer.json nor vocab.json and merges.txt"
    return ""


def download(
    model: str, progress: Progress = no_progress, vet: Callable[[Path, str], object] = family_of
) -> Path:
    """Fetches the files that are missing or damaged. `vet` can refuse the model before its weights."""
    hub_id = _hub_id(model)
    names = ", ".join(("auto", *(row.name for row in MODELS)))
    unknown = ModelError(f"there is no model {model!r}: give a folder, a hub id or one of {names}")
    if hub_id.count("/") != 1 or hub_id.startswith(("/", ".", "~")):
        raise unknown
    try:
        with _quiet_hub():
            api = huggingface_hub.HfApi()
            revision = api.model_info(hub_id, timeout=_CONNECT_SECONDS).sha
            listed = api.list_repo_tree(hub_id, revision=revision)
            files = [file for file in listed if isinstance(file, huggingface_hub.RepoFile)]
            weights = [file for file in files if fnmatch.fnmatch(file.path, WEIGHTS)]
            if not weights:
                raise ModelError(f"{hub_id} is not supported: it has no weights in safetensors files")
            small = [file for file in files if any(fnmatch.fnmatch(file.path, p) for p in _DESCRIPTIONS)]
            folder = _fetch(model, small, None, no_progress)
            vet(folder, model)
            return _fetch(model, weights, folder, progress)
    except ModelError:
        raise
    except hub_errors.GatedRepoError as error:
        raise ModelError(
            f"{hub_id} is gated: accept its terms on its page, then run `hf auth login`"
        ) from error
    except (hub_errors.HFValidationError, hub_errors.RepositoryNotFoundError) as error:
        raise unknown from error
    except Exception as error:  # the hub client lets through its HTTP library's errors and the disk's
        raise ModelError(f"cannot download {hub_id}: {_advice(error, model)}") from error


def _fetch(model: str, files: "list[RepoFile]", folder: Path | None, progress: Progress) -> Path:
    """`folder` is where the files will be, if that is known yet."""
    hub_id = _hub_id(model)
    for _ in range(2):  # a damaged file is deleted and fetched once more
        needed = sum(file.size for file in files if not (folder and (folder / file.path).exists()))
        if folder and needed > shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, f"{in_gigabytes(needed)} more is needed")
        bar = _bar(f"downloading {hub_id} ({in_gigabytes(needed)})", needed, progress)
        wanted = [file.path for file in files]
        folder = Path(huggingface_hub.snapshot_download(hub_id, allow_patterns=wanted, tqdm_class=bar))
        progress("loading", f"checking {hub_id}", None)
        damaged = [file.path for file in files if not _is_intact(folder / file.path, file)]
        for name in damaged:
            (folder / name).resolve().unlink(missing_ok=True)
            (folder / name).unlink(missing_ok=True)
        if not damaged:
            _delete_leftovers(folder, files)
            return folder
    raise ModelError(
        f"cannot download {hub_id}: {damaged[0]} arrived damaged twice, and was deleted. Check any "
        f"proxy or mirror, then run `spanfill models pull {model}`"
    )


def _delete_leftovers(folder: Path, files: "list[RepoFile]") -> None:
    """A transfer that was killed leaves its part behind, which the hub's client never reads or deletes."""
    for blob in (file.lfs.sha256 if file.lfs else file.blob_id for file in files):
        for part in (folder.parents[1] / "blobs").glob(f"{glob.escape(blob)}.*incomplete"):
            with contextlib.suppress(OSError):
                part.unlink()


def _is_intact(path: Path, listed: "RepoFile") -> bool:
    """The hub's client compares sizes only."""
    if not path.exists() or path.stat().st_size != listed.size:
        return False
    digest = (
        hashlib.sha256() if listed.lfs else hashlib.sha1(b"blob %d\0" % listed.size, usedforsecurity=False)
    )
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() == (listed.lfs.sha256 if listed.lfs else listed.blob_id)


def _bar(message: str, total_bytes: int, progress: Progress) -> Any:
    """A tqdm class that draws nothing and tells `progress`."""
    furthest = 0.0  # the hub's client keeps two bars: bytes received and bytes written

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: object, **__: object) -> None:
            nonlocal furthest
            if self.unit == "B" and total_bytes:
                furthest = max(furthest, min(1.0, self.n / total_bytes))
                progress("downloading", message, furthest)

    return Bar


@contextlib.contextmanager
def _quiet_hub() -> Iterator[None]:
    """The hub's client logs every retry. Without --verbose, the user gets our one message instead."""
    hub_constants.HF_HUB_DISABLE_TELEMETRY = True  # or it tells the hub what is installed here
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # for the Xet transfer
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(level if log.isEnabledFor(logging.DEBUG) else logging.ERROR)
    try:
        yield
    finally:
        hub_log.setLevel(level)


def _advice(error: BaseException, model: str) -> str:
    cache = hub_constants.HF_HUB_CACHE
    code = error.errno if isinstance(error, OSError) else None
    said = str(error).strip().split("\n")[0][:160].rstrip(".") or type(error).__name__
    # The Xet transfer is written in Rust, and reports the disk's errors as text.
    if code in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
        return f"the disk that holds {cache} is full. Free some space, or set HF_HOME to a folder on another"
    if code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR) or "(os error 13)" in str(error):
        return f"{cache} cannot be written. Set HF_HOME to a folder that can"
    again = f"run `spanfill models pull {model}`, or give a folder as the model"
    if isinstance(error, hub_errors.OfflineModeIsEnabled):
        return f"HF_HUB_OFFLINE is set. Unset it and {again}"
    if type(error).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
        return f"{hub_constants.ENDPOINT} cannot be reached ({said}). When online, {again}"
    return f"the transfer failed ({said}). Finished files are kept: {again}"


def _hub_id(model: str) -> str:
    known = known_model(model)
    return known.hub_id if known else model

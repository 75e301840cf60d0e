"""Finds a model on disk, or fetches it from the hub and checks it. Imports no torch."""

import contextlib
import errno
import fnmatch
import glob
import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants as hub_constants
from huggingface_hub import errors as hub_errors

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import Progress, no_progress
from spanfill.engine.models.supply.catalog import MODELS, KnownModel, in_gigabytes, known_model
from spanfill.engine.models.supply.families import family_of
from spanfill.engine.models.supply.transfer import HubFile, Transfer, progress_bar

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
_SHA256_DIGITS, _GIT_DIGITS = 64, 40


def is_downloaded(model: KnownModel) -> bool:
    return cached_folder(model.name) is not None


def cached_folder(model: str) -> Path | None:
    """Where the model is on disk, if it is. Uses no network."""
    if not known_model(model) and Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    repository = _repository(model)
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
            info = huggingface_hub.HfApi().model_info(hub_id, timeout=_CONNECT_SECONDS)
            revision, listed = str(info.sha), [file.rfilename for file in info.siblings or ()]
            if not (weights := _files(hub_id, revision, listed, WEIGHTS)):
                raise ModelError(f"{hub_id} is not supported: it has no weights in safetensors files")
            folder = _repository(model) / "snapshots" / revision
            folder.mkdir(parents=True, exist_ok=True)
            _fetch(model, _files(hub_id, revision, listed, *_DESCRIPTIONS), folder, no_progress)
            vet(folder, model)
            _fetch(model, weights, folder, progress)
            # Last, so that an older revision serves until this one is whole.
            (main := _repository(model) / "refs/main").parent.mkdir(exist_ok=True)
            main.write_text(revision, encoding="ascii")
            return folder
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


def _files(hub_id: str, revision: str, listed: list[str], *patterns: str) -> list[HubFile]:
    """Asked for by name, since not every mirror can list a revision's tree."""
    files = []
    for name in listed:
        if "/" not in name and any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            url = huggingface_hub.hf_hub_url(hub_id, name, revision=revision)
            found = huggingface_hub.get_hf_file_metadata(url, timeout=_CONNECT_SECONDS)
            files.append(HubFile(name, found.size or 0, found.etag or ""))
    return files


def _fetch(model: str, files: list[HubFile], folder: Path, progress: Progress) -> None:
    """`folder` is the snapshot, which is named after its revision."""
    hub_id = _hub_id(model)
    for _ in range(2):  # a damaged file is deleted and fetched once more
        missing = {
            file: Transfer(hub_id, file, folder) for file in files if not (folder / file.name).exists()
        }
        total, done = sum(file.size for file in missing), 0
        needed = total - sum(transfer.bytes_kept() for transfer in missing.values())
        if needed > shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, f"{in_gigabytes(needed)} more is needed")
        for file, transfer in missing.items():
            transfer.run(progress_bar(f"downloading {hub_id} ({in_gigabytes(total)})", done, total, progress))
            done += file.size
        progress("loading", f"checking {hub_id}", None)
        damaged = [file.name for file in files if not _is_intact(folder / file.name, file)]
        for name in damaged:
            (folder / name).resolve().unlink(missing_ok=True)
            (folder / name).unlink(missing_ok=True)
        if not damaged:
            _delete_leftovers(folder, files)
            return
    raise ModelError(
        f"cannot download {hub_id}: {damaged[0]} arrived damaged twice, and was deleted. Check any "
        f"proxy or mirror, then run `spanfill models pull {model}`"
    )


def _delete_leftovers(folder: Path, files: list[HubFile]) -> None:
    """If the hub's own client is killed, it leaves a part that it never reads or deletes."""
    for file in files:
        for part in (folder.parents[1] / "blobs").glob(f"{glob.escape(file.tag)}.*incomplete"):
            with contextlib.suppress(OSError):
                part.unlink()


def _is_intact(path: Path, listed: HubFile) -> bool:
    """The hub's client compares sizes only."""
    if not path.exists() or path.stat().st_size != listed.size:
        return False
    git_id = hashlib.sha1(b"blob %d\0" % listed.size, usedforsecurity=False)
    if (digest := {_SHA256_DIGITS: hashlib.sha256(), _GIT_DIGITS: git_id}.get(len(listed.tag))) is None:
        return True
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() == listed.tag


@contextlib.contextmanager
def _quiet_hub() -> Iterator[None]:
    """The hub's client logs every retry. Without --verbose, the user gets our one message instead."""
    hub_constants.HF_HUB_DISABLE_TELEMETRY = True  # or it tells the hub what is installed here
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
    if code in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk that holds {cache} is full. Free some space, or set HF_HOME to a folder on another"
    if code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
        return f"{cache} cannot be written. Set HF_HOME to a folder that can"
    again = f"run `spanfill models pull {model}`, or give a folder as the model"
    if isinstance(error, hub_errors.OfflineModeIsEnabled):
        return f"HF_HUB_OFFLINE is set. Unset it and {again}"
    if type(error).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
        return f"{hub_constants.ENDPOINT} cannot be reached ({said}). When online, {again}"
    return f"the transfer failed ({said}). What has arrived is kept: {again}"


def _repository(model: str) -> Path:
    """The cache's documented layout. The hub's own lookup would add 0.3 s of imports to a start."""
    owner, _, name = _hub_id(model).partition("/")
    return Path(hub_constants.HF_HUB_CACHE, f"models--{owner}--{name}")


def _hub_id(model: str) -> str:
    known = known_model(model)
    return known.hub_id if known else model

"""Gathers the training and validation corpora from users' folders and the public packages."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from spanfill.engine.errors import InputError
from spanfill.training.corpus import Corpus, SourcePackage, read_package
from spanfill.training.packages import fetch, public_packages

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Sources:
    training: Corpus
    validation: Corpus
    credits: list[dict[str, object]]  # for the adapter's card


def gather(folders: Sequence[Path], public: bool, report: Callable[[str], None]) -> Sources:
    """Whole public packages are held out for validation; from a user's folder, a tenth of the files."""
    seen: set[bytes] = set()
    training: list[SourcePackage] = []
    validation: list[SourcePackage] = []
    credits: list[dict[str, object]] = []
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        package = read_package(folder, seen)
        if len(package.files) < 2:
            raise InputError(
                f"{folder} needs two source files or more (tests, generated and hidden files do not count)"
            )
        files = random.Random(0).sample(package.files, len(package.files))
        held_out = max(1, round(len(files) * _HELD_OUT_SHARE))
        validation.append(SourcePackage(package.name, files[:held_out]))
        training.append(SourcePackage(package.name, files[held_out:]))
        credits.append({"source": "folder", "name": package.name, "files": len(files)})
    cache = platformdirs.user_cache_path("spanfill") / "corpus"
    for row in public_packages() if public else ():
        if not (cache / row.folder_name).is_dir():
            report(f"fetching {row.name}")
        package = read_package(fetch(row, cache), seen, row.weight)
        (validation if row.validation else training).append(package)
        credits.append({**vars(row), "files": len(package.files)})
    return Sources(Corpus(training), Corpus(validation), credits)

"""The code to train and validate on, from folders and public packages, less what would teach wrongly."""

import hashlib
import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from spanfill.engine.errors import InputError
from spanfill.engine.files.privacy import Locked, PrivacyGate
from spanfill.engine.files.source import UnusableFile, read_source
from spanfill.engine.files.walk import is_installed, walk
from spanfill.engine.syntax.languages import Language, language_for_path
from spanfill.engine.text.whitespace import to_canvas_whitespace
from spanfill.training.packages import fetch, public_packages

# Every number in this file is chosen, not fitted. The shipped adapters were trained with them.
LANGUAGE_SHARES = {
    "python": 38, "javascript": 16, "java": 16, "typescript": 6, "go": 5, "rust": 5, "c": 4.5, "cpp": 4.5,
    "json": 0.7, "yaml": 0.7, "markdown": 0.7, "typescriptreact": 1,
}  # fmt: skip
_MAIN_SHARE, _OTHER_SHARE = 38, 0.3  # of an unlisted language: the corpus's largest, and the rest
_MAX_FILE_BYTES, _MAX_LINE_LENGTH, _MIN_LINES = 300_000, 400, 5
_HEADER_LENGTH = 600  # where a generated file says so
_SKIPPED_FOLDER = re.compile(
    r"\.(?!github$).*|node_modules|vendor|third_party|deps|extern|dist|build|target|venv|site-packages|cjs|esm5?"
    r"|bundles?|coverage|_*tests?_*|testdata|fixtures|.*\.dist-info"
)
_SKIPPED_FILE = re.compile(
    r"^test_|[._-](?:test|spec|min|pb|pb2|lock|d)\.|Test\.java$|^(?:change|licen)", re.I
)
_GENERATED = re.compile(r"do not edit|@generated|auto-?generated|generated (?:by|from|with)", re.I)
_BUILT = re.compile(r"sourceMappingURL=|\b__esModule\b")
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class CorpusFile:
    name: str  # relative to its package
    language: Language
    text: str  # with the canvas's whitespace


@dataclass(eq=False)
class SourcePackage:
    name: str
    files: list[CorpusFile]
    weight: float = 1.0


class Corpus:
    def __init__(self, packages: list[SourcePackage]) -> None:
        self._entries = [(package, file) for package in packages for file in package.files]
        # A package counts by the square root of its size, so that no large one drowns the others.
        sizes: Counter[tuple[str, SourcePackage]] = Counter()
        for package, file in self._entries:
            sizes[file.language.id, package] += len(file.text)
        pulls = {key: key[1].weight * size**0.5 for key, size in sizes.items()}
        totals: dict[str, float] = defaultdict(float)
        for (language, _), pull in pulls.items():
            totals[language] += pull
        main_language = max(totals, key=totals.__getitem__, default="")
        weights = []
        for package, file in self._entries:
            language, key = file.language.id, (file.language.id, package)
            share = LANGUAGE_SHARES.get(language, _MAIN_SHARE if language == main_language else _OTHER_SHARE)
            weights.append(share * pulls[key] / totals[language] * len(file.text) / sizes[key])
        self._cumulative_weights = list(itertools.accumulate(weights))

    def __len__(self) -> int:
        return len(self._entries)

    def draw(self, rng: random.Random) -> CorpusFile:
        return rng.choices(self._entries, cum_weights=self._cumulative_weights)[0][1]


def read_package(folder: Path, seen: set[bytes], weight: float = 1.0) -> SourcePackage:
    """`seen` holds digests of the files read so far, whose copies are left out."""
    files = []
    for path, language in _source_paths(folder):
        text = _usable_text(path)
        digest = hashlib.sha256("".join(text.split()).encode()).digest()
        if text and digest not in seen:
            seen.add(digest)
            files.append(CorpusFile(path.relative_to(folder).as_posix(), language, text))
    return SourcePackage(folder.resolve().name, files, weight)


def _source_paths(folder: Path) -> Iterator[tuple[Path, Language]]:
    def is_skipped(inner: Path) -> bool:
        return is_installed(inner) or _SKIPPED_FOLDER.fullmatch(inner.name) is not None

    def refuse(path: Path, reason: Locked) -> None:
        raise InputError(f"{path} is not read: {reason}")

    paths = walk(
        folder,
        PrivacyGate([folder, Path.cwd()]),
        wanted=lambda name: not _SKIPPED_FILE.search(name),
        skip_folder=is_skipped,
        on_locked=refuse,
    )
    for path in sorted(paths, key=lambda path: (path.parent.parts, path.name)):
        language = language_for_path(path)
        if language and language.id != "plaintext":
            yield path, language


def _usable_text(path: Path) -> str:
    try:
        text = read_source(path, _MAX_FILE_BYTES).text
    except UnusableFile:
        return ""
    lines = [line.rstrip() for line in to_canvas_whitespace(text).split("\n")]
    if len(lines) < _MIN_LINES or max(map(len, lines)) > _MAX_LINE_LENGTH:
        return ""
    return "" if _GENERATED.search(text[:_HEADER_LENGTH]) or _BUILT.search(text) else "\n".join(lines)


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

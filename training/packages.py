"""Fetches the public corpus with each ecosystem's own client. No package's code is run."""

import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from spanfill.engine.errors import SpanfillError
from spanfill.engine.syntax.languages import language_for_path


@dataclass(frozen=True)
class Package:
    source: str  # pypi, npm, debian (a source package) or deb (a binary package that ships source)
    name: str
    licence: str
    version: str = ""
    weight: float = 1.0
    validation: bool = False

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w.]+", "-", f"{self.source} {self.name} {self.version}".strip())


def public_packages() -> list[Package]:
    table = tomllib.loads(Path(__file__).with_name("packages.toml").read_text(encoding="utf-8"))
    return [Package(**row) for row in table["packages"]]


def fetch(package: Package, corpus: Path) -> Path:
    """Returns the folder of the package's source files, downloading them unless it exists."""
    folder = corpus / package.folder_name
    if folder.is_dir():
        return folder
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=corpus) as scratch:
        unpacked = Path(scratch, "unpacked")
        unpacked.mkdir()
        for name, content in _members(_download(package, Path(scratch), corpus)):
            parts = PurePosixPath(name).parts
            if language_for_path(name) and ".." not in parts and not name.startswith("/"):
                unpacked.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
                unpacked.joinpath(*parts).write_bytes(content)
        unpacked.rename(folder)
    return folder


def _download(package: Package, scratch: Path, corpus: Path) -> Path:
    if package.source == "pypi":
        pip = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
        command, pattern = [*pip, f"{package.name}=={package.version}"], "*.whl"
    elif package.source == "npm":
        command, pattern = ["npm", "pack", "--ignore-scripts", f"{package.name}@{package.version}"], "*.tgz"
    elif package.source == "deb":
        command, pattern = ["apt-get", "download", package.name], "*.deb"
    else:
        command, pattern = (
            [*_apt_for_sources(corpus), "source", "--download-only", package.name],
            "*.orig.tar.*",
        )
    _run(command, scratch, f"fetch {package.name}")
    return max(scratch.glob(pattern), key=lambda path: path.stat().st_size)  # not its signature


def _apt_for_sources(corpus: Path) -> list[str]:
    """apt-get with a private list of source packages, taken from the system's Debian mirrors."""
    state = corpus / ".apt"
    options = {
        "Etc::sourcelist": "none",
        "Etc::sourceparts": "parts",
        "State::lists": "lists",
        "Cache": "cache",
    }
    apt = ["apt-get", *(f"-oDir::{key}={state / name}" for key, name in options.items())]
    if not any(state.glob("lists/*Sources*")):
        query = [
            "apt-get",
            "indextargets",
            "--format",
            "deb-src $(REPO_URI) $(RELEASE) main",
            "Origin: Debian",
        ]
        mirrors = sorted(set(_run(query, corpus, "list Debian's mirrors").splitlines()))
        if not mirrors:
            raise SpanfillError("the public corpus needs Debian's package lists: run `apt-get update`")
        for name in ("parts", "lists/partial", "cache"):
            (state / name).mkdir(parents=True, exist_ok=True)
        (state / "parts/debian.list").write_text("\n".join(mirrors) + "\n")
        _run([*apt, "update"], corpus, "read Debian's list of source packages")
    return apt


def _run(command: list[str], folder: Path, purpose: str) -> str:
    if shutil.which(command[0]) is None:
        raise SpanfillError(f"cannot {purpose}: {command[0]} is not installed")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SpanfillError(f"cannot {purpose}: {done.stderr.strip()[-500:]}")
    return done.stdout


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            yield from ((name, wheel.read(name)) for name in wheel.namelist() if not name.endswith("/"))
        return
    content = archive.read_bytes()
    if archive.suffix == ".deb":
        content = subprocess.run(
            ["dpkg-deb", "--fsys-tarfile", archive], capture_output=True, check=True
        ).stdout
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file.read()

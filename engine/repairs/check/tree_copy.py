"""A temporary copy of the user's tree, in which candidates are written."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from spanfill.engine.errors import InputError

MAX_BYTES = 2 * 2**30  # chosen, not fitted
_LEFT_OUT = frozenset({".git", ".hg", ".svn", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})


class TreeCopy:
    """Paths are relative to the root. Installed dependencies are linked, not copied.

    Hidden files are copied too, since tests may need them. So only the user can enter `scratch`.
    """

    def __init__(self, original: Path, root: Path, scratch: Path) -> None:
        self.original, self.root = original, root
        self._scratch = scratch  # holds every copy, and may itself lie in the tree
        self._size = 0
        self._untouched: dict[Path, bytes] = {}
        self._written: dict[Path, bytes] = {}
        self._stamps: dict[Path, int] = {}
        self._links: dict[Path, Path] = {}  # made last, since Windows has to see what each one leads to
        try:
            scratch.chmod(0o700)
            self._copy_folder(original, root)
            for link, target in self._links.items():
                _link(link, target)
        except OSError as error:
            raise InputError(f"--check could not copy {original}: {error}") from None

    def hold(self, contents: Mapping[Path, bytes]) -> None:
        """Gives these files these contents, and every other file the ones it started with."""
        for path in {*self._written, *contents}:
            if path not in self._untouched:
                self._untouched[path] = (self.original / path).read_bytes()
            self._write(path, contents.get(path, self._untouched[path]))
        self._written = dict(contents)

    def mark_unread(self, paths: list[Path]) -> bool:
        """False if the file system does not record reading."""
        probe = self.root.parent / "read-probe"
        probe.write_bytes(b"?")
        for path in (probe, *(self.root / path for path in paths)):
            if path.exists():
                os.utime(path, ns=(0, path.stat().st_mtime_ns))
        probe.read_bytes()
        return probe.stat().st_atime_ns > 0

    def was_read(self, path: Path) -> bool:
        return (self.root / path).exists() and (self.root / path).stat().st_atime_ns > 0

    def _write(self, path: Path, content: bytes) -> None:
        target = self.root / path
        if not target.parent.resolve().is_relative_to(self.root):
            raise InputError(f"--check cannot change {path}: it is among the installed dependencies")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # the command may have put a link there
        target.write_bytes(content)
        shutil.copymode(self.original / path, target)
        # The kernel's own stamps are coarse enough for make to think that nothing has changed.
        stamp = time.time_ns()
        if path.suffix in (".py", ".pyi"):  # mypy's cache goes by size and whole seconds
            stamp = self._stamps[path] = max(stamp, self._stamps.get(path, stamp) + 10**9)
        os.utime(target, ns=(stamp, stamp))
        shutil.rmtree(target.parent / "__pycache__", ignore_errors=True)  # keyed on size and whole seconds

    def _copy_folder(self, source: Path, target: Path) -> None:
        target.mkdir()
        for entry in os.scandir(source):
            path, copy = Path(entry.path), target / entry.name
            if entry.name in _LEFT_OUT or path == self._scratch:
                continue
            if entry.is_symlink():
                self._links[copy] = self._relocated(path.resolve() if path.exists() else path.readlink())
            elif not os.access(path, os.R_OK):
                continue
            elif entry.is_dir() and ((path / "pyvenv.cfg").exists() or (path / "conda-meta").is_dir()):
                self._links[copy] = path
            elif entry.is_dir() and entry.name == "node_modules":
                self._link_packages(path, copy)
            elif entry.is_dir():
                self._copy_folder(path, copy)
            elif entry.is_file():
                self._size += entry.stat().st_size
                if self._size > MAX_BYTES:
                    raise InputError(
                        f"--check copies {self.original}, which holds more than {MAX_BYTES >> 30} GiB; "
                        "run it from a smaller folder"
                    )
                shutil.copy2(path, copy)

    def _link_packages(self, source: Path, target: Path) -> None:
        """One link a package, so that caches land in the copy and a workspace's packages are the copy's."""
        target.mkdir()
        for path in source.iterdir():
            if path.name.startswith("@") and path.is_dir():
                self._link_packages(path, target / path.name)
            elif not path.name.startswith(".") or path.name in (".bin", ".pnpm"):
                real = path.resolve() if path.exists() else path
                is_installed = "node_modules" in real.parts
                self._links[target / path.name] = real if is_installed else self._relocated(real)

    def _relocated(self, path: Path) -> Path:
        return self.root / path.relative_to(self.original) if path.is_relative_to(self.original) else path


def _link(link: Path, target: Path) -> None:
    """Windows allows symbolic links only in Developer Mode. Anyone may make a junction to a folder."""
    try:
        link.symlink_to(target, target_is_directory=target.is_dir())
    except OSError:
        if sys.platform == "win32" and target.is_dir():
            import _winapi

            _winapi.CreateJunction(str(target), str(link))
        elif (link.parent / target).exists():
            shutil.copy2(link.parent / target, link)  # a hard link would let the command change the original

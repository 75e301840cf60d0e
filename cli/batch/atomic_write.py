"""Replaces a file so that, whenever the process dies, it is wholly old or wholly new."""

import contextlib
import errno
import functools
import itertools
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator

from spanfill.engine.errors import SpanfillError
from spanfill.engine.files.source import UnusableFile, read_bytes

_LEFTOVER = re.compile(r"\.spanfill-(\d{1,9})-\w+\.tmp")
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_CHUNK = 1 << 20


def replace_file(path: str, old: bytes, new: bytes) -> None:
    """`path` has no symlinks in it. Raises UnusableFile, with the file untouched, if it cannot be done.

    A full disk raises SpanfillError instead, since every later file would fail too.
    """
    _replace(path, [new], lambda: read_bytes(path) == old)


def replace_pieces(path: str, read_as: os.stat_result, pieces: Iterable[tuple[int, int, bytes]]) -> None:
    """The same for a file of any size. Each piece is a range of bytes, in order, and what takes its place."""

    def content() -> Iterator[bytes]:
        with open(path, "rb") as file:
            for start, stop, new in itertools.chain(pieces, [(read_as.st_size, read_as.st_size, b"")]):
                while chunk := file.read(max(0, min(start - file.tell(), _CHUNK))):
                    yield chunk
                yield new
                file.seek(stop)

    _replace(path, content(), lambda: _identity(os.lstat(path)) == _identity(read_as))


def _replace(path: str, new: Iterable[bytes], is_as_read: Callable[[], bool]) -> None:
    try:
        status = os.lstat(path)
        if cause := _why_not_writable(path, status):
            raise UnusableFile(path, cause)
        _remove_leftovers(os.path.dirname(path))
        _swap(path, status, new, is_as_read)
    except OSError as error:
        if error.errno in _DISK_FULL:
            raise SpanfillError(
                f"the disk is full, so {path} was left as it was. Free some space and run the command again."
            ) from None
        raise UnusableFile(path, f"cannot be written: {error.strerror or error}") from None


def _why_not_writable(path: str, status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):
        return "changed since it was read"
    # A rename ignores the file's own mode, and so does `access` for the superuser.
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        return "read-only"
    if status.st_nlink > 1:
        return "hard-linked: its other names would keep the old text"
    return ""


def _swap(path: str, status: os.stat_result, new: Iterable[bytes], is_as_read: Callable[[], bool]) -> None:
    descriptor, draft = tempfile.mkstemp(".tmp", f".spanfill-{os.getpid()}-", os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.writelines(new)
            file.flush()
            _copy_metadata(path, status, draft)
            os.fsync(descriptor)
        if not is_as_read() or _identity(os.lstat(path)) != _identity(status):
            raise UnusableFile(path, "changed since it was read")
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode, status.st_nlink


def _copy_metadata(path: str, status: os.stat_result, draft: str) -> None:
    made = os.stat(draft)
    if (made.st_uid, made.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except PermissionError:
            raise UnusableFile(
                path, "owned by another user or group, which writing it would change"
            ) from None
    if hasattr(os, "listxattr"):  # access control lists and labels; not every file system has them
        with contextlib.suppress(OSError):
            for name in os.listxattr(path):
                with contextlib.suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(path, name))
    os.chmod(draft, stat.S_IMODE(status.st_mode))  # last, since a change of owner clears set-user-ID


@functools.lru_cache(maxsize=64)
def _remove_leftovers(folder: str) -> None:
    """A run that was killed leaves its draft beside a file that is still broken, so the rerun comes here."""
    import psutil

    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            match = _LEFTOVER.fullmatch(entry.name)
            # In a container every run can have the same id, and this one has no draft yet.
            if match and (int(match[1]) == os.getpid() or not psutil.pid_exists(int(match[1]))):
                os.unlink(entry.path)

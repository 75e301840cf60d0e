"""Reads a user's source file as text that encodes back to the very same bytes."""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.errors import InputError

MAX_FILE_BYTES = 16 * 2**20
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
_COOKIE = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
# In Shift JIS, GBK and Big5 a character's second byte can be a backslash, which would seem to escape a quote.
_HALF_A_CHARACTER = re.compile(rb"[\x81-\xfe]\\[\"'\r\n]")


class UnusableFile(InputError):
    """`cause` is the message without the file's name."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


@dataclass(frozen=True)
class SourceText:
    text: str  # without the byte order mark; line endings are the file's own
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        """`text` as this file would store it."""
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = ascii(text[error.start])
            raise InputError(f"the file's encoding, {self.encoding}, has no character {character}") from None


def read_source(path: Path | str, max_bytes: int = MAX_FILE_BYTES) -> SourceText:
    """Raises UnusableFile if it is missing, unreadable, not regular, too large, binary or undecodable."""
    return decode_source(read_bytes(path, max_bytes), str(path))


def read_bytes(path: Path | str, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe or a device could block for ever
            raise UnusableFile(path, "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file")
        check_size(path, status.st_size, max_bytes)
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise UnusableFile(path, f"unreadable: {error.strerror or error}") from None
    except ValueError:
        raise UnusableFile(repr(str(path)), "not a possible file name") from None


def check_size(name: object, size: int, max_bytes: int = MAX_FILE_BYTES) -> None:
    if size > max_bytes:
        raise UnusableFile(name, f"too large: over {max_bytes / 2**20:g} MiB")


def decode_source(content: bytes, name: str) -> SourceText:
    """Goes by the byte order mark, then a Python file's coding comment, then UTF-8, then Latin-1."""
    mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
    body = content[len(mark) :]
    if b"\0" in body and not mark:
        raise UnusableFile(name, "binary: it holds NUL bytes")
    cookie = _COOKIE.match(body) if name.lower().endswith(_PYTHON_SUFFIXES) else None
    declared = _MARKS.get(mark) or (cookie[1].decode() if cookie else "")
    source = _decoded_as(declared, body, mark, name) if declared else _undeclared(body, name)
    if mark and "\0" in source.text:
        raise UnusableFile(name, "binary: it holds NUL bytes")
    return source


def _decoded_as(encoding: str, body: bytes, mark: bytes, name: str) -> SourceText:
    # Emacs adds the kind of line ending to the name, and Python lets it.
    encoding = re.sub(r"-(unix|dos|mac|sig)$", "", encoding.lower().replace("_", "-"))
    try:
        text = body.decode(encoding)
        if text.encode(encoding) != body:
            raise UnusableFile(name, f"undecodable: {encoding} would not give the same bytes back")
    except LookupError:
        raise UnusableFile(name, f"undecodable: it declares an unknown encoding, {encoding}") from None
    except UnicodeError as error:
        where = f" at byte {len(mark) + error.start}" if isinstance(error, UnicodeDecodeError) else ""
        raise UnusableFile(name, f"undecodable: it declares {encoding}, but is not that{where}") from None
    return SourceText(text, encoding, mark)


def _undeclared(body: bytes, name: str) -> SourceText:
    for encoding in ("utf-8", "cp1252"):  # Windows' Latin-1, which is what people mean by the name
        try:
            text = body.decode(encoding)
        except UnicodeDecodeError:
            continue
        if encoding == "utf-8" or not _HALF_A_CHARACTER.search(body):
            return SourceText(text, encoding)
    raise UnusableFile(name, "undecodable: it is neither UTF-8 nor Latin-1, and declares no encoding")

"""Reads a user's source file as text that encodes back to the very same bytes."""

import codecs
import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import chardet

from spanfill.engine.errors import InputError

MAX_FILE_BYTES = 16 * 2**20  # chosen, not fitted
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Source holds too little prose to tell many encodings apart: each one more would garble Latin-1.
_USUAL = (*UNICODE, "cp1252", "cp932", "euc_jis_2004")
_CODING_COMMENT = re.compile(rb"(?:.*\n)?[ \t\f]*#.*coding[:=]")  # which may name any encoding
# In Shift JIS, GBK and Big5 a character's second byte can be a backslash, which would seem to escape a quote.
_HALF_A_CHARACTER = re.compile(r"[^\0-\x7f]\\[\"'\r\n]")
# A stray control character is an error to repair, but chardet would take a short file with one for binary.
_NO_CONTROLS = bytes.maketrans(bytes([*range(1, 9), *range(14, 32)]), b" " * 26)
_MARK = "\ufeff"


class UnusableFile(InputError):
    """`cause` is the message without the file's name."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


class NotText(UnusableFile):
    """Binary, or a pipe, a socket or a device."""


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
            raise NotText(path, "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file")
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
    if _CODING_COMMENT.match(content):
        return decode(content, name, None)
    is_plain = content.isascii() and b"\0" not in content  # as most are; chardet is slower than a parser
    return SourceText(content.decode()) if is_plain else decode(content, name, _USUAL)


def decode(content: bytes, name: str, encodings: Sequence[str] | None) -> SourceText:
    """Raises UnusableFile unless one of `encodings` gives a text that can safely be written back.

    None stands for whichever encoding the content declares.
    """
    found = chardet.detect(
        content.translate(_NO_CONTROLS),
        max_bytes=len(content) + 1,
        include_encodings=encodings,
        no_match_encoding=None,
        compat_names=False,
        prefer_superset=False,
    )
    encoding = codec_for_writing(found["encoding"] or "utf-8", content)
    text = content.decode(encoding, "replace")
    if "\0" in text:
        raise NotText(name, "binary: it holds NUL bytes")
    if text.encode(encoding, "replace") != content:
        raise UnusableFile(name, f"undecodable: read as {encoding}, it would not give the same bytes back")
    is_a_guess = found["confidence"] < chardet.MINIMUM_THRESHOLD
    if is_a_guess and encodings is None:
        raise UnusableFile(name, "undecodable: it is not in the encoding that its coding comment names")
    if is_a_guess and len(text) == len(content) and _HALF_A_CHARACTER.search(text):
        raise UnusableFile(name, "undecodable: a backslash may be half of a character; save it as UTF-8")
    mark = _MARK.encode(encoding) if text.startswith(_MARK) else b""
    if not mark and content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnusableFile(name, "undecodable: it is not in the encoding that its byte order mark names")
    return SourceText(text.removeprefix(_MARK), encoding, mark)


def codec_for_writing(encoding: str, content: bytes) -> str:
    """The codec that keeps the byte order and adds no mark of its own. A fix may bring ASCII a new letter."""
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if content.startswith(b"\xff") else "-be")
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding

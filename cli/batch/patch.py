"""Unified diffs for `git apply` and `patch -p1`. They are of bytes, so any encoding and line ending holds."""

import contextlib
import difflib
import io
import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from spanfill.cli.batch.spool import Spool
from spanfill.engine.text.edits import shared_ends

_CONTEXT_LINES = 3


def patch_folder(paths: Sequence[str]) -> Path:
    """The folder that a patch's names start from. Neither tool accepts `..` or an absolute name."""
    here = Path.cwd()
    # A link to a file is followed only within the tree, so where it leads does not matter here.
    real = [
        path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in map(Path, paths)
    ]
    if all(path.is_relative_to(here) for path in real):
        return here
    common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in real]))
    return next((folder for folder in (common, *common.parents) if (folder / ".git").exists()), common)


def unified_diff(name: str, old: bytes, new: bytes) -> bytes:
    return _header(name) + b"".join(_hunks(io.BytesIO(old).readlines(), io.BytesIO(new).readlines()))


def streamed_diff(name: str, pieces: Iterable[tuple[bytes, bytes]]) -> Iterator[bytes]:
    """Of a file of any size that comes in pieces, old and new, and gains and loses no line."""
    pairs = enumerate(_line_pairs(pieces))
    header, above = _header(name), deque[bytes](maxlen=_CONTEXT_LINES)
    for number, (old, new) in pairs:
        if old == new:
            above.append(old)
            continue
        # A hunk starts with its length, and is as long as the file if every line changes.
        with contextlib.closing(Spool[bytes]()) as body:
            first, stop, below = number - len(above), number, list(above)
            for number, (old, new) in itertools.chain([(number, (old, new))], pairs):  # noqa: B020
                if old != new:
                    changed = (*_marked(b" ", below), *_marked(b"-", [old]), *_marked(b"+", [new]))
                    body.append(b"".join(changed))
                    stop, below = number + 1, []
                elif len(below := [*below, old]) == 2 * _CONTEXT_LINES:
                    break
            span = _span(first, stop + len(below[:_CONTEXT_LINES]))
            yield header + b"@@ -%s +%s @@\n" % (span, span)
            yield from body
            yield b"".join(_marked(b" ", below[:_CONTEXT_LINES]))
        header, above = b"", deque(below[_CONTEXT_LINES:], maxlen=_CONTEXT_LINES)


def _line_pairs(pieces: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
    """As git sees lines, which in UTF-16 end elsewhere than the pieces do."""
    olds: list[bytes] = []
    news: list[bytes] = []
    for old, new in pieces:
        for old_line, new_line in itertools.zip_longest(io.BytesIO(old), io.BytesIO(new), fillvalue=b""):
            olds.append(old_line)
            news.append(new_line)
            if old_line.endswith(b"\n"):
                yield b"".join(olds), b"".join(news)
                olds, news = [], []
    if olds:
        yield b"".join(olds), b"".join(news)


def _header(name: str) -> bytes:
    # No `diff --git` line: with one, git reads names from the repository's top, not from where it runs.
    return b"--- %s\n+++ %s\n" % (_quoted(f"a/{name}"), _quoted(f"b/{name}"))


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    head, tail = shared_ends(old, new)

    def keys(lines: list[bytes]) -> list[object]:
        # difflib is quadratic on repeated lines, so those that cannot have changed are told apart by number.
        return [*range(head), *lines[head : len(lines) - tail], *range(-tail, 0)]

    for group in difflib.SequenceMatcher(None, keys(old), keys(new)).get_grouped_opcodes(_CONTEXT_LINES):
        first, last = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_span(first[1], last[2]), _span(first[3], last[4]))
        for tag, old_start, old_stop, new_start, new_stop in group:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_stop])
            if tag != "equal":
                yield from _marked(b"+", new[new_start:new_stop])


def _span(start: int, stop: int) -> bytes:
    return b"%d,%d" % (start + (stop > start), stop - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    if name.isprintable() and '"' not in name and "\\" not in name and not name.endswith(" "):
        return raw + b"\t" * (" " in name)  # the tab says where a name with spaces ends
    return b'"%s"' % b"".join(b"%c" % c if 32 <= c < 127 and c not in b'"\\' else b"\\%03o" % c for c in raw)

"""Finds the blocks of a history: the hunks that a commit only inserted into an existing source file."""

import difflib
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.errors import InputError
from spanfill.engine.files.source import decode_source
from spanfill.engine.replay.git import Repository
from spanfill.engine.syntax.languages import Language, language_for_path
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.whitespace import to_plain

MOST_LINES, LEAST_CODE_LINES = 15, 3
_BLOCKS_A_COMMIT = 2  # so that one sweeping commit does not fill a sample
_LARGEST_FILE, _LONGEST_LINE = 200_000, 200  # bytes and characters; more is data or generated
_GENERATED = re.compile(r"(?i)generated (?:by|code)|do not edit|@generated|auto-?generated")


@dataclass(frozen=True)
class AddedBlock:
    """`above + text + below` is the buffer once the block is typed. All three have LF line ends."""

    root: Path
    commit: str
    parent: str
    path: str  # relative to `root`
    language: Language
    above: str  # with the commit's earlier hunks
    text: str  # without its last line break
    below: str  # without the commit's later hunks
    is_code: tuple[bool, ...]  # for each line of `text`; the others are blank or comments

    @property
    def name(self) -> str:
        row = self.above.count("\n") + 1
        return f"{self.root.name}/{self.commit[:8]}/{self.path}:{row}"


def added_blocks(repository: Repository, is_wanted: Callable[[str], bool]) -> Iterator[AddedBlock]:
    """The newest commits come first. The draw within a commit is the same on every run."""
    for commit, parent in repository.commits():
        rng = random.Random(commit)
        files = [file for file in repository.modified(parent, commit) if is_wanted(file[0])]
        rng.shuffle(files)
        left = _BLOCKS_A_COMMIT
        for path, *blobs in files:
            old, new = (source_text(content, path) for content in repository.contents(blobs))
            language = language_for_path(path)
            if not (old and new and language) or _GENERATED.search(new[:1000]):
                continue
            found = list(_insertions(old.split("\n"), new.split("\n"), language))
            if found:
                yield AddedBlock(repository.root, commit, parent, path, language, *rng.choice(found))
                left -= 1
            if not left:
                break


def source_text(content: bytes | None, path: str) -> str:
    """Empty for a blob that is missing, too large or not text."""
    if content is None or len(content) > _LARGEST_FILE:
        return ""
    try:
        return to_plain(decode_source(content, path).text).removeprefix("\ufeff")
    except InputError:
        return ""


def _insertions(
    old: list[str], new: list[str], language: Language
) -> Iterator[tuple[str, str, str, tuple[bool, ...]]]:
    for kind, old_start, _, start, stop in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind == "insert" and stop - start <= MOST_LINES and old_start < len(old):
            shift = _natural_shift(old, new, old_start, start, stop)
            lines = new[start + shift : stop + shift]
            above, text = "".join(f"{line}\n" for line in new[: start + shift]), "\n".join(lines)
            is_code = _code_lines(above, text, language)
            if sum(is_code) >= LEAST_CODE_LINES and max(map(len, lines)) <= _LONGEST_LINE:
                yield above, text, "\n" + "\n".join(old[old_start + shift :]), is_code


def _natural_shift(old: list[str], new: list[str], old_start: int, start: int, stop: int) -> int:
    """A hunk between equal lines can slide. As in git, it goes where it starts least indented.

    Otherwise a new function could start with the closing brace of the function above it.
    """
    low = high = 0
    while min(start, old_start) + low > 0 and (
        new[start + low - 1] == new[stop + low - 1] == old[old_start + low - 1]
    ):
        low -= 1
    while (
        stop + high + 1 < len(new)
        and old_start + high + 1 < len(old)
        and (new[start + high] == new[stop + high] == old[old_start + high])
    ):
        high += 1

    def awkwardness(shift: int) -> tuple[bool, int, bool, int]:
        first = next((line for line in new[start + shift : stop + shift] if line.strip()), "")
        follows_code = start + shift > 0 and bool(
            new[start + shift - 1].strip() and new[start + shift].strip()
        )
        return first.lstrip()[:1] in ")]}", len(first) - len(first.lstrip()), follows_code, -shift

    return min(range(low, high + 1), key=awkwardness)


def _code_lines(above: str, text: str, language: Language) -> tuple[bool, ...]:
    """A line is code if a token is on it. Comments have no tokens."""
    rows: set[int] = set()
    for token in lex(above + text, language):
        if token.stop > len(above):
            first, last = (text.count("\n", 0, max(0, at - len(above))) for at in (token.start, token.stop))
            rows.update(range(first, last + 1))
    return tuple(row in rows and bool(line.strip()) for row, line in enumerate(text.split("\n")))

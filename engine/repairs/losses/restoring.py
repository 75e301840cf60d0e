"""Readings that need no guess: a doubled line goes, or what the last good version had comes back.

The user may have edited the file elsewhere since that version. So a restoration only adds text or moves a
line's indentation, and it takes back no more than the file needs to parse.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from spanfill.engine.repairs.result import Fix, FixKind, UnsafeReason
from spanfill.engine.text.edits import Edit, apply_edits, insertion, narrowed
from spanfill.engine.text.lines import LINE

Parses = Callable[[str], bool]

# The limits are chosen, not fitted.
_MOST_TRIED = 16  # each costs a parse of the file
_LONGEST_DOUBLED, _LONGEST_ALIGNED = 30, 60  # lines
_EDITED_LINE = 60  # percent of likeness, above which a new line is an old one edited
_LONGEST_QUOTE = 60  # characters
_ONLY_DELIMITERS = re.compile(r"""[][(){},;:"'`\s]*""")
_STARTS_A_COMMENT = re.compile(r"\s*(?:#|//|/\*|--)")


def without_doubled(text: str, fault: int, parses: Parses) -> Fix | None:
    """Deletes a line, or a run of lines, that follows its twin."""
    lines = [line.rstrip() for line in LINE.findall(text)]
    starts = [*(found.start() for found in LINE.finditer(text)), len(text)]
    last_seen: dict[str, int] = {}
    edits = []
    for row, line in enumerate(lines):
        count = row - last_seen.get(line, -_LONGEST_DOUBLED)
        if line and count < _LONGEST_DOUBLED and lines[row - count : row] == lines[row : row + count]:
            edits.append(Edit(starts[row - count], starts[row], ""))
        last_seen[line] = row
    if not (needed := _needed(text, edits, fault, parses)):
        return None
    title = f"Delete the doubled {quoted(text[needed[0].start : needed[0].stop])}"
    return Fix(title, needed, FixKind.DOUBLED_LINE, (UnsafeReason.MAY_BE_MEANT,))


def restored(text: str, last_good: str, fault: int, parses: Parses) -> Fix | None:
    """Unsafe if more than delimiters and indentation come back: the user may have meant to delete it."""
    edits = [edit for old, new, start in _hunks(last_good, text) for edit in _taken_back(old, new, start)]
    if not (needed := _needed(text, edits, fault, parses)):
        return None
    added = "\n".join(edit.text for edit in needed)
    title = f"Restore {quoted(added) if added.strip() else 'the indentation'} from the last good version"
    if _ONLY_DELIMITERS.fullmatch(added):
        return Fix(title, needed)
    return Fix(title, needed, FixKind.LOST_LINE, (UnsafeReason.MAY_BE_MEANT,))


def quoted(lines: str) -> str:
    """For a title, as in "`if force:` and 2 more lines"."""
    first, *rest = (line.strip() for line in lines.split("\n") if line.strip())
    shown = first if len(first) <= _LONGEST_QUOTE else f"{first[:_LONGEST_QUOTE]}..."
    return f"`{shown}`" + (f" and {len(rest)} more line{'s' * (len(rest) > 1)}" if rest else "")


def _needed(text: str, edits: Iterable[Edit], fault: int, parses: Parses) -> tuple[Edit, ...]:
    """The nearest edit that is enough alone. Or else all of them, less each one that can be spared."""
    nearest = sorted(dict.fromkeys(edits), key=lambda edit: abs(edit.start - fault))[:_MOST_TRIED]
    if alone := next((edit for edit in nearest if parses(apply_edits(text, [edit]))), None):
        return (alone,)
    kept: list[Edit] = []
    for edit in sorted(nearest, key=lambda edit: (edit.start, edit.stop)):
        kept += [edit] if not kept or kept[-1].stop <= edit.start else []
    if len(kept) < 2 or not parses(apply_edits(text, kept)):
        return ()
    for edit in [edit for edit in reversed(nearest) if edit in kept]:
        others = [other for other in kept if other != edit]
        kept = others if parses(apply_edits(text, others)) else kept
    return tuple(kept)


def _hunks(old_text: str, text: str) -> Iterator[tuple[list[str], list[str], int]]:
    """The old and the new lines of each place that differs, and its offset in `text`."""
    old, new = LINE.findall(old_text), LINE.findall(text)
    starts = [0, *itertools.accumulate(map(len, new))]
    for is_same, run in itertools.groupby(Indel.opcodes(old, new), lambda step: step.tag == "equal"):
        steps = list(run)
        if not is_same:
            first, last = steps[0], steps[-1]
            yield (
                old[first.src_start : last.src_end],
                new[first.dest_start : last.dest_end],
                starts[first.dest_start],
            )


def _taken_back(old: Sequence[str], new: Sequence[str], start: int) -> Iterator[Edit]:
    """Each takes back one loss in a hunk, and leaves the user's own changes beside it."""
    if whole := _completion("".join(new), "".join(old)):
        yield whole.moved(start)
    elif max(len(old), len(new)) <= _LONGEST_ALIGNED:
        starts, row, lost = [*itertools.accumulate(map(len, new), initial=start)], 0, ""
        for line in old:
            heir = next((at for at in range(row, len(new)) if _is_edited(line, new[at])), None)
            if heir is None:
                lost += line
                continue
            # Lines that the user added here may belong below the lost ones, or above.
            yield from (insertion(starts[at], lost) for at in (row, heir) if lost.strip())
            if edit := _completion(new[heir], line):
                yield edit.moved(starts[heir])
            row, lost = heir + 1, ""
        yield from (insertion(starts[at], lost) for at in (row, len(new)) if lost.strip())


def _is_edited(old_line: str, line: str) -> bool:
    is_cut = bool(line.strip()) and old_line.startswith(line.rstrip())
    return is_cut or fuzz.ratio(old_line.strip(), line.strip()) >= _EDITED_LINE


def _completion(new: str, old: str) -> Edit | None:
    """The edit from `new` back to `old`, if one stretch of text is all that is gone, or indentation moved."""
    edit = narrowed(new, 0, len(new), old)
    if not new[edit.start : edit.stop].strip() and edit.text.strip():
        is_uncommented = new.strip() and _STARTS_A_COMMENT.match(edit.text) and not new[: edit.start].strip()
        return None if is_uncommented else edit
    is_shifted = new != old and [*map(str.strip, new.split("\n"))] == [*map(str.strip, old.split("\n"))]
    return edit if is_shifted else None

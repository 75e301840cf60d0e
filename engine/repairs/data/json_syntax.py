"""Checks and mends the syntax of one JSON document."""

import json
import re
from dataclasses import dataclass, replace

from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.data.dialects import JsonDialect
from spanfill.engine.repairs.data.json_scalars import STRING, slip
from spanfill.engine.repairs.data.json_search import COMMENT, JsonSearch
from spanfill.engine.repairs.data.json_tuples import tuples_as_lists
from spanfill.engine.repairs.part import PartialRepair, graded, problem_at
from spanfill.engine.repairs.result import Proposal, all_or_nothing, apply_all
from spanfill.engine.text.edits import Edit, in_order

_MAX_MENDED_CHARACTERS = 2_000_000  # chosen, not fitted, like the next two
_SAMPLED_RECORDS = 20
_MAX_DIAGNOSED_CHARACTERS = 100_000  # an editor asks after every pause, so above this it gets the first fault

# A `/*` with no end takes the rest of the text, or each later one would be followed to the end again.
_COMMENTS = re.compile(rf"{STRING}|({COMMENT})|/\*.*", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"{STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_NON_FINITE = re.compile(rf"{STRING}|(NaN|-?Infinity)")
_LOOSE_COMMENTS = re.compile(rf"{STRING}|'[^'\r\n]*'|(?<!:)({COMMENT})|/\*.*", re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")
# Numbers stay text: converting them is slow, and Python refuses very long ones.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
# The start of a line that starts a record. Any other line belongs to the record above it.
_RECORD = re.compile(
    r"(?<![^\r\n])(?:[\[{`]|(?:[-0-9][\w.+-]*|true|false|null|" + STRING + r")[ \t]*(?![^\r\n]))"
)

# After a line that ends as a record does, the next starts one too, though it may have lost its bracket.
_WHOLE_LINE = re.compile(r"(?<![^\r\n])[^\s\]}][^\r\n]*[\]}][ \t]*+[\r\n]++(?=[^\s\]},/#])")


@dataclass(frozen=True)
class JsonSyntax:
    dialect: JsonDialect
    is_record: bool = False  # a line of JSON Lines

    def is_valid(self, text: str) -> bool:
        return self._error(text) is None

    def plain(self, text: str) -> str:
        """With spaces for whatever the dialect allows beyond JSON, so that offsets hold."""
        if self.dialect == "strict":
            return text
        bare = _blanked(_COMMENTS, text) if "/" in text else text
        return _blanked(_TRAILING_COMMAS, bare) if bare != text or self.dialect != "open" else text

    def mend(self, text: str, cancelled: IsCancelled, *, fixes: bool = True) -> PartialRepair:
        """The search is also what tells the faults apart, so it runs with or without `fixes`."""
        error = self._error(text)
        if error is None:
            return PartialRepair()
        limit = _MAX_MENDED_CHARACTERS if fixes else _MAX_DIAGNOSED_CHARACTERS
        changes = self._changes(text, cancelled) if len(text) <= limit else None
        if not changes or self._error(apply_all(text, changes)):
            message = error.msg.removesuffix(" at").removesuffix(" starting")
            return PartialRepair((problem_at(text, error.pos, error.pos, message[0].lower() + message[1:]),))
        problems = [problem_at(text, c.edits[0].start, c.edits[-1].stop, c.problem) for c in changes]
        made = [graded(c.title, c.edits, c.conservative, cut_off=c.closes) for c in changes]
        return PartialRepair(tuple(problems), all_or_nothing(made) if fixes else ())

    def _changes(self, text: str, cancelled: IsCancelled) -> list[Proposal] | None:
        comments = [found.span(1) for found in _LOOSE_COMMENTS.finditer(text) if found[1]]
        strict = self.dialect == "strict"
        tuples = tuples_as_lists(text)
        changes = JsonSearch(
            apply_all(text, tuples),  # offsets stay
            trailing_commas=not strict and (self.dialect != "open" or bool(comments)),
            non_finite=not strict,
            is_record=self.is_record,
        ).cheapest(cancelled)
        if changes is None:
            return None
        if tuples:
            changes = sorted([*changes, *tuples], key=lambda change: change.edits[0].start)
        changed = bytearray(len(text))
        for change in changes if strict and comments else ():
            start, stop = change.edits[0].start, change.edits[-1].stop
            changed[start:stop] = b"\1" * (stop - start)
        for start, stop in comments if strict else ():
            while start and text[start - 1] in " \t":
                start -= 1
            if not any(changed[start:stop]):
                edit = Edit(start, stop, "")
                changes.append(slip(0, "JSON has no comments", "Remove the comment", edit, safe=False))
        return _joined(changes)

    def _error(self, text: str) -> json.JSONDecodeError | None:
        error = self._plain_error(text)
        if error is not None and (plain := self.plain(text)) != text:
            # A file of comments alone is an empty configuration.
            return self._plain_error(plain) if plain.strip() else None
        return error

    def _plain_error(self, text: str) -> json.JSONDecodeError | None:
        try:
            _DECODER.decode(text)
        except json.JSONDecodeError as error:
            several = self.is_record or self.dialect != "strict"
            return None if several and error.msg == "Extra data" and self._is_stream(text) else error
        if self.dialect == "strict" and ("NaN" in text or "Infinity" in text):
            for found in _NON_FINITE.finditer(text):
                if found[1]:
                    return json.JSONDecodeError(f"JSON has no {found[1]}", text, found.start())
        return None

    def _is_stream(self, text: str) -> bool:
        """Whether it is values one after another, as `jq` reads and writes them."""
        at = len(text) - len(text.lstrip())
        while at < len(text):
            try:
                value, end = _DECODER.raw_decode(text, at)
            except json.JSONDecodeError:
                return False
            gap = _SPACE.match(text, end)
            at = gap.end() if gap else end
            same_line = at < len(text) and not text[end:at].strip(" \t")
            if same_line and (self.is_record or not isinstance(value, dict)):
                return False
        return True


def records(text: str) -> list[tuple[int, int]]:
    """Where each record of JSON Lines lies. One that was pretty-printed takes several lines."""
    opened = (found.start() for found in _RECORD.finditer(text, len(text) - len(text.lstrip()) + 1))
    starts = sorted({0, *opened, *(found.end() for found in _WHOLE_LINE.finditer(text))})
    return list(zip(starts, [*starts[1:], len(text)], strict=True))


def looks_like_lines(text: str) -> bool:
    """Whether a `.json` file holds JSON Lines: a whole object on a line, then another at the margin."""
    lines = [text[start:stop].strip() for start, stop in records(text)[:_SAMPLED_RECORDS]]
    whole = [line.startswith("{") and JsonSyntax("strict").is_valid(line) for line in lines]
    return (
        len(lines) > 1
        and lines[0].startswith("{")
        and 2 * sum(whole) >= len(lines)
        and not any(line.endswith((",", ":", "[")) for line in lines[:-1])
    )


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]) if found[1] else found[0], text)


def _joined(changes: list[Proposal]) -> list[Proposal]:
    """One change for the closing of a cut-off document, and one for changes that share a place."""
    joined: list[Proposal] = []
    for change in changes:
        last = joined[-1] if joined else None
        goes_on_closing = last is not None and last.closes and change.closes
        if last and (goes_on_closing or last.edits[0].start <= change.edits[0].start <= last.edits[-1].stop):
            edits = in_order([*last.edits, *change.edits])
            title = "Close the document" if goes_on_closing else f"{last.title}; {change.title}"
            safe = last.conservative and change.conservative
            joined[-1] = replace(
                change if change.closes else last, title=title, edits=edits, conservative=safe
            )
        else:
            joined.append(change)
    return sorted(joined, key=lambda change: change.edits[0].start)

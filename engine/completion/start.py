"""Finds the longest start of a line that is sure, and what has to close it."""

import math
import re
from collections.abc import Iterator, Mapping

from spanfill.engine.completion import gate
from spanfill.engine.completion.hole import Suggestion
from spanfill.engine.completion.vote import Vote
from spanfill.engine.infill.infiller import Mask, Rejected
from spanfill.engine.models.interface import Candidate
from spanfill.engine.syntax.brackets import nesting_of

_SHORTEST = 3  # characters; a shorter start is not worth reading. Chosen, not fitted
_IN_WORD = re.compile(r"\w(?:\w|\Z)")  # what follows the last token is not known


def sure_start(
    likeliest: Candidate, mask: Mask, calibration: Mapping[str, float], vote: Vote | None
) -> Suggestion | None:
    for text, grounds in starts_of(likeliest, mask, calibration):
        if (confidence := gate.gated(grounds)) >= gate.START_FROM and (found := verified(text, mask, vote)):
            return Suggestion(found[0], confidence, True, found[1])
    return None


def verified(start: str, mask: Mask, vote: Vote | None) -> tuple[str, str] | None:
    """The start as the file would have it, and its ending."""
    try:
        start = mask.fit(start)
        return (mask.in_file(start), _ending(start, mask, vote)) if len(start.strip()) >= _SHORTEST else None
    except Rejected:
        return None


def starts_of(
    likeliest: Candidate, mask: Mask, calibration: Mapping[str, float]
) -> Iterator[tuple[str, gate.Grounds]]:
    """Those that end at a word's edge, the longest first."""
    if mask.repeats_line_below(likeliest.text):
        return
    for size, log_probability in reversed(likeliest.marks):
        text = likeliest.text[:size]
        ends_line = likeliest.finished and size == len(likeliest.text)
        if text.strip() and (ends_line or not _IN_WORD.match(likeliest.text, size - 1)):
            odds, length = gate.calibrated_odds(log_probability, calibration), math.log(len(text.strip()))
            yield text, gate.Grounds(1, odds, length, not mask.region.typed.strip(), 1, odds)


def _ending(start: str, mask: Mask, vote: Vote | None) -> str:
    """The closers of what `start` opens, or more if the line's end is sure too. Raises Rejected."""
    region, language = mask.region, mask.language
    before, after = (nesting_of(region.above + text, language) for text in ("", start))
    if after.faults > before.faults:
        raise Rejected("it closes a bracket that is not open")
    is_inside = region.kind in ("comment", "string") or after.in_comment
    closers = "" if is_inside else after.quote + after.closers(len(region.above))
    # An unfinished line does not parse, but only one that the user has begun may be left so.
    if region.tail.strip() or not region.typed.strip():
        verdict = mask.verify(start + closers)
        if not verdict.whole and mask.parses:
            raise Rejected("the code would no longer parse")
    ending = vote.ending(start) if vote and not region.tail.strip() else ""
    line = nesting_of(region.typed + start + ending, language)
    is_closed = not (line.quote or line.faults or line.closers().strip("}"))
    return ending if len(ending) > len(closers) and is_closed else closers

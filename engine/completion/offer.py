"""Chooses what to show unasked: how much of which model's text, and what has to close it."""

import itertools
import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from spanfill.engine.completion import gate
from spanfill.engine.completion.gate import Evidence
from spanfill.engine.completion.hole import Suggestion
from spanfill.engine.completion.repetition import refuse_repetition
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.infill.infiller import Rejected
from spanfill.engine.models.interface import Candidate
from spanfill.engine.syntax.brackets import CLOSER_OF, Nesting, nesting_of
from spanfill.engine.syntax.region import Region
from spanfill.engine.text.lines import line_start
from spanfill.engine.text.whitespace import TAB_WIDTH, indent_of

log = logging.getLogger(__name__)

# From replayed commits of the tuning repositories: many keys and whole lines, with 75% of suggestions right.
_WRONG_OFFER, _WRONG_CHARACTER = 2.0, 0.1  # their costs, in keys
_LEAST_FOR_A_PART, _LEAST_FOR_A_BLOCK = 0.66, 0.5  # confidences. A whole line needs `gate.SHOW_FROM`
_SHORTEST_START = 3  # characters; a shorter one is not worth reading
_MOST_VERIFIED = 6
_IN_WORD = re.compile(r"\w(?:\w|\Z)")  # what follows the last token is not known


class BestOffer(NamedTuple):
    suggestion: Suggestion
    is_whole: bool  # it ends a line and closes what it opens; otherwise it is a line's start


def best_offer(evidence: Evidence, task: CompletionTask) -> BestOffer | None:
    """Of the texts that pass the checks, the block or whole line that is worth most, or else such a part."""
    cuts, ranked = cuts_of(evidence), []
    for text, ends_line in cuts.items():
        sure = gate.confidence(evidence, text)
        least = least_confidence(text, ends_line and (task.hole.starts_line or evidence.is_denoisers_alone))
        if sure >= least and worth(text, sure) > 0 and (ends_line or task.settings.partial):
            ranked.append((least == _LEAST_FOR_A_PART, -worth(text, sure), text, sure))
    for *_, text, sure in sorted(ranked)[:_MOST_VERIFIED]:
        try:
            shown, endings = verified(text, cuts[text], task)
        except Rejected as reason:
            log.info("rejected a candidate (p = %.2f): %s", sure, reason)
            continue
        is_whole = cuts[text] and not endings
        if is_whole or task.settings.partial:
            return BestOffer(Suggestion(shown, sure, True, endings), is_whole)
    return None


def cuts_of(evidence: Evidence) -> dict[str, bool]:
    """Each text that could be offered, and whether it ends a line."""
    cuts: dict[str, bool] = {}
    if evidence.is_finished:
        return cuts
    for path in filter(None, (evidence.denoiser, evidence.partner)):
        for text, ends_line in _cuts(path):
            cuts[text] = ends_line or cuts.get(text, False)
    return cuts


def least_confidence(text: str, is_whole_line: bool = False) -> float:
    return _LEAST_FOR_A_BLOCK if "\n" in text else gate.SHOW_FROM if is_whole_line else _LEAST_FOR_A_PART


def worth(text: str, confidence: float) -> float:
    """The keys that the text saves if it is right, less what it costs to read if it is wrong."""
    size = gate.size_of(text)
    return confidence * (size - 1) - (1 - confidence) * (_WRONG_OFFER + _WRONG_CHARACTER * size)


def verified(text: str, ends_line: bool, task: CompletionTask) -> tuple[str, tuple[str, ...]]:
    """The text as the file would have it, and its endings. Raises Rejected."""
    mask = task.mask
    region, fitted = mask.region, mask.fit(text)
    if not fitted.strip():
        raise Rejected("it adds nothing")
    if not ends_line and mask.is_most_of_line_below(fitted):
        raise Rejected("it starts to repeat the line below")
    before, after = (nesting_of(region.above + one, mask.language) for one in ("", fitted))
    is_inside = region.kind in ("comment", "string") or after.in_comment
    if after.faults > before.faults:
        raise Rejected("it closes a bracket that is not open")
    closers = "" if is_inside else after.quote + after.closers(len(region.above))
    if closers and ends_line and mask.verify(fitted).whole:
        closers = ""  # the code below has them
    if closers and "\n" in fitted:
        return mask.in_file(fitted), (mask.in_file(_closed_block(fitted, after, task)),)
    if ends_line and not closers:
        task.verify(fitted)
        return mask.in_file(fitted), ()
    refuse_repetition(mask, fitted, closers or " ")
    # An unfinished line does not parse, but only one that the user has begun may be left so.
    has_to_parse = region.tail.strip() or not (region.typed.strip() or ends_line)
    if has_to_parse and mask.parses and not mask.verify(fitted + closers).whole:
        raise Rejected("the code would no longer parse")
    if ends_line and not after.quote:  # the line opens a block, so the closers get a line of their own
        return mask.in_file(fitted), (mask.in_file(_closing_lines(fitted, after, region)),)
    ending = _agreed_ending(fitted, task)
    ending = ending if len(ending) > len(closers) else closers
    return mask.in_file(fitted), (ending,) if ending else ()


def _closing_lines(text: str, nesting: Nesting, region: Region) -> str:
    """A line of closers for each line of `text` that leaves brackets open, with that line's indentation."""
    code = region.above + text
    opened = (opener for opener in reversed(nesting.openers) if opener[0] >= len(region.above))
    by_line = itertools.groupby(opened, lambda opener: line_start(code, opener[0]))
    return "".join(
        "\n" + indent_of(code[start:]).expandtabs(TAB_WIDTH) + "".join(CLOSER_OF[mark] for _, mark in marks)
        for start, marks in by_line
    )


def _closed_block(text: str, nesting: Nesting, task: CompletionTask) -> str:
    """The lines that close an unfinished block, so that it parses. Raises Rejected."""
    closing = _closing_lines(text, nesting, task.mask.region)
    for ending in () if nesting.quote else (closing, f"{closing};", f"{closing},"):
        if task.mask.verify(text + ending).whole:
            refuse_repetition(task.mask, text)
            return ending
    raise Rejected("it leaves a bracket open")


def _agreed_ending(start: str, task: CompletionTask) -> str:
    """The end that nearly all lines with this start have, if it closes every bracket."""
    mask, region = task.mask, task.mask.region
    ending = "" if region.tail.strip() else task.vote.ending(start)
    line = nesting_of(region.typed + start + ending, mask.language)
    return "" if line.quote or line.faults or line.closers() else ending


def _cuts(path: Candidate) -> Iterator[tuple[str, bool]]:
    """The first line is cut at any word's edge, and later ones only at their ends."""
    for size, _ in path.marks:
        text, rest = path.text[:size], path.text[size:]
        ends_line = rest.lstrip(" ").startswith("\n") or (path.finished and not rest.strip())
        if text[-1:].isspace() or not text.partition("\n")[0].strip():  # a block waits for Enter
            continue
        if ends_line and len(text.strip()) > 1:
            yield text, True
        elif (
            "\n" not in text
            and len(text.strip()) >= _SHORTEST_START
            and not _IN_WORD.match(path.text, size - 1)
        ):
            yield text, False

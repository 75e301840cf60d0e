"""Gathers the edits for one fault that the parser accepts."""

import itertools
import math
from collections.abc import Iterable, Iterator

from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.code.costs import Option, rank, with_guesses
from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.code.proposals.token_edits import token_edits
from spanfill.engine.repairs.code.rules import RULES
from spanfill.engine.repairs.diagnosis.checker import Checker
from spanfill.engine.repairs.result import FaultKind, Problem, Proposal
from spanfill.engine.repairs.search import Judge
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits
from spanfill.engine.text.lines import line_bounds

# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
# What the faults left after an edit cost: none, others elsewhere, another further along the same line.
FINISHED, ELSEWHERE, SAME_LINE = 0.0, 9.0, 14.0
_BODY_NEXT = 3.0  # a header that lacks its colon often lacks its body's indentation too; chosen, not fitted
_BATCH = 40
_MAX_KEPT = 24
_MAX_TRACED = 40
_DECISIVE = -8.0  # a rule this sure of its case needs no rivals
_MAX_GUESS_PLACES = 4
_MARGIN = 11.0  # edits whose estimate is this much above a verified one's are not tried
_ROUND_WORK = 6_000_000  # characters parsed for one fault
_OF_INDENTATION = (FaultKind.EMPTY_BLOCK, FaultKind.INDENTATION)
_TRACE_MARGIN, _UNFINISHED_MARGIN = _MARGIN / 3, _MARGIN * 0.8  # for edits that leave other faults


class ParserJudge(Judge[Problem]):
    def __init__(self, checker: Checker, budget: int, cancelled: IsCancelled) -> None:
        super().__init__(checker.faults, budget, cancelled)
        self.checker = checker

    @property
    def overhead(self) -> int:
        return self.checker.overhead

    def unfinished(self, site: FaultSite, edits: tuple[Edit, ...], left: list[Problem] | None) -> float:
        """The cost of the faults `left` after the edits; infinite unless those got past the site's fault."""
        if not left:
            return math.inf if left is None else FINISHED
        changed = "".join(site.text[edit.start : edit.stop] + edit.text for edit in edits)
        is_hidden = site.fault.kind in _OF_INDENTATION and left[0].kind is FaultKind.LEXICAL
        if is_hidden and changed.strip() not in ("", "pass"):  # a lone bracket hides what the edit broke
            return math.inf
        edited = apply_edits(site.text, edits)
        stuck, was_stuck = self.checker.stuck_at(edited, left[0]), OffsetMap(edits).forward(site.stuck)
        touched = line_bounds(edited, min(edits[0].start, was_stuck))[0]
        reached = max(was_stuck, edits[0].start + len(edits[0].text))
        is_same = left[0].message == site.fault.message
        was, now = site.fault.kind, left[0].kind
        if was in _OF_INDENTATION and now not in _OF_INDENTATION:
            # Any other edit above the fault's line is what the parser now stops at.
            fault_line = touched if not changed.strip() else line_bounds(edited, was_stuck)[0]
            if stuck < fault_line and now is not FaultKind.LEXICAL:
                return math.inf
            if not changed.strip():
                return ELSEWHERE
        if (
            changed == ":"
            and now is FaultKind.EMPTY_BLOCK
            and edited[:stuck].rstrip().endswith(edited[touched:reached])
        ):
            return _BODY_NEXT
        if stuck > line_bounds(edited, reached)[1]:
            return ELSEWHERE
        if stuck > reached and not (is_same and stuck - was_stuck < 2):
            return SAME_LINE
        # CPython reports a fault of brackets or quotes in preference to any other, even to an earlier one.
        if was is FaultKind.LEXICAL and not is_same and (now is not FaultKind.LEXICAL or stuck < touched):
            return ELSEWHERE if stuck < touched else SAME_LINE
        if now is FaultKind.EMPTY_BLOCK and was not in _OF_INDENTATION:
            return ELSEWHERE  # at the end of the text, this is reported on the header's own line
        is_indented = was in _OF_INDENTATION and now not in _OF_INDENTATION
        return ELSEWHERE if is_indented and stuck >= touched else math.inf


def gather(site: FaultSite, judge: ParserJudge, wants_guesses: bool) -> list[Option]:
    """Ranked, the cheapest first."""
    proposals = (one for rule in RULES for one in rule.proposals(site, site.language.id))
    options = list(verified(site, judge, proposals))
    plain = [option for option in options if option.proposal.conservative]
    if not any(option.proposal.cost <= _DECISIVE and option.unfinished < SAME_LINE for option in plain):
        places, seen = 0, {option.proposal.edits for option in options}
        for option in _verified_token_edits(site, judge, seen, may_give_up=not (wants_guesses or plain)):
            places += option.proposal.guess is not None
            if option.proposal.guess is None or places <= _MAX_GUESS_PLACES:
                options += with_guesses(site, option)
    return rank(site, options)


def _verified_token_edits(
    site: FaultSite, judge: ParserJudge, seen: set[tuple[Edit, ...]], may_give_up: bool
) -> list[Option]:
    """With `may_give_up`, it ends after the first batch if that has only guesses, which are never safe."""
    kept: list[tuple[float, Option]] = []
    # The text still has faults after these edits. Only a slow, traced parse shows whether an edit got past
    # this fault, so that waits until the batch has shown whether a better edit mends everything.
    partial: list[tuple[float, Proposal, list[Problem]]] = []
    limit, traced, floor = math.inf, 0, max(0, judge.budget - _ROUND_WORK)
    proposals = token_edits(site)
    while batch := list(itertools.islice(proposals, _BATCH)):
        for estimate, proposal in batch:
            if estimate <= limit and proposal.edits not in seen and judge.budget > floor:
                seen.add(proposal.edits)
                left = judge.faults_after(site.text, proposal.edits)
                if left == []:
                    kept.append((estimate, Option(proposal, FINISHED)))
                    limit = min(limit, estimate + _MARGIN)
                elif left and _may_be_progress(site, proposal, left[0]):
                    partial.append((estimate, proposal, left))
        for estimate, proposal, left in partial:
            if estimate + ELSEWHERE < limit - _TRACE_MARGIN and traced < _MAX_TRACED:
                traced += not site.language.is_python
                if (unfinished := judge.unfinished(site, proposal.edits, left)) < math.inf:
                    kept.append((estimate + unfinished, Option(proposal, unfinished)))
                    limit = min(limit, estimate + unfinished + _UNFINISHED_MARGIN)
        partial.clear()
        if may_give_up and not any(option.proposal.conservative for _, option in kept):
            break
        if batch[-1][0] > limit or len(kept) >= _MAX_KEPT or judge.budget <= floor:
            break
    return [option for _, option in sorted(kept, key=lambda pair: pair[0])[:_MAX_KEPT]]


def verified(site: FaultSite, judge: ParserJudge, proposals: Iterable[Proposal]) -> Iterator[Option]:
    floor = max(0, judge.budget - _ROUND_WORK)
    best: dict[tuple[Edit, ...], Proposal] = {}
    for proposal in sorted(proposals, key=lambda proposal: proposal.cost):
        best.setdefault(proposal.edits, proposal)
    for edits, proposal in best.items():
        if edits and judge.budget > floor:
            left = judge.faults_after(site.text, edits)
            is_hopeless = left and not _may_be_progress(site, proposal, left[0])
            if not is_hopeless and (unfinished := judge.unfinished(site, edits, left)) < math.inf:
                yield Option(proposal, unfinished)


def _may_be_progress(site: FaultSite, proposal: Proposal, left: Problem) -> bool:
    """A quick test of whether an edit moved the fault, which spares most edits a traced parse."""
    moved = OffsetMap(proposal.edits).forward
    if site.language.is_python:
        return left.message != site.fault.message or left.start != moved(site.fault.start)
    return left.stop > line_bounds(site.text, site.stuck)[1] or left.start > moved(site.stuck)

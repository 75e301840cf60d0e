"""From the recent changes to the one edit that is worth offering."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spanfill.engine.edits.next_edit.cases import BOUND_ANEW
from spanfill.engine.edits.next_edit.evidence import OF_THE_ORDER
from spanfill.engine.edits.next_edit.gate import fitted_gate
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.proposals import Proposal, proposals
from spanfill.engine.edits.next_edit.rule import MASK, Rule
from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.syntax.region import surroundings
from spanfill.engine.syntax.validity import judge
from spanfill.engine.text.edits import apply_edits
from spanfill.engine.text.whitespace import to_plain

# The numbers are chosen, not fitted.
_MAX_SITES = 500
_AS_LIKELY = 0.15  # of one rule's sites that differ by less, the next in the file is offered
_MAX_VERIFIED = 4
_ASKED_FOR = 0.2  # the confidence that is enough when the user asks for all the sites
_SURE_TEXT = 0.5  # the chance that the model has to give its text
_MAX_TOKENS = 16
_CONTEXT_TOKENS = 160  # a key that comes meanwhile waits for the step in progress, so steps are kept short


@dataclass(frozen=True)
class NextEdit:
    change: Change
    confidence: float
    proposal: Proposal

    @property
    def is_masked(self) -> bool:
        """The rules gave the place but not the text, so it has yet to be `filled`."""
        return MASK in self.change.new


def predict(page: Page, others: Sequence[Page] = (), cancelled: IsCancelled = never) -> NextEdit | None:
    """An edit of `page`, from its own changes and those of the others. It needs no model."""
    gate = fitted_gate()
    found = (NextEdit(p.change, gate.confidence(p.evidence), p) for p in proposals(page, others, cancelled))
    likely = [edit for edit in found if gate.passes(edit.proposal.evidence, edit.confidence)]
    likely.sort(key=lambda edit: -edit.confidence)
    for edit in _in_order([edit for edit in likely if not edit.is_masked], page)[:_MAX_VERIFIED]:
        stop_if(cancelled)
        if _parses([edit.change], page):
            return edit
    return next((edit for edit in likely if edit.is_masked), None)


def filled(
    place: NextEdit, page: Page, infiller: Infiller, cancelled: IsCancelled = never
) -> NextEdit | None:
    """With the model's text in the mask, if the model is sure of one."""
    (above, below), (before, _, after) = page.around(place.change), place.change.new.partition(MASK)
    shown = place.proposal.rule.lessons[0].change.new.strip()  # it may be out of the model's sight
    mask = Mask(above + before, "", after + below, page.language, definitions=shown and f"{shown}\n")
    (candidates,) = replace(
        infiller, settings=replace(infiller.settings, context_tokens=_CONTEXT_TOKENS)
    ).fill(
        [mask],
        cancelled,
        max_lines=1,
        max_tokens=_MAX_TOKENS,
        min_probability=_SURE_TEXT,
        time_limit_ms=infiller.settings.time_limit_ms or None,
        transient=True,
    )
    for candidate in candidates:
        chance, text = math.exp(candidate.log_probability), candidate.text.strip()
        change = replace(place.change, new=before + text + after)
        is_new = text and "\n" not in text and change.new != change.old and not page.refusals.forbids(change)
        if chance >= _SURE_TEXT and is_new and _parses([change], page):
            return NextEdit(change, place.confidence * chance, place.proposal)
    return None


def at_all_sites(
    first: NextEdit, page: Page, others: Sequence[Page] = (), cancelled: IsCancelled = never
) -> list[Change]:
    """`first`, and its change wherever else in the page it seems to belong. From the top."""
    ours, gate = first.proposal.rule, fitted_gate()
    order = {name: first.proposal.evidence.get(name, 0.0) for name in OF_THE_ORDER}

    def is_the_same(rule: Rule) -> bool:
        is_kin = rule.kind == ours.kind or "form" in (rule.kind, ours.kind)
        has_the_example = any(lesson.change == ours.lessons[0].change for lesson in rule.lessons)
        return is_kin and has_the_example and (rule.name, rule.new_name) == (ours.name, ours.new_name)

    best: dict[int, tuple[float, Change]] = {}
    for proposal in proposals(replace(page, max_sites=_MAX_SITES), others, cancelled, is_the_same):
        chance, change = gate.confidence(proposal.evidence | order), proposal.change
        evidence = proposal.evidence
        is_likely = gate.passes(evidence, chance) or (
            chance >= _ASKED_FOR and not BOUND_ANEW.covers(evidence)
        )
        if is_likely and MASK not in change.new and chance >= best.get(change.row, (0.0,))[0]:
            best[change.row] = chance, change
    best[first.change.row] = first.confidence, first.change
    changes = [best[row][1] for row in sorted(best)]
    return changes if _parses(changes, page) else [first.change]


def _in_order(likely: list[NextEdit], page: Page) -> list[NextEdit]:
    """The likeliest first, but so that Tab walks down the file rather than hopping about in it."""
    here = page.changes[-1].row if page.changes else 0
    close = [
        edit
        for edit in likely
        if edit.proposal.rule is likely[0].proposal.rule
        and edit.confidence > likely[0].confidence - _AS_LIKELY
    ]
    close.sort(key=lambda edit: (edit.change.row < here, edit.change.row))
    return close + [edit for edit in likely if all(edit is not other for other in close)]


def _parses(changes: Sequence[Change], page: Page) -> bool:
    """Unlike a completion, an edit may not leave code unfinished that was whole."""
    edits = [page.edit_for(change) for change in changes]
    start, stop = edits[0].start, edits[-1].stop
    old = page.text[start:stop]
    new = apply_edits(old, (edit.moved(-start) for edit in edits))
    above, below = surroundings(page.text[:start], page.text[stop:], page.language)
    old, new = to_plain(old), to_plain(new)
    verdict = judge(above, below, old, new, page.language)
    return verdict.whole or not (verdict.error or judge(above, below, old, old, page.language).whole)

"""From the recent changes to the one edit that is worth offering."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from spanfill.engine.edits.next_edit.differences import swaps
from spanfill.engine.edits.next_edit.evidence import OF_THE_ORDER
from spanfill.engine.edits.next_edit.gate import fitted_gate
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import MASK, Page
from spanfill.engine.edits.next_edit.proposals import ProposedEdit, proposals
from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.syntax.region import surroundings
from spanfill.engine.syntax.validity import judge
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.whitespace import to_plain

Importer = Callable[[Page, str], Edit | None]  # the edit that imports a name, if it is clear from where

# The numbers are chosen, not fitted.
_MAX_SITES = 500
_AS_LIKELY = 0.15  # of one rule's sites that differ by less, the next in the file is offered
_MAX_VERIFIED = 4
_ASKED_FOR = 0.2  # the confidence that is enough when the user asks for all the sites
_SURE_TEXT = 0.5  # the chance that the model has to give its text
_MAX_TOKENS = 16
_CONTEXT_TOKENS = 160  # a key that comes meanwhile waits for the step in progress, so steps are kept short


def predict(page: Page, others: Sequence[Page] = (), cancelled: IsCancelled = never) -> ProposedEdit | None:
    """An edit of `page`, from its own changes and those of the others. It may have a MASK to be `filled`."""
    found, gate = proposals(page, others, cancelled), fitted_gate()
    for each in found:
        each.confidence = gate.confidence(each.evidence)
    for each in ranked(found, gate.threshold)[:_MAX_VERIFIED]:
        stop_if(cancelled)
        if MASK in each.change.new or _parses([each.change], page):
            return each
    return None


def ranked(found: Sequence[ProposedEdit], threshold: float) -> list[ProposedEdit]:
    """First the edits that the code requires, then the likely ones, and last those that need the model."""

    def in_file_order(each: ProposedEdit) -> tuple[int, bool, int]:
        return each.rule.examples[0].age, each.evidence["distance"] < 0, each.change.row

    def fullest(each: ProposedEdit) -> ProposedEdit:
        """The line may need other changes too."""
        needed = swaps(each.change.old, each.change.new)
        on_row = (other for other in likely if other.change.row == each.change.row)
        return next((other for other in on_row if needed <= swaps(other.change.old, other.change.new)), each)

    required = sorted((each for each in found if each.is_required), key=in_file_order)
    likely = [each for each in found if each.confidence >= threshold and MASK not in each.change.new]
    likely.sort(key=lambda each: -each.confidence)
    # Tab should walk down the file, and not hop about in it.
    close = (
        e for e in likely if e.rule is likely[0].rule and e.confidence > likely[0].confidence - _AS_LIKELY
    )
    order = [fullest(each) for each in required if MASK not in each.change.new]
    return list(dict.fromkeys([*order, *sorted(close, key=in_file_order), *likely, *required]))


def missing_import(page: Page, names: Iterable[str], importer: Importer) -> Change | None:
    """For the first of these names that the page uses as a variable, and neither defines nor imports."""
    symbols = page.symbols
    for name in names:
        uses = (use for use in symbols.named(name) if use.is_variable)
        if any(not symbols.binding(use) and name not in symbols.visible_at(use.start) for use in uses):
            edit = importer(page, name)
            change = edit and page.change_for([edit])
            if change and not page.refusals.forbids(change):
                return change
    return None


def filled(
    place: ProposedEdit, page: Page, infiller: Infiller, cancelled: IsCancelled = never
) -> Change | None:
    """With the model's text in the mask, if the model is sure of one."""
    edit, (before, _, after) = page.edit_for(place.change), place.change.new.partition(MASK)
    above, _, below = apply_edits(page.text[edit.start :], [edit.moved(-edit.start)]).partition(MASK)
    shown = place.rule.examples[0].change.new.strip()  # it may be out of the model's sight
    mask = Mask(page.text[: edit.start] + above, "", below, page.language, hint=shown)
    infiller = replace(infiller, settings=replace(infiller.settings, context_tokens=_CONTEXT_TOKENS))
    (candidates,) = infiller.fill(
        [mask],
        cancelled,
        max_lines=1,
        max_tokens=_MAX_TOKENS,
        min_probability=_SURE_TEXT,
        time_limit_ms=infiller.settings.time_limit_ms or None,
        transient=True,
    )
    for candidate in candidates:
        text = candidate.text.strip()
        change = replace(place.change, new=before + text + after)
        is_new = text and "\n" not in text and change.new != change.old and not page.refusals.forbids(change)
        if math.exp(candidate.log_probability) >= _SURE_TEXT and is_new and _parses([change], page):
            return change
    return None


def at_all_sites(
    first: ProposedEdit, page: Page, others: Sequence[Page] = (), cancelled: IsCancelled = never
) -> tuple[list[Change], int]:
    """`first` and its rule's change at the other sites, from the top, and how many sites that leaves."""
    found, gate = proposals(replace(page, max_sites=_MAX_SITES), others, cancelled, first.rule), fitted_gate()
    order = {name: first.evidence[name] for name in OF_THE_ORDER}
    for each in found:
        each.confidence = 1 if each.is_required else gate.confidence(each.evidence | order)
    wanted = (each for each in found if each.confidence >= _ASKED_FOR and MASK not in each.change.new)
    best = {e.change.row: e.change for e in (*sorted(wanted, key=lambda each: each.confidence), first)}
    changes: list[Change] = []
    for row in sorted(best):  # a call inside another's arguments has to wait for the next round
        if not changes or row > changes[-1].row + changes[-1].old.count("\n"):
            changes.append(best[row])
    changes = changes if _parses(changes, page) else [first.change]
    rule = found[0].rule if found else first.rule
    rows = {site.row for site in rule.sites} if rule.kind == "rename" else {each.change.row for each in found}
    return changes, len(rows - {change.row for change in changes}) + rule.unsure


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

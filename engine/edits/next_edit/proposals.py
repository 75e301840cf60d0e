"""Runs every rule, and gathers the evidence for each change that they would make."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.edits.next_edit.calls import call_rules
from spanfill.engine.edits.next_edit.differences import differences, name_swaps, swaps
from spanfill.engine.edits.next_edit.evidence import about_change, about_site
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.lines import indent_rules, line_rules
from spanfill.engine.edits.next_edit.page import MASK, EditRule, EditSite, Evidence, Page, RecentEdit
from spanfill.engine.edits.next_edit.patterns import analogy_rules, swap_rules
from spanfill.engine.edits.next_edit.renames import Rename, renames
from spanfill.engine.edits.next_edit.uses import use_rules
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.text.edits import Edit, narrowed

# Where two rules make the same change, the evidence of the earlier one stands.
_FINDERS = (swap_rules, call_rules, analogy_rules, use_rules, indent_rules, line_rules)
# The limits are chosen, not fitted.
_RECENT = 8
_BELOW, _ABOVE, _BEST = 3, 1, 3  # rows of one rule: the nearest on each side, and the best anywhere
_MAX_PROPOSALS = 60
_CLOSE_FIT = 3  # from which a swap without a name of its own joins the other changes on its line


@dataclass(eq=False)
class ProposedEdit:
    change: Change  # its new text may hold one MASK
    evidence: Evidence
    rule: EditRule
    is_required: bool = False
    confidence: float = 0.0  # once the gate has judged it


def proposals(
    page: Page, others: Sequence[Page] = (), cancelled: IsCancelled = never, like: EditRule | None = None
) -> list[ProposedEdit]:
    """For `page`, from its own changes and those of the others: a few sites of each rule, or all of one."""
    made = [(change, source) for source in (page, *others) for change in source.changes]
    made.sort(key=lambda pair: (pair[0].time, pair[0].row), reverse=True)
    recent = [RecentEdit(change, source, age) for age, (change, source) in enumerate(made)]
    renamed, recent = renames(recent, page), recent[:_RECENT]
    here = page.changes[-1].row if page.changes else page.first_row - 1
    rules = [rename.rule(page) for rename in renamed]
    for find in _FINDERS if recent and not (like and like.kind == "rename") else ():
        stop_if(cancelled)
        rules += find(recent, page)
    on_row: defaultdict[int, list[tuple[EditRule, EditSite]]] = defaultdict(list)
    for rule in rules:
        for site in rule.sites:
            on_row[site.row].append((rule, site))
    found: dict[Change, ProposedEdit] = {}
    for rule in (each for each in rules if not like or each.identity == like.identity):
        for site in rule.sites if like else _promising(rule, here):
            stop_if(cancelled)
            if len(found) >= _MAX_PROPOSALS and not (like or site.is_required):
                break
            beside = [pair for pair in on_row[site.row] if pair[0] is not rule and rule.kind != "line"]
            # A rename also reaches what the user wrote before it.
            own = recent[: rule.examples[-1].age + 1] if site.is_required else recent
            for change, joined in _versions(site, beside, page):
                if change and change not in found and _is_allowed(change, own, renamed, page):
                    found[change] = ProposedEdit(change, {}, rule)
                    if not (like and site.is_required):  # no gate will read it, and there may be thousands
                        found[change].evidence |= about_site(rule, site, page, here)
                        found[change].evidence |= about_change(change, rule, recent, page)
                if proposal := change and found.get(change):
                    proposal.evidence[f"by {rule.kind}"] = True
                    if site.is_required and not joined and not proposal.is_required:
                        proposal.rule, proposal.is_required = rule, True
    _count_rivals(found)
    return list(found.values())


def _count_rivals(found: dict[Change, ProposedEdit]) -> None:
    """A rival is an edit of the same line. A larger one does all that this one does, and more."""
    on_row: dict[int, list[frozenset[tuple[str, str]]]] = {}
    for change in (change for change in found if MASK not in change.new):
        on_row.setdefault(change.row, []).append(swaps(change.old, change.new))
    for change, proposal in found.items():
        own, rivals = swaps(change.old, change.new), on_row.get(change.row, [])
        proposal.evidence |= {"rivals": len(rivals), "larger rivals": sum(own < other for other in rivals)}


def _promising(rule: EditRule, here: int) -> list[EditSite]:
    rows = sorted({site.row for site in rule.sites})
    above = [row for row in rows if row < here]
    chosen = {*rows[len(above) :][:_BELOW], *above[-_ABOVE:]}
    best = sorted(rule.sites, key=lambda site: (-site.fit, site.row < here, abs(site.row - here)))
    chosen.update(site.row for site in best[:_BEST])
    return [
        site for site in rule.sites if site.row in chosen or (site.is_required and site.row in above[:_BELOW])
    ]


def _versions(
    site: EditSite, beside: list[tuple[EditRule, EditSite]], page: Page
) -> Iterator[tuple[Change | None, int]]:
    """The site with what else its line requires, and then also with what else it may need, and how much."""
    edits, joined = [_without_spaces(edit, page.text) for edit in site.edits], 0
    needed = edits
    for rule, other in sorted(beside, key=lambda pair: (not pair[1].is_required, -pair[1].fit)):
        is_firm = rule.kind == "swap" and (rule.name or other.fit >= _CLOSE_FIT)
        if is_firm or rule.kind in ("rename", "indent"):
            more = [_without_spaces(edit, page.text) for edit in other.edits]
            if all(
                (a.stop <= b.start or b.stop <= a.start) and a.start != b.start for a in edits for b in more
            ):
                edits, joined = edits + more, joined + (not other.is_required)
                needed = needed if joined else edits
    yield page.change_for(needed), 0
    if joined and not any(MASK in edit.text for edit in edits):
        yield page.change_for(edits), joined


def _without_spaces(edit: Edit, text: str) -> Edit:
    """The edit less the spaces at its ends that it does not change."""
    old, tight = text[edit.start : edit.stop], narrowed(text, edit.start, edit.stop, edit.text)
    head = min(len(old) - len(old.lstrip()), tight.start - edit.start)
    tail = min(len(old) - len(old.rstrip()), edit.stop - tight.stop)
    return Edit(edit.start + head, edit.stop - tail, edit.text[head : len(edit.text) - tail])


def _is_allowed(change: Change, recent: Sequence[RecentEdit], renamed: list[Rename], page: Page) -> bool:
    """Not if it touches what the user has just written, undoes the last edit, or renames another thing."""
    own = differences(change.old, change.new)
    if page.refusals.forbids(change) or change.new.count(MASK) > 1:
        return False
    for new, old, place in name_swaps(differences(change.new, change.old)):
        alike = [rename for rename in renamed if (rename.old, rename.new) == (old, new)]
        if alike and not any(each.may_reach(page, page.start_of(change.row) + place.start) for each in alike):
            return False
    for made, source, age in recent:
        theirs = differences(made.old, made.new)
        if not age and any((a.removed, a.added) == (b.added, b.removed) for a in own for b in theirs):
            return False
        is_here = source is page and (made.row, made.new) == (change.row, change.old)
        touches = (a.first <= b.new_stop and b.new_first <= a.stop for a in own for b in theirs)
        if is_here and (made.old or not age) and any(touches):
            return False
    return True

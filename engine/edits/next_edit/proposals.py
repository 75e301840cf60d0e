"""Runs every rule, and gathers the evidence for each line that they would write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.edits.next_edit.analogies import analogy_rules
from spanfill.engine.edits.next_edit.arguments import argument_rules
from spanfill.engine.edits.next_edit.differences import differences
from spanfill.engine.edits.next_edit.evidence import about_rivals, about_rule, about_site, few
from spanfill.engine.edits.next_edit.forms import form_rules
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.repeats import added_line_rules, indent_rules, swap_rules
from spanfill.engine.edits.next_edit.rule import MASK, Evidence, Lesson, Rule, Site
from spanfill.engine.edits.next_edit.uses import retyped_rules, unbound_rules
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.text.edits import Edit, apply_edits, narrowed

# Where two rules write the same line, the evidence of the earlier one stands.
_FINDERS = (
    swap_rules,
    argument_rules,
    form_rules,
    analogy_rules,
    unbound_rules,
    retyped_rules,
    indent_rules,
    added_line_rules,
)
# The limits are chosen, not fitted.
_LESSONS = 8
_BELOW, _ABOVE, _BEST = 3, 1, 3  # rows of one rule: the nearest on each side, and the best anywhere
_MAX_PROPOSALS = 60
_CLOSE_FIT = 3  # from which a change without a name of its own joins the others on its line


@dataclass(frozen=True)
class Proposal:
    change: Change  # its new line may hold one MASK
    evidence: Evidence
    rule: Rule


def proposals(
    page: Page,
    others: Sequence[Page] = (),
    cancelled: IsCancelled = never,
    all_sites_of: Callable[[Rule], bool] | None = None,
) -> list[Proposal]:
    """For `page`, from its own changes and those of the others. By default, a few sites of every rule."""
    made = [(change, source) for source in (page, *others) for change in source.changes]
    made.sort(key=lambda pair: (pair[0].time, pair[0].row), reverse=True)
    lessons = [Lesson(change, source, age) for age, (change, source) in enumerate(made[:_LESSONS])]
    here = next((lesson.change.row for lesson in lessons if lesson.page is page), page.first_row - 1)
    rules: list[Rule] = []
    on_row: dict[int, list[tuple[Rule, Site]]] = {}
    for rule in (rule for find in _FINDERS if lessons for rule in find(lessons, page)):
        stop_if(cancelled)
        if rule.sites and (all_sites_of is None or all_sites_of(rule)):
            rules.append(rule)
            for site in rule.sites:
                on_row.setdefault(site.row, []).append((rule, site))

    found: dict[Change, Proposal] = {}
    for rule in rules:
        if len(found) >= _MAX_PROPOSALS and not all_sites_of:
            break
        general = about_rule(rule, page)
        for site in rule.sites if all_sites_of else _promising(rule, here):
            stop_if(cancelled)
            for change, own in _versions(rule, site, on_row[site.row], page):
                if change not in found and _is_allowed(change, lessons, page):
                    evidence = general | about_site(rule, site, change, page, here) | own
                    found[change] = Proposal(change, evidence, rule)
                if change in found:
                    _add_vote(found[change].evidence, rule)
    for proposal, evidence in zip(found.values(), about_rivals(list(found), lessons), strict=True):
        proposal.evidence.update(evidence)
    return list(found.values())


def _promising(rule: Rule, here: int) -> list[Site]:
    rows = sorted({site.row for site in rule.sites})
    chosen = {*[row for row in rows if row >= here][:_BELOW], *[row for row in rows if row < here][-_ABOVE:]}
    best = sorted(rule.sites, key=lambda site: (-site.fit, site.row < here, abs(site.row - here)))
    chosen.update(site.row for site in best[:_BEST])
    return [site for site in rule.sites if site.row in chosen]


def _versions(
    rule: Rule, site: Site, neighbours: list[tuple[Rule, Site]], page: Page
) -> Iterator[tuple[Change, Evidence]]:
    """The site alone, and with the other changes that its line may need too."""
    if site.adds_line:
        yield Change(site.row, "", site.edits[0].text), {}
        return
    line = page.line(site.row)
    new = apply_edits(line, site.edits)
    yield Change(site.row, line, new), {}
    edits, fits = [_without_spaces(edit, line) for edit in site.edits], []
    for other, beside in sorted(neighbours, key=lambda pair: -pair[1].fit):
        is_firm = other.evidence.get("takes a name") or beside.fit >= _CLOSE_FIT
        if other is not rule and (other.kind in ("form", "indent") or (other.kind == "swap" and is_firm)):
            more = [_without_spaces(edit, line) for edit in beside.edits]
            if all(
                (a.stop <= b.start or b.stop <= a.start) and a.start != b.start for a in edits for b in more
            ):
                edits += more
                fits.append(beside.fit)
    if fits and MASK not in new:
        yield (
            Change(site.row, line, apply_edits(line, edits)),
            {"combined": True, "combined fit": few(min(fits))},
        )


def _without_spaces(edit: Edit, line: str) -> Edit:
    """Less those at its ends that it leaves as they are."""
    old, tight = line[edit.start : edit.stop], narrowed(line, edit.start, edit.stop, edit.text)
    head = min(len(old) - len(old.lstrip()), tight.start - edit.start)
    tail = min(len(old) - len(old.rstrip()), edit.stop - tight.stop)
    return Edit(edit.start + head, edit.stop - tail, edit.text[head : len(edit.text) - tail])


def _is_allowed(change: Change, lessons: Sequence[Lesson], page: Page) -> bool:
    """Not if it touches what the user has just written, nor if it is the opposite of the last change."""
    if change.old == change.new or not change.new.strip() or page.refusals.forbids(change):
        return False
    own = differences(change.old, change.new)
    for made, source, age in lessons:
        theirs = differences(made.old, made.new)
        if not age and any((a.removed, a.added) == (b.added, b.removed) for a in own for b in theirs):
            return False
        is_here = source is page and (made.row, made.new) == (change.row, change.old)
        touches = (a.first <= b.new_stop and b.new_first <= a.stop for a in own for b in theirs)
        if is_here and (made.old or not age) and any(touches):
            return False
    return True


def _add_vote(evidence: Evidence, rule: Rule) -> None:
    evidence[f"by {rule.kind}"] = True
    evidence["most support"] = max(evidence.get("most support", 0), few(len(rule.lessons) - 1))
    evidence["explains the last"] = evidence.get("explains the last") or any(not e.age for e in rule.lessons)

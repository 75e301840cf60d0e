"""What speaks for and against a rule and its sites, whatever its kind. Each value is about 0 to 1.

The gate's weights go by these names, so a change here needs a new fit.
"""

import bisect
import math
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import differences, likeness, swaps
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page, words_of
from spanfill.engine.edits.next_edit.roles import binding_rows, binds, is_header, is_import, scope_start, zone
from spanfill.engine.edits.next_edit.rule import MASK, Evidence, Lesson, Rule, Site
from spanfill.engine.syntax.brackets import CLOSER_OF
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.whitespace import indent_of

# The limits are chosen, not fitted.
_SCOPE_LINES = 100  # that are read between a change and a site
_NEAR = 10  # lines
_SHORT_NAME = 3
# These say whether a site comes next, rather than whether it needs the change.
OF_THE_ORDER = (
    "above",
    "distance",
    "next line",
    "peers",
    "peers above",
    "proposals between",
    "sites",
    "sites above",
    "sites between",
)


def few(count: float) -> float:
    """Tells none, one and a few apart, and hardly tells many from more."""
    return max(count, 0) / (max(count, 0) + 2)


def about_rule(rule: Rule, page: Page) -> Evidence:
    change, source, _ = rule.lessons[0]
    examples, language = [lesson.change for lesson in rule.lessons], page.language
    where = zone(change.old, rule.column, language)
    evidence: Evidence = {
        f"kind {rule.kind}": True,
        "age": few(rule.lessons[0].age),
        "repeated": len(examples) > 1,
        "support": few(len(examples) - 1),
        "exact examples": few(sum(len(differences(each.old, each.new)) == 1 for each in examples)),
        "other file": source is not page,
        "from an import": any(is_import(each.old) for each in examples),
        "from a header": is_header(change.old),
        "from a comment": where == "comment",
        "from a string": where == "string",
        "differences": few(len(differences(change.old, change.new))),
        "rewritten": 1 - likeness(change.old, change.new),
        "sites": few(len({site.row for site in rule.sites})),
    }
    if name := rule.name:
        evidence |= {
            "was its binding": any(binds(each.old, name, language) for each in examples),
            "name is bound": bool(binding_rows(page, name)),
            "name is kept": name in words_of(change.new),
            "name is common": few(len(page.rows_with(name)) / 4),
            "name is short": len(name) < _SHORT_NAME,
            "name is capital": name[0].isupper(),
        }
    if new := rule.new_name:
        uses = len(source.rows_with(new)) - sum(new in words_of(each.new) for each in source.changes)
        evidence |= {
            "new name is fresh": uses <= 0,
            "new name is common": few(uses / 2),
            "new name is bound": bool(binding_rows(source, new)),
        }
    return evidence | rule.evidence


def about_site(rule: Rule, site: Site, change: Change, page: Page, here: int) -> Evidence:
    """`here` is the row of the page's last change."""
    model, source, _ = rule.lessons[0]
    row, line, start = site.row, change.old or change.new, site.edits[0].start
    where = zone(line, start + len(indent_of(line[start:])), page.language)
    evidence: Evidence = {
        "masked": MASK in change.new,
        "in a comment": where == "comment",
        "in a string": where == "string",
        "zone differs": where != zone(model.old, rule.column, page.language),
        "in an import": is_import(line),
        "in a header": is_header(line),
        "same line again": any(each.change.old.strip() == line.strip() for each in rule.lessons),
        "likeness": max(likeness(each.change.old, line) for each in rule.lessons),
        "like above": likeness(source.line(model.row - 1), page.line(row - 1)),
        "like below": likeness(source.line(model.row + 1), page.line(row + 1)),
        "same indent": indent_of(model.old) == indent_of(line),
        "line exists": change.new.strip() in page.text,
        "unbalances": any(_depth(change.old, opener) != _depth(change.new, opener) for opener in CLOSER_OF),
    }
    return evidence | _about_place(rule, site, page, here) | _about_names(rule, change, page) | site.evidence


def about_rivals(changes: Sequence[Change], lessons: Sequence[Lesson]) -> Iterator[Evidence]:
    """What each proposal leaves undone, and how it stands among the others."""
    made = [lesson.change for lesson in lessons]
    gone = {word for each in made for word in words_of(each.old)}.difference(*(words_of(c.new) for c in made))
    stems = [word.lower() for word in gone if len(word) > _SHORT_NAME]
    taught = [swaps(each.old, each.new) for each in made]
    outcomes: dict[str, set[str]] = {}  # what the user has made of each thing that they took out
    for taken, put in (swap for each in taught for swap in each):
        outcomes.setdefault(taken, set()).add(put)
    on_row: dict[int, list[Change]] = {}
    for change in changes:
        on_row.setdefault(change.row, []).append(change)
    rows = sorted(on_row)
    for change in changes:
        own = swaps(change.old, change.new)
        rivals = [other for other in on_row[change.row] if other != change and MASK not in other.new]
        yield {
            "contradicted": any(outcomes.get(taken, {put}) != {put} for taken, put in own if taken),
            "leaves a removed name": not gone.isdisjoint(words_of(change.new)),
            "leaves a form": any(stem in change.new.lower() for stem in stems),
            "same as the last": own == taught[0],
            "same as others": few(taught[1:].count(own)),
            "like a new line": max(likeness(change.new, each.new) for each in made),
            "like an old line": max(likeness(change.old, each.old) for each in made),
            "rivals": few(len(rivals)),
            "has a larger rival": any(own < swaps(other.old, other.new) for other in rivals),
            "proposals between": few(bisect.bisect_left(rows, change.row) - bisect.bisect(rows, made[0].row)),
        }


def _about_place(rule: Rule, site: Site, page: Page, here: int) -> Evidence:
    """A peer is another site that fits as well. One that the user went past speaks against the rule."""
    row, taught = site.row, [each.change.row for each in rule.lessons if each.page is page]
    peers = {other.row for other in rule.sites if other.fit >= site.fit} - {row, *taught}
    others = {other.row for other in rule.sites} - {row, *taught}
    low, high = min(taught, default=here), max([here, *taught])
    evidence: Evidence = {
        "best fit": all(other.fit <= site.fit for other in rule.sites),
        "left in an example": any(other.row in taught and other.fit >= site.fit for other in rule.sites),
        "peers": few(len(peers)),
        "peers passed over": few(sum(low <= other <= high for other in peers)),
        "sites passed over": few(sum(low <= other <= high for other in others)),
        "peers above": few(sum(other < low for other in peers)),
        "sites above": few(sum(other < low for other in others)),
        "sites between": few(sum(min(here, row) < other < max(here, row) for other in others)),
        "on a changed line": any(each.row == row for each in page.changes),
        "on the last line": row == here,
        "passed over": low < row < high,
        "above": row < here,
    }
    if page.changes:
        evidence |= {"distance": min(math.log1p(abs(row - here)) / 5, 1.5), "next line": row == here + 1}
    if taught:
        start, stop = sorted((taught[0], row))
        between = filter(None, map(page.line, range(start + 1, min(stop + 1, start + _SCOPE_LINES))))
        indent = indent_of(page.line(start))
        outer = [line for line in between if len(indent_of(line)) <= len(indent)]
        evidence["leaves the block"] = not all(line.startswith(indent) for line in outer)
        evidence["leaves the function"] = any(map(is_header, outer))
        bound = binding_rows(page, rule.name)
        evidence["bound between"] = any(start < at < stop for at in bound)
        evidence["bound again"] = any(start <= at <= stop and at != taught[0] for at in bound)
    return evidence


def _about_names(rule: Rule, change: Change, page: Page) -> Evidence:
    row, bound = change.row, binding_rows(page, rule.name)
    changed = {each.row for each in page.changes}
    uses = [at for at in page.rows_with(rule.new_name) if at not in changed]
    old, new = (words_of(line) - keywords(page.language) for line in (change.old, change.new))
    top = scope_start(page, row)
    strangers = [word for word in new - old if not any(top <= at <= row for at in page.rows_with(word))]
    their_bindings = (page.line(at) for word in strangers for at in binding_rows(page, word)[:1])
    evidence: Evidence = {
        "binds it": row in bound,
        "bound above": any(at < row for at in bound),
        "new name on the line": rule.new_name in old,
        "new name near": any(abs(at - row) <= _NEAR for at in uses),
        "new name below": any(at > row for at in uses),
        "new name above": any(at < row for at in uses),
        "puts names in scope": bool(new - old) and not strangers,
        "puts a name of another scope": any(is_header(line) or indent_of(line) for line in their_bindings),
        "takes names in scope": any(top <= at < row for word in old - new for at in page.rows_with(word)),
        "takes a last use": any(len(page.rows_with(word)) == 1 for word in old - new),
        "lone names": few(sum(len(page.rows_with(word)) == 1 for word in old & new)),
    }
    if change.old and (found := differences(change.old, change.new)):
        before, after, first, stop, new_first, new_stop = found[0]
        was = before.between(max(first - 1, 0), min(stop + 1, len(before.texts)))
        now = after.between(max(new_first - 1, 0), min(new_stop + 1, len(after.texts)))
        evidence |= {
            "old form is common": few(page.text.count(was) - 1),
            "new form is common": few(page.text.count(now)),
            "length": few(len(before.texts) / 8),
            "edits": few(len(found) - 1),
        }
    return evidence


def _depth(line: str, opener: str) -> int:
    return line.count(opener) - line.count(CLOSER_OF[opener])

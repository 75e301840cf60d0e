"""What speaks for and against a rule and its sites, whatever its kind. Each value is about 0 to 1.

The gate's weights go by these names, so a change here needs a new fit.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import (
    differences,
    is_word,
    likeness,
    shared_start,
    swaps,
    tokens_of,
)
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page, words_of
from spanfill.engine.edits.next_edit.roles import (
    binding_rows,
    binds,
    callee,
    is_header,
    is_import,
    scope_start,
    zone,
)
from spanfill.engine.edits.next_edit.rule import MASK, Evidence, Lesson, Rule, Site
from spanfill.engine.syntax.brackets import CLOSER_OF
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.whitespace import indent_of

# The limits are chosen, not fitted.
_SCOPE_LINES = 100  # that are read between a change and a site
_NEAR, _BESIDE = 10, 4  # lines
_MAX_USES = 60  # of a word, that are read
_SHORT_NAME = 3
# These say whether a site comes next, rather than whether it needs the change.
OF_THE_ORDER = (
    "above",
    "distance",
    "next line",
    "peers",
    "peers above",
    "peers between",
    "many sites",
    "takes pairs passed over",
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
    evidence |= _about_example(rule, page)
    if name := rule.name:
        first = min((each.row for each in page.changes), default=0)
        evidence |= {
            "name above": few(sum(at < first for at in page.rows_with(name))),
            "name is long": min(len(name), 24) / 24,
            "name is imported": any(is_import(page.line(at)) for at in binding_rows(page, name)),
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
    evidence |= _about_place(rule, site, page, here) | _about_names(rule, change, page)
    return evidence | _about_habits(change, page) | _about_likeness(rule, change, start, page) | site.evidence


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


def _about_example(rule: Rule, page: Page) -> Evidence:
    """A line that was copied and then changed, or one of a block that was rewritten, teaches little."""
    change, source, _ = rule.lessons[0]
    taught, old, new = [lesson.change for lesson in rule.lessons], change.old.strip(), change.new.strip()
    changed = {each.row for each in source.changes}
    twins = [row for row in page.rows_reading(old) if source is not page or row not in changed]
    return {
        "many sites": math.log1p(len({site.row for site in rule.sites})) / 3,
        "share explained": min(len(taught) / len(source.changes), 1),
        "copied": source is page and any(abs(row - change.row) <= _BESIDE for row in twins),
        "twins": few(len(twins)),
        "twins above": source is page and few(sum(row < change.row for row in twins)),
        "made before": few(sum(row not in changed for row in source.rows_reading(new))),
        "in a rewritten block": few(
            sum(abs(each.row - change.row) <= _BESIDE for each in source.changes if each not in taught)
        ),
        "moves a line": any(each.old.strip() == new or each.new.strip() == old for each in source.changes),
    }


def _about_likeness(rule: Rule, change: Change, column: int, page: Page) -> Evidence:
    """Between the site and the first example. A rare word that they share says more than a common one."""
    model, source, _ = rule.lessons[0]
    ours, theirs = words_of(change.old), words_of(model.old)
    weights = {word: 1 / math.log(2 + len(page.rows_with(word))) for word in ours | theirs}
    call, its = callee(change.old, column), callee(model.old, rule.column)
    line, example = tokens_of(change.old).texts, tokens_of(model.old).texts
    beside = ((source.line(model.row + side), page.line(change.row + side)) for side in (-3, -2, 2, 3))
    return {
        "rare words shared": math.fsum(weights[w] for w in ours & theirs)
        / (math.fsum(weights.values()) or 1),
        "same call": bool(call) and call == its,
        "another call": call != its,
        "same start": few(shared_start(line, example)),
        "same end": few(shared_start(line[::-1], example[::-1])),
        "like further off": sum(likeness(*pair) for pair in beside) / 4,
        "same function": source is page and scope_start(page, model.row) == scope_start(page, change.row),
    }


def _about_habits(change: Change, page: Page) -> Evidence:
    """Whether the rest of the file reads more like the old line or like the new one."""
    changed = {each.row for each in page.changes}
    old, new = (set(itertools.pairwise(tokens_of(line).texts)) for line in (change.old, change.new))

    def rows(pair: tuple[str, str]) -> list[int]:
        word = min(filter(is_word, pair), key=lambda word: len(page.rows_with(word)))
        return [at for at in page.rows_with(word)[:_MAX_USES] if pair in _pairs(page.lines[at])]

    taken, put = (
        [rows(pair) for pair in pairs if any(map(is_word, pair))] for pairs in (old - new, new - old)
    )
    elsewhere = [[at for at in each if at not in changed] for each in put]
    first, rarest = min(changed, default=0), min(taken, key=lambda each: (len(each), each), default=[])
    return {
        "too long": len(change.new) > max(len(change.old), page.width),
        "duplicates": any(abs(at - change.row) <= _NEAR for at in page.rows_reading(change.new.strip())),
        "puts unseen pairs": few(sum(not each for each in put)),
        "puts known pairs": few(min(map(len, elsewhere), default=0)),
        "puts some known pair": few(max(map(len, elsewhere), default=0) / 2),
        "puts pairs from nearby": any(abs(at - change.row) <= _NEAR for each in elsewhere for at in each),
        "takes common pairs": few(len(rarest) / 3),
        "takes pairs left above": few(sum(at < first for at in rarest)),
        "takes pairs passed over": few(sum(first <= at < change.row for at in rarest)),
        "puts an unseen name": any(w not in page.words for w in words_of(change.new)),
    }


@functools.lru_cache(maxsize=4096)
def _pairs(line: str) -> frozenset[tuple[str, str]]:
    return frozenset(itertools.pairwise(tokens_of(line).texts))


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
        "peers between": few(sum(min(here, row) < other < max(here, row) for other in peers)),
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

"""Rules for the uses of a name that the last change left unbound, or gave another type."""

import re
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import differences, tokens_of
from spanfill.engine.edits.next_edit.page import Page, words_of
from spanfill.engine.edits.next_edit.roles import binds, is_header, zone
from spanfill.engine.edits.next_edit.rule import MASK, Lesson, Rule, Site
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.edits import Edit
from spanfill.engine.text.whitespace import indent_of

# The limits are chosen, not fitted.
_LESSONS = 3
_NAMES = 2  # of those that one change took away, and of those that it brought
_RETURNED = re.compile(r"\s*return (.+?);?$")


def unbound_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    """A use takes a name that the change bound instead, or whatever the model writes there."""
    for lesson in lessons[:_LESSONS]:
        old, new = lesson.change.old, lesson.change.new
        for name in _bound_only_in(old, new, page)[:_NAMES]:
            for heir in (*_bound_only_in(new, old, page)[:_NAMES], MASK):
                rows = page.nearest(page.rows_with(name), lesson.change.row)
                sites = [site for row in rows if (site := _use(page, row, name, heir))]
                taught = [
                    each for each in lessons if name in words_of(each.change.old) - words_of(each.change.new)
                ]
                taught.sort(key=lambda each: each is not lesson)
                yield Rule("unbound", taught, sites, {}, name, heir.strip(MASK), old.index(name))


def retyped_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    """The model writes again what is assigned to the name, or what the function returns."""
    lesson = lessons[0]
    old, new = lesson.change.old, lesson.change.new
    found = differences(old, new)
    if lesson.page is not page or not found or not all(each.removed and each.added for each in found):
        return
    tokens, row = tokens_of(old), lesson.change.row
    if "=" in tokens.texts[: found[-1].stop]:
        return
    if (
        is_header(old)
        and ")" in tokens.texts[: found[0].first]
        and ")" not in tokens.texts[found[-1].stop : -2]
    ):
        name, pattern = "", _RETURNED
        below = (at for at, line in page.lines.items() if at > row)
        end = next(
            (at for at in below if len(indent_of(page.lines[at])) <= len(indent_of(old))), max(page.lines) + 1
        )
        rows = page.nearest(range(row + 1, end), row)
    else:
        beside = (tokens.at(found[0].first - 1), tokens.at(found[0].first - 2), tokens.at(found[-1].stop))
        names = (n for n in beside if _is_name(n, page) and binds(new, n, page.language))
        if not (name := next(names, "")):
            return
        pattern = re.compile(rf"\s*(?:\w+\.)?{name}(?: =|:) (.+?)[;,]?$")
        rows = page.nearest(set(page.rows_with(name)) - {row}, row)
    values = ((at, pattern.match(page.line(at))) for at in rows)
    sites = [Site(at, (Edit(*value.span(1), MASK),)) for at, value in values if value]
    yield Rule("retyped", [lesson], sites, {}, name, column=tokens.gap(found[0].first)[1])


def _is_name(token: str, page: Page) -> bool:
    return token.isidentifier() and token not in keywords(page.language)


def _bound_only_in(line: str, other: str, page: Page) -> list[str]:
    names = (token for token in dict.fromkeys(tokens_of(line).texts) if token not in words_of(other))
    return [name for name in names if _is_name(name, page) and binds(line, name, page.language)]


def _use(page: Page, row: int, name: str, heir: str) -> Site | None:
    line = tokens_of(page.lines[row])
    places = [at for at, token in enumerate(line.texts) if token == name]
    places = [at for at in places if zone(line.line, line.starts[at], page.language) == "code"]
    if not places or (heir == MASK and len(places) > 1):
        return None
    edits = tuple(Edit(line.starts[at], line.stops[at], heir) for at in places)
    return Site(row, edits, evidence={"member differs": line.at(places[0] - 1) == "."})

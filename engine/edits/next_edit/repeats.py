"""Rules that make the very same change again: of some tokens, of indentation, or of an added line."""

import difflib
import itertools
import math
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import (
    Difference,
    Tokens,
    is_word,
    tokens_of,
    with_respacings,
)
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.roles import is_header
from spanfill.engine.edits.next_edit.rule import Evidence, Lesson, Rule, Site
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.edits import Edit
from spanfill.engine.text.whitespace import indent_of

# The limits are chosen, not fitted.
_CONTEXT = 4  # tokens that are compared on either side
_MAX_DIFFERENCES = 6  # a line with more was rewritten, and teaches nothing
_NEARBY = 3  # rows within which punctuation alone can mark a site
_EXAMPLES = 3  # of one rule, the latest, whose surroundings count
_MAX_RUN = 8  # tokens

Example = tuple[Lesson, Difference]


def swap_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    """Each difference is a rule, and so is each run of neighbouring ones."""
    examples: dict[tuple[tuple[str, ...], str], list[Example]] = {}
    for lesson in lessons:
        found = with_respacings(lesson.change.old, lesson.change.new)
        if lesson.change.old and lesson.change.new and len(found) <= _MAX_DIFFERENCES:
            for first, last in itertools.combinations_with_replacement(found, 2):
                run = first.through(last)
                is_short = (
                    first is last or (first, last) == (found[0], found[-1]) or len(run.removed) <= _MAX_RUN
                )
                if is_short and (_depth(run.removed) == _depth(run.added) or len(found) == 1):
                    put = run.text if run.removed or run.added else run.new.space(run.new_first)
                    examples.setdefault((run.removed, put), []).append((lesson, run))
    for alike in examples.values():
        lesson, swap = alike[0]
        if sites := list(_sites(alike, page)):
            beside = (swap.old.at(swap.stop), swap.old.at(swap.first - 1), swap.old.at(swap.first - 2))
            name = _rarest(swap.removed, page) or next(filter(is_word, beside), "")
            taught = list(dict.fromkeys(lesson for lesson, _ in alike))
            column = swap.old.gap(swap.first)[1]
            new_name = _rarest([token for token in swap.added if token not in swap.removed], page)
            yield Rule("swap", taught, sites, _about(lesson, swap), name, new_name, column)


def indent_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    """The next line of a block that is being moved in or out."""
    last = lessons[0].change
    shift = _shift(lessons[0])
    row = next((row for row in page.lines if row > last.row), None)
    if not shift or lessons[0].page is not page or row is None:
        return
    line, was, now = page.lines[row], indent_of(last.old), indent_of(last.new)
    own = indent_of(line)
    indent = own + now[-shift:] if shift > 0 else own[:shift]
    if len(indent) == len(own) + shift:
        opens, closes = last.new.rstrip()[-1] in "{([:", line.lstrip()[0] in OPENER_OF
        step = (len(indent) > len(now)) - (len(indent) < len(now))
        own_step = (len(own) > len(now)) - (len(own) < len(now))
        evidence: Evidence = {
            "indent mends": (step == opens - closes) - (own_step == opens - closes),
            "indent leaves": len(own) < len(was),
        }
        taught = list(itertools.takewhile(lambda lesson: _shift(lesson) == shift, lessons))
        yield Rule("indent", taught, [Site(row, (Edit(0, len(own), indent),), evidence=evidence)])


def added_line_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    """A line that was added goes beside the other copies of its neighbours too."""
    lesson = lessons[0]
    change, text = lesson.change, lesson.change.new.strip()
    if change.old:
        return
    above, below = (lesson.page.line(change.row + side).strip() for side in (-1, 1))
    rows = {row + 1 for row, line in page.lines.items() if line.strip() == above}
    rows |= {row for row, line in page.lines.items() if line.strip() == below}
    sites = []
    for row in page.nearest(rows & page.lines.keys(), change.row):
        before, after = page.line(row - 1), page.line(row)
        follows, precedes = before.strip() == above, after.strip() == below
        has_a_name = (follows and any(map(is_word, above))) or (precedes and any(map(is_word, below)))
        if has_a_name and text not in (page.line(near).strip() for near in range(row - 2, row + 2)):
            own, model = (before, change.row - 1) if follows else (after, change.row + 1)
            was = indent_of(lesson.page.line(model))
            if change.new.startswith(was):
                line = indent_of(own) + change.new[len(was) :]
                evidence: Evidence = {"left": follows, "right": precedes, "both sides": follows and precedes}
                sites.append(Site(row, (Edit(0, 0, line),), follows + precedes, evidence, adds_line=True))
    taught = [each for each in lessons if not each.change.old and each.change.new.strip() == text]
    yield Rule("added", taught, sites)


def _shift(lesson: Lesson) -> int:
    change = lesson.change
    return len(indent_of(change.new)) - len(indent_of(change.old)) if change.old and change.new.strip() else 0


def _depth(tokens: Sequence[str]) -> int:
    return sum((token in CLOSER_OF) - (token in OPENER_OF) for token in tokens)


def _rarest(tokens: Sequence[str], page: Page) -> str:
    return min(filter(is_word, tokens), key=lambda word: len(page.rows_with(word)), default="")


def _about(lesson: Lesson, swap: Difference) -> Evidence:
    removed, added, reserved = swap.removed, swap.added, keywords(lesson.page.language)
    names = [token for token in removed if token.isidentifier() and token not in reserved]
    found = with_respacings(lesson.change.old, lesson.change.new)
    return {
        "inserts": not removed,
        "deletes": not added,
        "takes a keyword": not reserved.isdisjoint(removed),
        "puts a keyword": not reserved.isdisjoint(added),
        "puts a word": any(map(is_word, added)),
        "puts a literal": any(token[0].isdigit() or token in "\"'`" for token in added),
        "puts an item": "," in added[:1] + added[-1:],
        "puts a comment": swap.text.startswith(("//", "/*", "# ")),
        "wraps": bool(removed) and set(removed) <= set(added),
        "at the start": not swap.first,
        "at the end": swap.stop == len(swap.old.texts),
        "respelt": difflib.SequenceMatcher(
            None, "".join(removed).lower(), "".join(added).lower()
        ).quick_ratio(),
        "renames": len(removed) == len(added) == len(names) == 1 and added[0].isidentifier(),
        "takes a name": bool(names),
        "takes a number": any(token[0].isdigit() for token in removed),
        "characters taken": math.log1p(sum(map(len, removed))) / 3,
        "characters put": math.log1p(sum(map(len, added))) / 3,
        "whole change": (swap.first, swap.stop) == (found[0].first, found[-1].stop),
    }


def _sites(examples: list[Example], page: Page) -> Iterator[Site]:
    lesson, swap = examples[0]
    removed, here = swap.removed, lesson.change.row if lesson.page is page else page.first_row
    nearby = range(here - _NEARBY, here + _NEARBY + 1) if lesson.page is page else range(0)
    if anchor := _rarest(removed, page):
        rows = set(page.rows_with(anchor))
    else:
        rows = {row for row in nearby if row in page.lines}
        if not any(map(is_word, swap.old.texts)):
            rows.update(row for row, line in page.lines.items() if line.strip() == swap.old.line.strip())
        for _, each in examples:
            before, after = each.old.texts[: each.first][::-1], each.old.texts[each.stop :]
            for side in (before, after):
                if word := _rarest(side[:_CONTEXT], page):
                    rows.update(page.rows_with(word), page.rows_with(next(filter(is_word, side))))
    swaps = [each for _, each in examples[:_EXAMPLES]]
    # What all the examples have in common on each side.
    common = [
        min(side) for side in zip(*(_shared(swap, each.old, each.first) for each in swaps), strict=True)
    ]
    lefts, rights = (
        {each.old.at(each.first - 1) for each in swaps},
        {each.old.at(each.stop) for each in swaps},
    )
    for row in page.nearest(rows, here):
        line, found = tokens_of(page.lines[row]), []
        padded = ("", *line.texts, "")
        for at in _occurrences(line, removed):
            stop = at + len(removed)
            if not (anchor or padded[at] in lefts or padded[stop + 1] in rights) or _is_made(swap, line, at):
                continue
            shares = [_shared(each, line, at) for each in swaps]
            left, right = max(shares, key=sum)
            names = sum(map(is_word, line.texts[max(at - left, 0) : at] + line.texts[stop : stop + right]))
            if (
                anchor
                or names
                or row in nearby
                or min(left, right) > 1
                or line.line.strip() == swap.old.line.strip()
            ):
                like, (own_left, own_right) = swaps[shares.index((left, right))], shares[0]
                is_like = own_left >= min(common[0], 2) and own_right >= min(common[1], 2)
                evidence: Evidence = {
                    "left": left > 0,
                    "right": right > 0,
                    "both sides": min(left, right) / _CONTEXT,
                    "far left": left / _CONTEXT,
                    "far right": right / _CONTEXT,
                    "names beside": min(names, 2) / 2,
                    "word beside": left * is_word(padded[at]) + right * is_word(padded[stop + 1]) > 0,
                    "as the examples": len(swaps) > 1 and is_like,
                    "unlike the examples": len(swaps) > 1 and not is_like,
                    "member differs": (padded[at] == ".") != (like.old.at(like.first - 1) == "."),
                    "member of another": _is_of_another(line, at, like),
                    "call differs": (padded[stop + 1] == "(") != (like.old.at(like.stop) == "("),
                }
                fit = left + right + names + (not evidence["call differs"]) / 2
                found.append(Site(row, (like.made_in(line, at, stop),), fit, evidence))
        yield from on_one_line(found)


def on_one_line(sites: list[Site]) -> Iterator[Site]:
    """All of a line's sites at once, and the best alone if it stands out."""
    if len(sites) < 2:
        yield from sites
        return
    best = max(sites, key=lambda site: site.fit)
    edits = tuple(edit for site in sites for edit in site.edits)
    worst = min(site.fit for site in sites)
    if all(one.stop <= other.start for one, other in itertools.pairwise(edits)):
        yield Site(best.row, edits, best.fit, best.evidence | {"uneven": best.fit > worst})
    if best.fit > worst:
        edits = tuple(edit for site in sites if site.fit == best.fit for edit in site.edits)
        if all(one.stop <= other.start for one, other in itertools.pairwise(edits)):
            yield Site(best.row, edits, best.fit, best.evidence | {"some of the line": True})


def _is_of_another(line: Tokens, at: int, swap: Difference) -> bool:
    """Whether it is some other object's member, which only shares its name with what was changed."""
    was_a_member = swap.old.at(swap.first - 1) == "."
    if line.at(at - 1) != ".":
        return was_a_member
    if was_a_member and line.at(at - 2) != swap.old.at(swap.first - 2):
        return (line.at(at + 1) == "(") != (swap.old.at(swap.stop) == "(")
    is_a_method = line.at(at + 1) == swap.old.at(swap.stop) == "("
    is_a_field = line.at(at - 2) in ("self", "this") and not is_header(swap.old.line)
    return not (was_a_member or is_a_method or is_a_field)


def _occurrences(line: Tokens, tokens: tuple[str, ...]) -> list[int]:
    texts, size = line.texts, len(tokens)
    return [at for at in range(len(texts) + 1 - size) if texts[at : at + size] == tokens]


def _is_made(swap: Difference, line: Tokens, at: int) -> bool:
    """Whether the new tokens are there already, around or beside the old."""
    size, stop = len(swap.added), at + len(swap.removed)
    if not (swap.added or swap.removed):
        return line.space(at) != swap.old.space(swap.first) or not at
    if size <= len(swap.removed) or not line.kinds.issuperset(swap.added):
        return False
    starts = range(max(stop - size, 0), at + 1)
    return any(line.texts[first : first + size] == swap.added for first in starts)


def _shared(swap: Difference, line: Tokens, at: int) -> tuple[int, int]:
    """How many tokens agree to the left and to the right. The end of a line counts as one."""
    counts = []
    for theirs, ours, step in ((swap.first - 1, at - 1, -1), (swap.stop, at + len(swap.removed), 1)):
        count = 0
        while count < _CONTEXT and (token := swap.old.at(theirs)) == line.at(ours):
            count, theirs, ours = count + 1, theirs + step, ours + step
            if not token:
                break
        counts.append(count)
    return counts[0], counts[1]

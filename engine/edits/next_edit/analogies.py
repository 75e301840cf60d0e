"""Rules that do to a similar line what was done to the changed one, with that line's own names."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import (
    Difference,
    Tokens,
    differences,
    is_word,
    likeness,
    matching,
    tokens_of,
    with_respacings,
)
from spanfill.engine.edits.next_edit.page import WORD, Page, words_of
from spanfill.engine.edits.next_edit.rule import Evidence, Lesson, Rule, Site
from spanfill.engine.text.edits import Edit, apply_edits

# The limits are chosen, not fitted.
_LESSONS = 2
_MIN_LIKENESS = 0.25
_SHORTEST_STEM = 3  # a shorter name is inside another by chance


def analogy_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    rewritten = [lesson for lesson in lessons if lesson.change.old and lesson.change.new]
    for lesson in rewritten[:_LESSONS]:
        change = lesson.change
        if not (found := with_respacings(change.old, change.new)):
            continue
        sites = [
            site for row in _similar_rows(lesson, page) if (site := _carried(found, row, page.lines[row]))
        ]
        taught = [other for other in rewritten if other is lesson or _explains(found, other)]
        yield Rule("analogy", taught, sites, column=found[0].old.gap(found[0].first)[1])


def _explains(found: Sequence[Difference], other: Lesson) -> bool:
    site = _carried(found, other.change.row, other.change.old)
    return site is not None and apply_edits(other.change.old, site.edits) == other.change.new


def _similar_rows(lesson: Lesson, page: Page) -> list[int]:
    old, here = lesson.change.old, lesson.change.row
    words = words_of(old)
    counts = Counter(itertools.chain.from_iterable(map(page.rows_with, words)))
    shares = {
        row: count / (len(words) + len(words_of(page.lines[row])) - count) for row, count in counts.items()
    }
    rows = heapq.nlargest(
        page.max_sites // 4, shares, key=lambda row: (shares[row], row > here, -abs(row - here))
    )
    if lesson.page is page:
        rows += itertools.islice((row for row in page.lines if row > here), 2)
        rows += [here - 1]
    changed = {change.row for change in page.changes}
    return [
        r for r in dict.fromkeys(rows) if r not in changed and likeness(old, page.line(r)) >= _MIN_LIKENESS
    ]


def _carried(found: Sequence[Difference], row: int, text: str) -> Site | None:
    old, line = found[0].old, tokens_of(text)
    same = {-1: -1, **matching(old.line, text), len(old.texts): len(line.texts)}
    # Where the lines differ, what stands in this one for each stretch of the other.
    stands_for: dict[str, str] = {}
    for gap in differences(old.line, text):
        if len(gap.removed) == len(gap.added):
            stands_for.update(pair for pair in zip(gap.removed, gap.added, strict=True) if is_word(pair[0]))
        elif gap.added and any(map(is_word, gap.removed)):
            stands_for[old.between(gap.first, gap.stop)] = gap.text
    edits: list[Edit] = []
    is_varied = overwrites = is_loose = False
    for each in found:
        if (place := _place(each, same, line)) is None:
            continue
        first, stop = place
        new = _varied(each, stands_for)
        around = "".join(line.texts[max(stop - len(each.added), 0) : first + len(each.added)])
        if WORD.search(new) and "".join(new.split()) in around and len(each.added) > len(each.removed):
            return None  # it is made there already
        if not (new or each.removed) and line.space(first) != old.space(each.first):
            continue
        edit = each.made_in(line, first, stop, new)
        if edits and edit.start < edits[-1].stop:
            return None
        edits.append(edit)
        is_varied |= new != each.text
        overwrites |= line.texts[first:stop] != each.removed and new == each.text
        is_loose |= (same.get(each.first - 1), same.get(each.stop)) != (first - 1, stop)
    shape = [[("w" if is_word(token) else token) for token in each.texts] for each in (old, line)]
    evidence: Evidence = {
        "whole change": len(edits) == len(found),
        "varied": is_varied,
        "overwrites": overwrites,
        "loose": is_loose,
        "same shape": shape[0] == shape[1],
        "inserts": not any(each.removed for each in found),
        "deletes": not any(each.added for each in found),
    }
    return Site(row, tuple(edits), round(likeness(old.line, text), 1), evidence) if edits else None


def _place(each: Difference, same: dict[int, int], line: Tokens) -> tuple[int, int] | None:
    """The tokens of the other line that answer to the difference's."""
    left, right = same.get(each.first - 1), same.get(each.stop)
    if not each.removed:
        # Text that starts with a comma or a closing bracket ends something, so it belongs by what follows.
        ends = not is_word(each.text) and is_word(each.old.at(each.first - 1))
        at = right if right is not None and (left is None or ends or not each.old.at(each.stop)) else None
        at = left + 1 if at is None and left is not None else at
        return None if at is None else (at, at)
    first = same.get(each.first, None if left is None else left + 1)
    stop = same[each.stop - 1] + 1 if each.stop - 1 in same else right
    return (first, stop) if first is not None and stop is not None and first < stop else None


def _varied(each: Difference, stands_for: dict[str, str]) -> str:
    text = each.text
    for stretch, own in stands_for.items():
        if not WORD.fullmatch(stretch) and stretch in text:
            return text.replace(stretch, own)
    stems = [word for word in stands_for if len(word) >= _SHORTEST_STEM and WORD.fullmatch(stands_for[word])]

    def own_form(word: str) -> str:
        if word in stands_for:
            return stands_for[word]
        for stem in stems:
            for theirs, ours in zip(_cases(stem), _cases(stands_for[stem]), strict=True):
                if theirs in word:
                    return word.replace(theirs, ours)
        return word

    return WORD.sub(lambda word: own_form(word[0]), text)


def _cases(name: str) -> tuple[str, ...]:
    return name, name.lower(), name.upper(), name[0].upper() + name[1:], name[0].lower() + name[1:]

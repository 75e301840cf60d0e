"""Rewrites tokens as a recent edit did: the very same ones, or their counterparts in a similar line."""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import (
    NAME_PART,
    Difference,
    LineTokens,
    differences,
    is_word,
    likeness,
    matching,
    name_parts,
    tokens_of,
    with_respacings,
)
from spanfill.engine.edits.next_edit.page import WORD, EditRule, EditSite, Page, RecentEdit, words_of
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.text.edits import Edit, shared_start

# The limits are chosen, not fitted.
_CONTEXT = 4  # tokens that are compared on either side
_MAX_DIFFERENCES = 6  # a line with more was rewritten, and teaches nothing
_MAX_RUN = 8  # tokens
_NEARBY = 3  # rows within which punctuation alone can mark a site
_EXAMPLES = 3  # the latest of one rule, whose surroundings count
_MIN_LIKENESS = 0.25


def swap_rules(recent: Sequence[RecentEdit], page: Page) -> Iterator[EditRule]:
    """Each difference is a rule, and so is each run of neighbouring ones."""
    groups: dict[tuple[tuple[str, ...], str], dict[RecentEdit, Difference]] = {}
    for example in recent:
        found = with_respacings(example.change.old, example.change.new)
        if example.change.old and example.change.new and len(found) <= _MAX_DIFFERENCES:
            for first, last in itertools.combinations_with_replacement(found, 2):
                run = first._replace(stop=last.stop, new_stop=last.new_stop)
                is_short = (
                    first is last or (first, last) == (found[0], found[-1]) or len(run.removed) <= _MAX_RUN
                )
                if is_short and (_depth(run.removed) == _depth(run.added) or len(found) == 1):
                    put = run.text if run.removed or run.added else run.new.space(run.new_first)
                    groups.setdefault((run.removed, put), {}).setdefault(example, run)
    for alike in groups.values():
        (change, source, _), swaps = next(iter(alike)), list(alike.values())[:_EXAMPLES]
        here, name = change.row if source is page else page.first_row, _rarest(swaps[0].removed, page)
        nearby = range(here - _NEARBY, here + _NEARBY + 1) if source is page else range(0)
        rows = set(page.rows_with(name)) if name else page.lines.keys() & nearby
        for side in (
            () if name else (side for swap in swaps for side in _sides(swap.old, swap.first, swap.stop))
        ):
            rows.update(page.rows_with(_rarest(side, page)), page.rows_with(next(filter(is_word, side), "")))
        sites = [s for row in page.nearest(rows, here) for s in _swap_sites(swaps, row, row in nearby, page)]
        yield EditRule("swap", list(alike), sites, name)


def _swap_sites(swaps: list[Difference], row: int, is_near: bool, page: Page) -> Iterator[EditSite]:
    """All the places in the line at once, and the best alone if it stands out."""
    line, first, found = tokens_of(page.lines[row]), swaps[0], []
    size, has_name = len(first.removed), any(map(is_word, first.removed))
    for at in (at for at in range(len(line.texts) + 1 - size) if line.texts[at : at + size] == first.removed):
        sides = _sides(line, at, at + size)
        shares = [list(map(shared_start, sides, _sides(each.old, each.first, each.stop))) for each in swaps]
        left, right = max(shares, key=sum)
        names = sum(map(is_word, sides[0][:left] + sides[1][:right]))
        is_marked = has_name or ((left or right) and (names or is_near or min(left, right) > 1))
        if is_marked and not _is_made(first, line, at, at + size, first.text):
            edit = swaps[shares.index([left, right])].made_in(line, at, at + size).moved(page.start_of(row))
            evidence = {
                "left": left,
                "right": right,
                "names beside": names,
                "least shared": min(map(sum, shares)),
            }
            found.append(EditSite(row, (edit,), left + right + names, dict(evidence)))
    if best := max(found, key=lambda site: site.fit, default=None):
        for least in {0, best.fit}:
            edits = tuple(site.edits[0] for site in found if site.fit >= least)
            if all(one.stop <= other.start for one, other in itertools.pairwise(edits)):
                yield EditSite(row, edits, best.fit, best.evidence)


def analogy_rules(recent: Sequence[RecentEdit], page: Page) -> Iterator[EditRule]:
    """Where a similar line differs from the example, its own tokens take the place of the example's."""
    rewritten = [each for each in recent if each.change.old and each.change.new]
    changed = {change.row for change in page.changes}
    for example in rewritten[:2]:
        old, here, words = example.change.old, example.change.row, words_of(example.change.old)
        found = with_respacings(old, example.change.new)
        counts = Counter(itertools.chain.from_iterable(map(page.rows_with, words)))
        shares = {row: n / (len(words) + len(words_of(page.lines[row])) - n) for row, n in counts.items()}
        rows = heapq.nlargest(
            page.max_sites // 4, shares, key=lambda r: (shares[r], r > here, -abs(r - here))
        )
        if example.page is page:
            rows += [*itertools.islice((row for row in page.lines if row > here), 2), here - 1]
        similar = (
            r
            for r in dict.fromkeys(rows)
            if r not in changed and likeness(old, page.line(r)) >= _MIN_LIKENESS
        )
        sites = [site for row in similar if found and (site := _carried(found, row, page))]
        alike = (
            each for each in rewritten if likeness(each.change.new, example.change.new) >= 2 * _MIN_LIKENESS
        )
        yield EditRule("analogy", list(dict.fromkeys([example, *alike])), sites)


def _carried(found: Sequence[Difference], row: int, page: Page) -> EditSite | None:
    old, line = found[0].old, tokens_of(page.lines[row])
    same = {-1: -1, **matching(old.line, line.line), len(old.texts): len(line.texts)}
    variables: dict[str, str] = {}  # what this line has for each stretch of the example that it lacks
    for gap in differences(old.line, line.line):
        if len(gap.removed) == len(gap.added):
            variables.update(pair for pair in zip(gap.removed, gap.added, strict=True) if is_word(pair[0]))
        elif gap.added and any(map(is_word, gap.removed)):
            variables[old.between(gap.first, gap.stop)] = gap.text
    edits: list[Edit] = []
    evidence: Counter[str] = Counter()
    for each in found:
        if (place := _place(each, same)) is None:
            continue
        new = _with_variables(each.text, variables, page)
        edit = each.made_in(line, *place, new).moved(page.start_of(row))
        if _is_made(each, line, *place, new) or (edits and edit.start < edits[-1].stop):
            continue
        edits.append(edit)
        evidence["overwrites"] += line.texts[slice(*place)] != each.removed and new == each.text
        evidence["loose"] += (same.get(each.first - 1), same.get(each.stop)) != (place[0] - 1, place[1])
    return (
        EditSite(row, tuple(edits), round(likeness(old.line, line.line), 1), dict(evidence))
        if edits
        else None
    )


def _place(each: Difference, same: dict[int, int]) -> tuple[int, int] | None:
    """The tokens of the other line that answer to the difference's."""
    left, right = same.get(each.first - 1), same.get(each.stop)
    if not each.removed:
        # Text such as `, b` or `)` ends something, so it is placed by the token that follows it.
        ends = not is_word(each.text) and is_word(each.old.at(each.first - 1))
        at = right if right is not None and (left is None or ends or not each.old.at(each.stop)) else None
        at = left + 1 if at is None and left is not None else at
        return None if at is None else (at, at)
    first = same.get(each.first, None if left is None else left + 1)
    stop = same[each.stop - 1] + 1 if each.stop - 1 in same else right
    return (first, stop) if first is not None and stop is not None and first < stop else None


def _with_variables(text: str, variables: dict[str, str], page: Page) -> str:
    for stretch, own in variables.items():
        if not WORD.fullmatch(stretch) and stretch in text:
            return text.replace(stretch, own)

    def own_form(word: re.Match[str]) -> str:
        forms = (_respelt(word[0], name_parts(old), name_parts(new), page) for old, new in variables.items())
        return variables.get(word[0]) or next(filter(None, forms), word[0])

    return WORD.sub(own_form, text)


def _respelt(name: str, taken: tuple[str, ...], put: tuple[str, ...], page: Page) -> str:
    """`name` with other words in it, in its own case. Empty if it lacks `taken`, or has `put`."""
    own, core = NAME_PART.findall(name), name.strip("_")
    spelt = f"_{'_'.join(name_parts(name))}_"
    found = spelt.find(f"_{'_'.join(taken)}_")
    if not (taken and put) or found < 0 or (len(put) > len(taken) and f"_{'_'.join(put)}_" in spelt):
        return ""
    at, is_upper = spelt.count("_", 0, found), core.isupper() and len(core) > 1
    words = [*own[:at], *(part.upper() if is_upper else part for part in put), *own[at + len(taken) :]]
    if "_" in core or is_upper or (core.islower() and page.language.is_snake_case):
        return name.replace(core, "_".join(words))
    joined = "".join(word[0].upper() + word[1:] for word in words)
    return name.replace(core, joined if core[0].isupper() else words[0].lower() + joined[len(words[0]) :])


def _sides(line: LineTokens, first: int, stop: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tokens to the left and to the right, the nearest first. An end of the line counts as one."""
    return (*line.texts[:first][::-1], "")[:_CONTEXT], (*line.texts[stop:], "")[:_CONTEXT]


def _is_made(swap: Difference, line: LineTokens, first: int, stop: int, new: str) -> bool:
    """Whether the new tokens are there already, around or beside the old."""
    if not (swap.added or swap.removed):
        return line.space(first) != swap.old.space(swap.first)
    added = tokens_of(new).texts
    starts = range(max(stop - len(added), 0), first + 1) if len(added) > stop - first else ()
    return any(line.texts[at : at + len(added)] == added for at in starts)


def _depth(tokens: Sequence[str]) -> int:
    return sum((token in CLOSER_OF) - (token in OPENER_OF) for token in tokens)


def _rarest(tokens: Sequence[str], page: Page) -> str:
    return min(filter(is_word, tokens), key=lambda word: len(page.rows_with(word)), default="")

"""Rules that carry a rename to the name's other forms: `user`, `getUser`, `USER_ID`, `users`."""

import functools
import re
from collections.abc import Iterator, Sequence

from spanfill.engine.edits.next_edit.differences import differences, shared_ends, shared_start, tokens_of
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.edits.next_edit.repeats import on_one_line
from spanfill.engine.edits.next_edit.roles import binding_rows
from spanfill.engine.edits.next_edit.rule import Evidence, Lesson, Rule, Site
from spanfill.engine.text.edits import Edit

_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_AFFIXES = frozenset({"get", "set", "is", "has", "with", "on", "default", "max", "min", "id"})
# The limits are chosen, not fitted.
_MAX_NAMES = 20
_SHORTEST_NAME = 3
_BESIDE = 10  # lines

Parts = tuple[str, ...]


def form_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    renames: dict[tuple[Parts, Parts], list[tuple[Lesson, str, str, int]]] = {}
    for lesson in lessons:
        for each in differences(lesson.change.old, lesson.change.new):
            if len(each.removed) == len(each.added):
                for at, old, new in zip(range(each.first, each.stop), each.removed, each.added, strict=True):
                    if old.isidentifier() and new.isidentifier() and _parts(old) != _parts(new):
                        head, tail = shared_ends(_parts(old), _parts(new))
                        core = (parts[head : len(parts) - tail] for parts in (_parts(old), _parts(new)))
                        renames.setdefault((next(core), next(core)), []).append(
                            (lesson, old, new, each.old.starts[at])
                        )
    for (taken, _), examples in renames.items():
        _, old, new, column = examples[0]
        made = {name for _, *names, _ in examples for name in names}
        needle = re.compile("|".join(taken[:1] or _parts(old)), re.IGNORECASE)
        names = sorted(name for name in filter(needle.search, page.words) if name not in made)
        found = {name: form for name in names if (form := _renamed(name, old, new, page))}
        by_row: dict[int, list[Site]] = {}
        for name in sorted(found, key=lambda name: -found[name][1])[:_MAX_NAMES]:
            text, fit, evidence = found[name]
            evidence["form exists"] = text in page.words
            evidence["only use"] = len(page.rows_with(name)) == 1
            evidence["named after it"] = evidence["whole name"] and _is_named_after(name, old, new, page)
            for row in page.nearest(page.rows_with(name), examples[0][0].change.row):
                line = tokens_of(page.lines[row])
                spans = (
                    span
                    for token, *span in zip(line.texts, line.starts, line.stops, strict=True)
                    if token == name
                )
                by_row.setdefault(row, []).extend(
                    Site(row, (Edit(start, stop, text),), fit, evidence) for start, stop in spans
                )
        ordered = (sorted(sites, key=lambda site: site.edits[0].start) for sites in by_row.values())
        taught = list(dict.fromkeys(example[0] for example in examples))
        yield Rule("form", taught, [s for sites in ordered for s in on_one_line(sites)], {}, old, new, column)


def _is_named_after(name: str, old: str, new: str, page: Page) -> bool:
    """Whether the page defines it beside the renamed thing, of whose old name nothing is left."""
    if (
        page.rows_with(old)
        or len(old) < _SHORTEST_NAME
        or not set(_parts(name)) - set(_parts(old)) <= _AFFIXES
    ):
        return False
    is_distinct = len(_parts(name)) > 1 or name.isupper()  # `User` is the type of `user`, not named after it
    beside = page.rows_with(new)
    return is_distinct and any(abs(row - at) <= _BESIDE for row in binding_rows(page, name) for at in beside)


@functools.lru_cache(maxsize=4096)
def _parts(name: str) -> Parts:
    return tuple(part.lower() for part in _PART.findall(name))


def _renamed(name: str, old: str, new: str, page: Page) -> tuple[str, float, Evidence] | None:
    """`name` with the change that made `new` of `old`, in its own style."""
    before, after, own = _parts(old), _parts(new), _parts(name)
    head, tail = shared_ends(before, after)
    taken, put = before[head : len(before) - tail], after[head : len(after) - tail]
    options = []
    for at in range(len(own) + 1 - len(taken)):
        stop = at + len(taken)
        is_plural = bool(taken and put) and own[at:stop] == (*taken[:-1], _plural(taken[-1]))
        if (own[at:stop] != taken and not is_plural) or (len(put) > len(taken) and _holds(own, put)):
            continue
        left, right = (
            shared_start(before[:head][::-1], own[:at][::-1]),
            shared_start(before[len(before) - tail :], own[stop:]),
        )
        if taken or left + right:
            options.append((left + right, at, (*put[:-1], _plural(put[-1])) if is_plural else put))
    if not options or len(own) - len(taken) + len(put) == 0:
        return None
    shared, at, parts = max(options)
    is_whole = shared == head + tail
    evidence: Evidence = {
        "whole name": is_whole,
        "same name": own == before,
        "far left": min(shared, 3) / 3,
        "inserts": not taken,
        "deletes": not put,
        "characters taken": min(sum(map(len, taken)), 12) / 12,
    }
    joins_by_case = "_" not in new.strip("_") and (
        len(after) > 1 or page.language.id not in ("python", "rust")
    )
    text = _spliced(name, at, at + len(taken), parts, joins_by_case)
    return text, shared + is_whole + (own == before), evidence


def _plural(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"


def _holds(parts: Parts, run: Parts) -> bool:
    return any(parts[at : at + len(run)] == run for at in range(len(parts)))


def _spliced(name: str, first: int, stop: int, parts: Parts, joins_by_case: bool) -> str:
    own, core = _PART.findall(name), name.strip("_")
    lead, trail = name[: name.index(core)], name[name.index(core) + len(core) :]
    is_upper = core.isupper() and len(core) > 1
    if "_" in core or is_upper or (core.islower() and not joins_by_case):
        new = [part.upper() if is_upper else part for part in parts]
        joined = "_".join([*own[:first], *new, *own[stop:]])
    else:
        words: list[str] = [*own[:first], *parts, *own[stop:]]
        start, *rest = words
        start = start[0].upper() + start[1:] if core[0].isupper() else start.lower()
        joined = start + "".join(part[0].upper() + part[1:] for part in rest)
    return lead + joined + trail

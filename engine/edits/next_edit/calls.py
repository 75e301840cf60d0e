"""Carries an added, removed or moved argument to a function's other calls, and to its definition."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanfill.engine.edits.next_edit.page import MASK, WORD, EditRule, EditSite, Evidence, Page, RecentEdit
from spanfill.engine.edits.next_edit.renames import imported_uses
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.syntax.references import references, referent
from spanfill.engine.syntax.symbols import Occurrence
from spanfill.engine.text.edits import Edit, shared_start
from spanfill.engine.text.lines import line_start

_REACH = 1_500  # characters that a list of arguments may have; chosen, not fitted
_NO_PARAMETERS = ("self", "cls", "&self", "&mut self", "mut self", "void")
_OPENING = re.compile(r"(?:<[^()\n]*>)?\(")
_DEFINING = re.compile(rf"(?: = (?:async )?(?:function ?)?)?{_OPENING.pattern}")
_BRACKET = re.compile(r"[()]")
_ONE_LINE = re.compile(r"(?:[^()\n]|\([^()\n]*\))*\).*")
_KEYWORD = re.compile(r"(\w+)=(?!=)")
_OPTIONAL = re.compile(r"=(?!>)|\?:|\.\.\.|^\*")
_NAMED = re.compile(r"(\w+)=.+|[&*]?(?:\w+\.)*((?!(?:true|false|null|nil)$)[a-z_]\w*)")


class _Arguments(NamedTuple):
    texts: list[str]  # without a method's own `self`
    spans: list[tuple[int, int]]
    close: int  # the offset of the closing bracket


def call_rules(recent: Sequence[RecentEdit], page: Page) -> Iterator[EditRule]:
    groups: dict[str, list[tuple[RecentEdit, Occurrence, list[str], list[str]]]] = {}
    for example in recent:
        if found := _reshaped(example):
            groups.setdefault(found[0].name, []).append((example, *found))
    for name, alike in groups.items():
        # A changed definition says more than the calls that were changed after it.
        example, model, old, new = max(alike, key=lambda each: bool(each[1].kind))
        source, sites = example.page, []
        function = referent(source.symbols, model)
        same = references(source.symbols, function) if function else []
        # With overloads or overrides, a call may mean another definition than the one that changed.
        is_single = sum(bool(each.kind) for each in same) == 1
        if source is not page:
            same = list(imported_uses(name, source, page)) if function and not function.owner else []
        # The last two edits gave the same argument to two calls.
        added, *earlier = [
            {*now} - {*was} for each, at, was, now in alike if each.age < 2 and not at.kind
        ] or [set()]
        is_repeated = bool(added) and added in earlier
        rows = set(page.nearest(page.rows_with(name), example.change.row))
        done = {each[1].start for each in alike if each[0].page is page}
        for use in (
            u for u in page.symbols.named(name) if page.row_of(u.start) in rows and u.start not in done
        ):
            own = _arguments(page.text, use, page.language)
            is_another = source is page and function and use not in same and referent(page.symbols, use)
            texts = _carried(old, new, model, own.texts, use, page) if own and not is_another else None
            if own and texts is not None and texts != own.texts:
                edit = _rewritten(own, texts, page.text)
                evidence: Evidence = {"left": bool(model.kind), "names beside": len({*own.texts} & {*old})}
                no_longer_fits = is_single and use in same and bool(model.kind) != bool(use.kind)
                is_next = source is not page or page.row_of(use.start) > example.change.row
                has_names = not use.kind and _has_names_for(added, model, source, use, page)
                is_required = no_longer_fits or (is_repeated and is_next and has_names)
                sites.append(EditSite(page.row_of(edit.start), (edit,), 0, evidence, is_required))
        yield EditRule("call", [each[0] for each in alike], sites, name)


def _has_names_for(texts: set[str], model: Occurrence, source: Page, use: Occurrence, page: Page) -> bool:
    """Whether each variable that these arguments took from around `model` exists around `use` too."""
    words = {word for text in texts for word in WORD.findall(_KEYWORD.sub("", text))}
    return words & source.symbols.visible_at(model.start) <= page.symbols.visible_at(use.start)


def _reshaped(example: RecentEdit) -> tuple[Occurrence, list[str], list[str]] | None:
    """The innermost call or definition whose list the edit changed, with the old items and the new."""
    change, page, _ = example
    if not page.still_has(change):
        return None
    start = page.start_of(change.row)
    stop = start + len(change.new) + (not change.old)
    before = page.text[:start] + change.old + "\n" * (not change.new) + page.text[stop : stop + _REACH]
    first = start + shared_start(change.old, change.new)
    openers: list[int] = []
    for bracket in _BRACKET.finditer(page.text, max(first - _REACH, 0), first):
        openers = [*openers, bracket.end()] if bracket[0] == "(" else openers[:-1]
    for word in WORD.finditer(page.text, line_start(page.text, openers[-1]), openers[-1]) if openers else ():
        opening, name = _DEFINING.match(page.text, word.end()), page.symbols.at(word.start())
        if name and opening and opening.end() == openers[-1]:
            was, now = (_arguments(text, name, page.language) for text in (before, page.text))
            if was and now:
                old, new = was.texts, [t for t in now.texts if t in was.texts or t not in ("*", "/")]
                return (name, old, new) if old != new and ({*old} <= {*new} or {*new} <= {*old}) else None
    return None


def _arguments(text: str, name: Occurrence, language: Language) -> _Arguments | None:
    opening = (_DEFINING if name.kind == "function" else _OPENING).match(text, name.stop)
    if not opening or name.kind not in (None, "function"):
        return None
    is_short = _ONE_LINE.match(text, opening.end())  # most lists are, and lexing takes time
    tokens = lex(text, language, opening.end(), is_short.end() if is_short else opening.end() + _REACH)
    spans, depth, first = [], 0, 0
    for at, token in enumerate(tokens):
        if not depth and token.text in (",", ")"):
            span = (tokens[first].start, tokens[at - 1].stop)
            spans += [span] if first < at and not (name.kind and text[slice(*span)] in _NO_PARAMETERS) else []
            first = at + 1
            if token.text == ")":
                return _Arguments([text[slice(*span)] for span in spans], spans, token.start)
        depth += (token.text in CLOSER_OF) - (token.text in OPENER_OF)
        if name.kind and not token.text.strip("<>"):  # the comma of `Map<K, V>` ends no parameter
            depth += token.text.count("<") - token.text.count(">")
    return None


def _carried(
    old: list[str], new: list[str], model: Occurrence, own: list[str], use: Occurrence, page: Page
) -> list[str] | None:
    """The items that `own` should have, since the model's went from `old` to `new`."""
    added, language = [text for text in new if text not in old], page.language
    values, visible = added, page.symbols.visible_at(use.start)
    if model.kind and not use.kind:
        if added and all(map(_OPTIONAL.search, added)):
            return None
        names = [_parameter(text, language) for text in added]
        values = [name if name in visible else MASK for name in names]
        if language.is_python and any(map(_KEYWORD.match, own)):
            dropped = tuple(f"{_parameter(text, language)}=" for text in old if text not in new)
            values = [f"{n}={v}" for n, v in zip(names, values, strict=True) if f"{n}=" not in " ".join(own)]
            return [text for text in own if not text.startswith(dropped)] + values
    elif use.kind and not model.kind:
        named = _NAMED.fullmatch(added[0]) if len(added) == 1 else None
        if not named or any(map(_OPTIONAL.search, own)):
            return None
        is_typed = language.id not in ("python", "javascript") or any(":" in text for text in own)
        values = [
            (language.typed_name if is_typed else "{name}").format(name=named[1] or named[2], type=MASK)
        ]
    elif added and language.is_python and all(map(_KEYWORD.match, added)) and new[: len(old)] == old:
        return None if any(text.partition("=")[0] + "=" in " ".join(own) for text in added) else own + added
    if len(own) != len(old) or set(values) & set(own) or values.count(MASK) > 1:
        return None
    fresh = iter(values)
    return [own[old.index(text)] if text in old else next(fresh) for text in new]


def _parameter(text: str, language: Language) -> str:
    words: list[str] = [word for word in WORD.findall(text.split("=")[0]) if word != "mut"] or [""]
    return words[0 if language.typed_name.startswith("{name}") else -1]


def _rewritten(own: _Arguments, new: list[str], text: str) -> Edit:
    """With the list's own separator, which may hold a line break."""
    start, stop = (own.spans[0][0], own.spans[-1][1]) if own.spans else (own.close, own.close)
    lead = text[line_start(text, start) : start]
    separator = ", " if lead.strip() or not own.spans else f",\n{lead}"
    if not new and text[:start].endswith(", "):  # only `self` is left
        start -= 2
    is_after_self = not own.spans and not text[:start].rstrip().endswith(("(", ","))
    return Edit(start, stop, separator * is_after_self + separator.join(new))

"""Rules that carry an added, removed or moved argument to a function's other calls and definitions."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spanfill.engine.edits.next_edit.page import WORD, Page
from spanfill.engine.edits.next_edit.roles import is_header, scope_start, zone
from spanfill.engine.edits.next_edit.rule import MASK, Evidence, Lesson, Rule, Site
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, keywords, lex
from spanfill.engine.text.edits import Edit, narrowed
from spanfill.engine.text.lines import line_start
from spanfill.engine.text.whitespace import indent_of

_CALL_LINES = 20  # chosen, not fitted
_RECEIVERS = ("self", "cls", "&self", "&mut self", "mut self")
_NOT_CALLED = (
    "if",
    "elif",
    "for",
    "while",
    "switch",
    "catch",
    "return",
    "in",
    "and",
    "or",
    "not",
    "func",
    "pub",
)
_TYPE_COMES_FIRST = ("java", "c", "cpp", "csharp", "objective-c")
_TYPED = {
    "go": "{0} {1}",
    **dict.fromkeys(_TYPE_COMES_FIRST, "{1} {0}"),
}  # a parameter, from its name and type
_NAMED = re.compile(r"(?P<key>\w+)=.+|[&*]?(?:\w+\.)*(?P<last>(?!(?:true|false|null|nil)$)[a-z_]\w*)")


class _Call(NamedTuple):
    """Offsets count from the start of its first line."""

    name: str
    start: int
    arguments: tuple[str, ...]  # without a method's own `self`
    spans: tuple[tuple[int, int], ...]
    close: int
    source: str
    is_definition: bool


@dataclass(frozen=True)
class _Reshaping:
    """`order` has each new argument's old place, or else its text."""

    name: str
    count: int  # of the old arguments
    order: tuple[int | str, ...]
    is_definition: bool


def argument_rules(lessons: Sequence[Lesson], page: Page) -> Iterator[Rule]:
    examples: dict[_Reshaping, list[tuple[Lesson, _Call]]] = {}
    for lesson in lessons:
        for reshaping, call in _reshapings(lesson):
            examples.setdefault(reshaping, []).append((lesson, call))
    for reshaping, alike in examples.items():
        lesson, model = alike[0]
        name = reshaping.name
        taught = [each for other, found in examples.items() if other.name == name for each, _ in found]
        taught = list(dict.fromkeys([lesson, *taught]))
        rows = page.nearest(page.rows_with(name), lesson.change.row)
        sites = [
            site
            for row in rows
            for call in _calls(_lines_from(page, row), page.language)
            if call.name == name and zone(page.lines[row], call.start, page.language) == "code"
            for site in _sites(reshaping, model, call, row, page)
        ]
        added = [item for item in reshaping.order if isinstance(item, str)]
        evidence: Evidence = {
            "inserts": bool(added),
            "deletes": len(reshaping.order) < reshaping.count,
            "of a definition": any(other.is_definition for other in examples if other.name == name),
            "optional": any("=" in text or "?" in text or "..." in text or text[0] == "*" for text in added),
        }
        yield Rule("argument", taught, sites, evidence, name, column=model.start)


def _lines_from(page: Page, row: int) -> list[str]:
    return [page.line(at) for at in range(row, row + _CALL_LINES)]


def _reshapings(lesson: Lesson) -> Iterator[tuple[_Reshaping, _Call]]:
    """Of the calls that start on the changed line, or on the line above that opens its list."""
    change, page = lesson.change, lesson.page
    depth = len(indent_of(change.new or change.old))
    above = (row for row in range(change.row - 1, change.row - _CALL_LINES, -1) if page.line(row))
    opener = next((row for row in above if len(indent_of(page.line(row))) < depth), None)
    for first in (change.row, *([opener] if opener is not None and page.line(opener).endswith("(") else [])):
        new = _lines_from(page, first)
        at = change.row - first
        old = [*new[:at], change.old, *new[at + bool(change.new) :]]
        before, after = _calls(old, page.language), _calls(new, page.language)
        for name in dict.fromkeys(call.name for call in before):
            pairs = zip(
                *([call for call in calls if call.name == name] for calls in (before, after)), strict=False
            )
            for was, now in pairs:
                order = _order(was, now)
                kept = [item for item in order if isinstance(item, int)]
                is_added = len(order) > len(kept) == len(was.arguments)
                is_moved = len(order) == len(kept) and kept != list(range(len(was.arguments)))
                if is_added or is_moved:
                    yield _Reshaping(name, len(was.arguments), order, was.is_definition), was


def _order(was: _Call, now: _Call) -> tuple[int | str, ...]:
    left = list(enumerate(was.arguments))
    order: list[int | str] = []
    for text in now.arguments:
        match = next((pair for pair in left if pair[1] == text), None)
        left = [pair for pair in left if pair is not match]
        if match or text not in ("*", "/"):  # Python's markers are no parameters
            order.append(match[0] if match else text)
    return tuple(order)


def _calls(lines: list[str], language: Language) -> list[_Call]:
    """Those that open on the first line."""
    first = lines[0]
    if "(" not in first:
        return []
    source = first if first.count("(") <= first.count(")") else "\n".join(lines)
    tokens = lex(source, language)
    calls: list[_Call] = []
    for at, (name, opener) in enumerate(itertools.pairwise(tokens)):
        is_call = opener.text == "(" and name.kind == "word" and opener.start < len(first)
        if is_call and name.text not in _NOT_CALLED:
            is_definition = is_header(first) and not calls
            if found := _split(tokens[at + 2 :], is_definition):
                spans = [
                    span for span in found[0] if not (is_definition and source[slice(*span)] in _RECEIVERS)
                ]
                arguments = tuple(source[slice(*span)] for span in spans)
                calls.append(
                    _Call(name.text, name.start, arguments, tuple(spans), found[1], source, is_definition)
                )
    return calls


def _split(tokens: list[Token], has_types: bool) -> tuple[list[tuple[int, int]], int] | None:
    """The arguments' ranges, and the offset of the closing bracket."""
    spans, depth, first = [], 0, 0
    for at, token in enumerate(tokens):
        if not depth and token.text in (",", ")"):
            spans += [(tokens[first].start, tokens[at - 1].stop)] if first < at else []
            first = at + 1
            if token.text == ")":
                return spans, token.start
        depth += (token.text in CLOSER_OF) - (token.text in OPENER_OF)
        if has_types and not token.text.strip("<>"):
            depth += token.text.count("<") - token.text.count(">")
    return None


def _sites(reshaping: _Reshaping, model: _Call, call: _Call, row: int, page: Page) -> Iterator[Site]:
    added = [item for item in reshaping.order if isinstance(item, str)]
    own, is_appended = call.arguments, reshaping.order[: reshaping.count] == tuple(range(reshaping.count))
    is_by_name = bool(added) and is_appended and page.language.id == "python" and all("=" in a for a in added)
    if (len(own) != reshaping.count and not is_by_name) or any(text in own for text in added):
        return
    if is_by_name and any(text.split("=")[0] == other.split("=")[0] for text in added for other in own):
        return
    scope = range(scope_start(page, row), row + 1)
    is_global = not indent_of(page.line(row))

    def is_at_hand(name: str) -> bool:
        lines = ((at, page.line(at)) for at in page.rows_with(name))
        return any(
            not (indent_of(line) or is_header(line)) or (at in scope and not is_global) for at, line in lines
        )

    for values in _values(added, reshaping.is_definition, call, page.language):
        fresh = iter(values)
        new = (
            [*own, *values]
            if is_by_name
            else [own[i] if isinstance(i, int) else next(fresh) for i in reshaping.order]
        )
        names = {
            word for text in values for word in WORD.findall(text.rpartition("=")[2]) if word.isidentifier()
        }
        shared = len(set(own) & set(model.arguments))
        evidence: Evidence = {
            "to a definition": call.is_definition,
            "same count": len(own) == reshaping.count,
            "names at hand": all(map(is_at_hand, names - keywords(page.language))),
            "same value": values == added,
            "names beside": math.log1p(shared),
        }
        if site := _rewritten(call, new, row, evidence):
            yield site


def _values(added: list[str], is_definition: bool, call: _Call, language: Language) -> Iterator[list[str]]:
    """What the new arguments may be at this call."""
    if is_definition == call.is_definition or not added:
        yield added
    by_name = language.id == "python" and any("=" in text for text in (*added, *call.arguments))
    names = [_parameter(text, language) for text in added]
    if call.is_definition and not is_definition and len(added) == 1 and (named := _NAMED.fullmatch(added[0])):
        name = named["key"] or named["last"]
        is_typed = language.id not in ("python", "javascript") or any(":" in a for a in call.arguments)
        yield [_TYPED.get(language.id, "{0}: {1}").format(name, MASK) if is_typed else name]
    if is_definition and not call.is_definition and added:
        yield [f"{name}={name}" if by_name else name for name in names]
    if len(added) == 1 and not call.is_definition:
        yield [f"{names[0]}={MASK}" if by_name and (is_definition or "=" in added[0]) else MASK]


def _parameter(text: str, language: Language) -> str:
    words: list[str] = [word for word in WORD.findall(text.split("=")[0]) if word != "mut"] or [""]
    return words[-1 if language.id in _TYPE_COMES_FIRST else 0]


def _rewritten(call: _Call, new: list[str], row: int, evidence: Evidence) -> Site | None:
    """None if that takes more than one line."""
    source = call.source
    start, stop = (call.spans[0][0], call.spans[-1][1]) if call.spans else (call.close, call.close)
    lead = source[line_start(source, start) : start]
    separator = ", " if lead.strip() or not call.spans else f",\n{lead}"
    if len(call.spans) > 1:
        separator = source[call.spans[0][1] : call.spans[1][0]]
    if not call.spans and call.is_definition and not source[:start].rstrip().endswith(("(", ",")):
        new = ["", *new]  # after `self`
    before = source.split("\n")
    after = (source[:start] + separator.join(new) + source[stop:]).split("\n")
    at = next((at for at, line in enumerate(before) if after[at : at + 1] != [line]), None)
    if at is None or at >= len(after):
        return None
    if after[at + 1 :] == before[at + 1 :]:
        return Site(row + at, (narrowed(before[at], 0, len(before[at]), after[at]),), evidence=evidence)
    if after[at + 1 :] == before[at:]:
        return Site(row + at, (Edit(0, 0, after[at]),), evidence=evidence, adds_line=True)
    return None

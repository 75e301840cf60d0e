"""Mistakes of several tokens in Python, which come from other versions and languages."""

import itertools
import re
from collections.abc import Iterator

from spanfill.engine.repairs.code.proposals.site import Site, replacement
from spanfill.engine.repairs.result import FaultKind, Proposal
from spanfill.engine.syntax.brackets import pair_brackets
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.edits import Edit, insertion
from spanfill.engine.text.lines import line_bounds, lines_around

# (pattern in the fault's line, what replaces it, cost, whether that is conservative)
_REWRITES = [
    (r"\belse\s+if\b|\belse?if\b", "elif", -3.0, True),
    (r"\bcatch\b", "except", 0.0, True),
    (r"\b(?:function|func|fun)\b(?= \w+\s*\()", "def", 1.0, False),
    (r"\bthrow(?: new)?\b", "raise", 1.0, False),
    (r"\b(?:new|var|let|const) +(?=\w)", "", 3.0, False),
    (r" ?&& ?", " and ", 0.0, False),
    (r" ?\|\| ?", " or ", 0.0, False),
    (r"!(?!=) ?", "not ", 1.0, False),
    (r"!==|=!", "!=", 0.0, True),
    (r"===", "==", 0.0, True),
    (r"=([<>])", r"\1=", 1.0, True),
    (r"([-+*/<>=!]) +=", r"\1=", 3.0, False),
    (r"(?<=[\w\])])([+-])\1(?=\s*(?:;|#|$))", r" \1= 1", -3.0, False),
    (r"(?<![\w.])0+(\d)\b(?!\.)", r"\1", -1.0, True),
    (r"(?<![\w.])0+([1-9]\d+)\b(?!\.)", r"\1", 1.0, False),
    (r"(?<=except )((?:[\w.]+\s*,\s*)+[\w.]+)(?=\s*:|\s+as\b)", r"(\1)", 2.0, False),
    (r"(?<=def )(\s*\w+)(?=\s*:)", r"\1()", -2.0, True),
    (r"(?<=lambda) ?\(([^()]*)\)(?=\s*:)", r" \1", 3.0, False),
    (r"\*\*(\S(?:.*?\S)?)\*\*", r"\1", 5.0, False),
    (r"^from(?= [\w.]+(?: as \w+)?$)", "import", 1.0, False),
    (r"^import (\.+)(?=\w+$)", r"from \1 import ", 0.0, False),
    (r"(?<=[\[{(])([^][(){},]+(?:,[^][(){},]+)+?)(?= for )", r"(\1)", -3.0, False),
    (r"<(\w+)>", r"\1", 5.0, False),
    (r"(?<=\\)[ \t]+$", "", -2.0, True),
]
_PYTHON2_REWRITES = [
    (r"<>", "!=", 0.0, True),
    (r"(?<![\w.])(0[xX][\da-fA-F]+|\d+)[lL]\b", r"\1", -2.0, True),
    (r"(?<![\w.])0+([0-7]{3,})\b(?!\.)", r"0o\1", -1.0, True),
    (r"\b[uU]([rR])(?=['\"])", r"\1", -2.0, True),
    (r"`([^`]+)`", r"repr(\1)", 4.0, False),
]
_COMPILED = [
    (re.compile(row[0], re.MULTILINE), *row[1:], row in _PYTHON2_REWRITES)
    for row in (*_REWRITES, *_PYTHON2_REWRITES)
]
_LOGIC = ("and", "or", "not")
_HEADERS = ("if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class", "async")
_DANGLING = frozenset(("+", "-", "*", "/", "%", "&", "|", ",", "=", "and", "or", ".", "if", "else", "for"))
# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_SLASH_COMMENT, _RUN_ON, _TWO_ON_A_LINE, _BARE_COMPREHENSION = 4.0, -9.0, 3.0, 3.0
_BARE_ITEMS, _LONE_TRY, _NUMBERS_IN_A_ROW = -4.0, -6.0, 2.0
_LONGEST_LINE, _LONGEST_ROW = 2000, 400  # characters, and tokens


def python_edits(site: Site) -> Iterator[Proposal]:
    for rule in (_rewrites, _slash_comment, _raw_string, _line_joins, _line_splits):
        yield from rule(site)
    for rule in (_bare_generator, _bare_items, _assert_message, _lone_try, _many_commas):
        yield from rule(site)


def _rewrites(site: Site) -> Iterator[Proposal]:
    if not (tokens := site.line_tokens):
        return
    stop = site.line[1] if tokens[-1].text == "\\" else tokens[-1].stop
    strings, logic = [token for token in tokens if token.kind == "string"], []
    for pattern, template, cost, conservative, is_python2 in _COMPILED:
        for found in (
            pattern.finditer(site.text, tokens[0].start, stop)
            if stop - tokens[0].start < _LONGEST_LINE
            else ()
        ):
            if not any(string.start < edge < string.stop for string in strings for edge in found.span()):
                old, new = found[0].strip(), found.expand(template)
                title = f"Replace `{old}` with `{new.strip()}`" if new else f"Remove `{old or 'spaces'}`"
                yield Proposal(title, (Edit(*found.span(), new),), cost, conservative, is_python2=is_python2)
                logic += [Edit(*found.span(), new)] * (new.strip() in _LOGIC)
    if len(logic) > 1:  # whoever wrote one of them so wrote them all
        edits = tuple(sorted(logic, key=lambda edit: edit.start))
        if all(left.stop <= right.start for left, right in itertools.pairwise(edits)):
            yield Proposal("Write `and`, `or` and `not`", edits, 0.0)


def lost_colon(site: Site) -> Iterator[Proposal]:
    """Token edits find this too, but not if the body is at fault as well."""
    tokens = site.line_tokens
    if (
        site.language.id == "python"
        and tokens
        and tokens[0].text in _HEADERS
        and site.fault.start >= tokens[-1].stop
    ):
        yield Proposal("Insert `:`", (insertion(tokens[-1].stop, ":"),), 0.0, True)


def _slash_comment(site: Site) -> Iterator[Proposal]:
    for token in site.line_tokens:
        words = re.findall(r"[A-Za-z]+", site.text[token.stop : site.line[1]])
        if token.text == "//" and token.start <= site.fault.stop and (token.indent >= 0 or len(words) > 1):
            yield Proposal("Start the comment with `#`", (replacement(token, "#"),), _SLASH_COMMENT)


def _raw_string(site: Site) -> Iterator[Proposal]:
    for token in site.line_tokens if site.fault.kind is FaultKind.BAD_ESCAPE else ():
        if token.kind == "string" and "\\" in token.text and token.text[0] in "'\"":
            yield Proposal("Make the string raw", (insertion(token.start, "r"),), 0.0)


def _line_joins(site: Site) -> Iterator[Proposal]:
    """A statement that runs on with no brackets round it."""
    at = site.index_at(site.line[0])
    for index in {at, at + len(site.line_tokens)} - {0, len(site.tokens)}:
        left, right = site.tokens[index - 1], site.tokens[index]
        is_open = left.text in _DANGLING or (
            right.text in _DANGLING and right.text not in ("if", "else", "for")
        )
        if is_open and re.fullmatch(r"[ \t]*\n[ \t]*", site.text[left.stop : right.start]):
            edit = Edit(left.stop, site.text.index("\n", left.stop), " \\")
            yield Proposal("Continue the line with `\\`", (edit,), _RUN_ON)


def _line_splits(site: Site) -> Iterator[Proposal]:
    tokens = site.line_tokens
    for left, right in itertools.pairwise(tokens):
        is_near = site.fault.start <= right.start <= site.fault.stop or left.text == ":"
        if right.kind == "word" and is_near and left.text not in keywords(site.language):
            indent = site.indent_at(left.start) + site.language.indent * (left.text == ":")
            yield Proposal("Start a new line", (Edit(left.stop, right.start, f"\n{indent}"),), _TWO_ON_A_LINE)


def _bare_generator(site: Site) -> Iterator[Proposal]:
    fault, tokens = site.fault, site.line_tokens
    if fault.kind is FaultKind.BARE_GENERATOR:
        yield Proposal(
            "Parenthesize the generator", (insertion(fault.start, "("), insertion(fault.stop, ")")), 0.0
        )
    elif tokens and site.text.startswith("for ", fault.start) and fault.start > tokens[0].start:
        before = [token for token in tokens if token.start < fault.start and token.text in ("=", "return")]
        start = site.tokens[site.index_at(before[0].stop)].start if before else tokens[0].start
        yield Proposal(
            "Make it a list comprehension",
            (insertion(start, "["), insertion(tokens[-1].stop, "]")),
            _BARE_COMPREHENSION,
        )


def _bare_items(site: Site) -> Iterator[Proposal]:
    """`"key": value` with no braces round it."""
    tokens, at = site.tokens, site.index_at(site.line[0])
    if [token.kind == "string" or token.text for token in tokens[at : at + 2]] != [True, ":"]:
        return
    if pair_brackets(tokens[:at]).still_open:
        return
    stop = at
    while statement := site.rest_of_statement(stop + 1):
        stop += 1 + len(statement)
        if statement[-1].text != "," or stop == len(tokens) or tokens[stop].kind != "string":
            break
    yield Proposal(
        "Put braces round the items",
        (insertion(tokens[at].start, "{"), insertion(tokens[stop - 1].stop, "}")),
        _BARE_ITEMS,
    )


def _assert_message(site: Site) -> Iterator[Proposal]:
    """A string that ends an `assert` is its message more often than an argument, which no n-gram can see."""
    tokens = site.line_tokens
    if tokens and tokens[0].text == "assert" and site.pairing.unpaired:
        for comma, message in itertools.pairwise(tokens):
            if (
                comma.text == ","
                and message.kind == "string"
                and (" " in message.text or message is tokens[-1])
            ):
                yield Proposal("Insert `)`", (insertion(comma.start, ")"),), 0.0, True)


def _lone_try(site: Site) -> Iterator[Proposal]:
    if site.fault.kind is not FaultKind.LONE_TRY:
        return
    at = site.index_at(site.fault.start)
    for word in [token for token in site.tokens[:at] if token.text == "try"][-2:]:
        end = next(
            (t.start for t in site.tokens if t.start > word.start and 0 <= t.indent <= word.indent), None
        )
        last = site.tokens[site.index_at(end) - 1 if end else -1]
        indent = site.indent_at(word.start)
        inner = site.indent_at(lines_around(site.text, word.start, word.start, 0, 1)[1])
        edit = insertion(line_bounds(site.text, last.stop)[1], f"\n{indent}finally:\n{inner}pass")
        yield Proposal("Add an empty `finally`", (edit,), _LONE_TRY)


def _many_commas(site: Site) -> Iterator[Proposal]:
    """Numbers in a row, as NumPy prints them."""
    tokens = site.tokens[site.index_at(site.fault.start) :][:_LONGEST_ROW]
    edits = []
    for left, right in itertools.pairwise(tokens):
        if left.kind in ("word", "string") or right.kind in ("word", "string"):
            break
        if (left.kind == "number" or left.text == "]") and (right.kind == "number" or right.text == "["):
            edits += [insertion(left.stop, ",")] if left.stop < right.start else []
    if len(edits) > 1:
        yield Proposal("Insert commas", tuple(edits), _NUMBERS_IN_A_ROW)

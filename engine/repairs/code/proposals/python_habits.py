"""Mistakes of several tokens in Python, which come from other versions and languages."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from spanfill.engine.repairs.code.proposals.site import FaultSite, replacement
from spanfill.engine.repairs.result import FaultKind, Proposal
from spanfill.engine.syntax.brackets import pair_brackets
from spanfill.engine.syntax.lexer import keywords
from spanfill.engine.text.edits import Edit, insertion
from spanfill.engine.text.lines import line_bounds, lines_around

_LOGIC = ((r" ?&& ?", " and ", 0.0), (r" ?\|\| ?", " or ", 0.0), (r"!(?!=) ?", "not ", 1.0))  # with costs
_HEADERS = ("if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class", "async")
_DANGLING = frozenset(("+", "-", "*", "/", "%", "&", "|", ",", "=", "and", "or", ".", "if", "else", "for"))
_LONGEST_LINE, _LONGEST_ROW = 2000, 400  # characters, and tokens


def rewrite(
    pattern: str, template: str, conservative: bool = False, *, is_python2: bool = False
) -> Callable[[FaultSite], Iterator[Proposal]]:
    """The rule that replaces one match in the fault's line, outside its strings."""

    def propose(site: FaultSite) -> Iterator[Proposal]:
        tokens = site.line_tokens
        if not tokens or tokens[-1].stop - tokens[0].start >= _LONGEST_LINE:
            return
        stop = site.line[1] if tokens[-1].text == "\\" else tokens[-1].stop
        for found in re.compile(pattern, re.MULTILINE).finditer(site.text, tokens[0].start, stop):
            if not any(
                t.kind == "string" and t.start < edge < t.stop for t in tokens for edge in found.span()
            ):
                old, new = found[0].strip(), found.expand(template)
                title = f"Replace `{old}` with `{new.strip()}`" if new else f"Remove `{old or 'spaces'}`"
                yield Proposal(title, (Edit(*found.span(), new),), 0.0, conservative, is_python2=is_python2)

    return propose


def logic_words(site: FaultSite) -> Iterator[Proposal]:
    """Each alone, and all at once: whoever wrote one `&&` wrote the line's `||` too."""
    found = [replace(one, cost=cost) for old, new, cost in _LOGIC for one in rewrite(old, new)(site)]
    yield from found
    edits = tuple(sorted((one.edits[0] for one in found), key=lambda edit: edit.start))
    if len(edits) > 1 and all(left.stop <= right.start for left, right in itertools.pairwise(edits)):
        yield Proposal("Write `and`, `or` and `not`", edits, 0.0)


def lost_colon(site: FaultSite) -> Iterator[Proposal]:
    """Token edits find this too, but not if the body is at fault as well."""
    tokens = site.line_tokens
    if tokens and tokens[0].text in _HEADERS and site.fault.start >= tokens[-1].stop:
        yield Proposal("Insert `:`", (insertion(tokens[-1].stop, ":"),), 0.0, True)


def slash_comment(site: FaultSite) -> Iterator[Proposal]:
    for token in site.line_tokens:
        words = re.findall(r"[A-Za-z]+", site.text[token.stop : site.line[1]])
        if token.text == "//" and token.start <= site.fault.stop and (token.indent >= 0 or len(words) > 1):
            yield Proposal("Start the comment with `#`", (replacement(token, "#"),), 0.0)


def raw_string(site: FaultSite) -> Iterator[Proposal]:
    for token in site.line_tokens if site.fault.kind is FaultKind.BAD_ESCAPE else ():
        if token.kind == "string" and "\\" in token.text and token.text[0] in "'\"":
            yield Proposal("Make the string raw", (insertion(token.start, "r"),), 0.0)


def line_joins(site: FaultSite) -> Iterator[Proposal]:
    """A statement that runs on with no brackets round it."""
    at = site.index_at(site.line[0])
    for index in {at, at + len(site.line_tokens)} - {0, len(site.tokens)}:
        left, right = site.tokens[index - 1], site.tokens[index]
        is_open = left.text in _DANGLING or (
            right.text in _DANGLING and right.text not in ("if", "else", "for")
        )
        if is_open and re.fullmatch(r"[ \t]*\n[ \t]*", site.text[left.stop : right.start]):
            edit = Edit(left.stop, site.text.index("\n", left.stop), " \\")
            yield Proposal("Continue the line with `\\`", (edit,), 0.0)


def line_splits(site: FaultSite) -> Iterator[Proposal]:
    tokens = site.line_tokens
    for left, right in itertools.pairwise(tokens):
        is_near = site.fault.start <= right.start <= site.fault.stop or left.text == ":"
        if right.kind == "word" and is_near and left.text not in keywords(site.language):
            indent = site.indent_at(left.start) + site.language.indent * (left.text == ":")
            yield Proposal("Start a new line", (Edit(left.stop, right.start, f"\n{indent}"),), 0.0)


def bare_generator(site: FaultSite) -> Iterator[Proposal]:
    if (fault := site.fault).kind is FaultKind.BARE_GENERATOR:
        yield Proposal(
            "Parenthesize the generator", (insertion(fault.start, "("), insertion(fault.stop, ")")), 0.0
        )


def bare_comprehension(site: FaultSite) -> Iterator[Proposal]:
    fault, tokens = site.fault, site.line_tokens
    if tokens and site.text.startswith("for ", fault.start) and fault.start > tokens[0].start:
        before = [token for token in tokens if token.start < fault.start and token.text in ("=", "return")]
        start = site.tokens[site.index_at(before[0].stop)].start if before else tokens[0].start
        yield Proposal(
            "Make it a list comprehension", (insertion(start, "["), insertion(tokens[-1].stop, "]")), 0.0
        )


def bare_items(site: FaultSite) -> Iterator[Proposal]:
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
        0.0,
    )


def assert_message(site: FaultSite) -> Iterator[Proposal]:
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


def lone_try(site: FaultSite) -> Iterator[Proposal]:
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
        yield Proposal("Add an empty `finally`", (edit,), 0.0)


def many_commas(site: FaultSite) -> Iterator[Proposal]:
    """Numbers in a row, as NumPy prints them."""
    tokens = site.tokens[site.index_at(site.fault.start) :][:_LONGEST_ROW]
    edits = []
    for left, right in itertools.pairwise(tokens):
        if left.kind in ("word", "string") or right.kind in ("word", "string"):
            break
        if (left.kind == "number" or left.text == "]") and (right.kind == "number" or right.text == "["):
            edits += [insertion(left.stop, ",")] if left.stop < right.start else []
    if len(edits) > 1:
        yield Proposal("Insert commas", tuple(edits), 0.0)

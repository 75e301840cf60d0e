"""Mistakes of several tokens in Python, which come from other versions and languages."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from spanfill.engine.repairs.code.proposals.site import FaultSite, replacement
from spanfill.engine.repairs.result import FaultKind, Proposal
from spanfill.engine.syntax.brackets import pair_brackets
from spanfill.engine.text.edits import Edit, insertion

_LOGIC = ((r" ?&& ?", " and ", 0.0), (r" ?\|\| ?", " or ", 0.0), (r"!(?!=) ?", "not ", 1.0))  # with costs
_HEADERS = ("if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class", "async")
_DANGLING = frozenset(("+", "-", "*", "/", "%", "&", "|", ",", "=", "and", "or", ".", "if", "else", "for"))
_LONGEST_LINE = 2000  # characters


def rewrite(
    pattern: str, template: str, conservative: bool = False, *, is_python2: bool = False
) -> Callable[[FaultSite], Iterator[Proposal]]:
    """The rule that replaces one match in the fault's line, outside its strings."""

    def propose(site: FaultSite) -> Iterator[Proposal]:
        tokens = site.line_tokens
        if not tokens or tokens[-1].stop - tokens[0].start >= _LONGEST_LINE:
            return
        strings = [token for token in tokens if token.kind == "string"]
        for found in re.compile(pattern, re.MULTILINE).finditer(site.text, tokens[0].start, tokens[-1].stop):
            if not any(t.start < edge < t.stop for t in strings for edge in found.span()):
                old, new = found[0].strip(), found.expand(template)
                title = f"Replace `{old}` with `{new.strip()}`" if new else f"Remove `{old}`"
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
    """For a header whose body is not indented either. Token edits find the colon of any other."""
    tokens, below = site.line_tokens, site.tokens[site.index_at(site.line[1]) :][:1]
    is_header = tokens and tokens[0].text in _HEADERS and site.fault.start >= tokens[-1].stop
    if is_header and all(token.indent <= tokens[0].indent for token in below):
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

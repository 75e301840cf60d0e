"""Repairs of brackets and block words that take more than one token, in any language."""

import itertools
import re
from collections.abc import Iterator

from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.brackets import CLOSER_OF, nesting_of, pair_brackets, suspect
from spanfill.engine.syntax.lexer import grammar_tokens
from spanfill.engine.text.edits import insertion
from spanfill.engine.text.lines import line_bounds

# Costs are in nats, on top of each rule's own in `rules.py`.
_LOST_WORD, _SECOND_WORD, _OWN_LINE_IN_PYTHON = -3.0, 8.0, 3.0  # of a block's end, where a `}` costs 0
_EACH_CLOSER = 2.5
_MAX_LINES = 60  # on either side of the fault, that a block's end is tried before
_CLOSER_REACH, _CLOSER_LINES = 200, 4  # tokens, and lines
_BEFORE_A_TAG = re.compile(r"(?<=\S)(?=</| ?/>|\n\s*<)")
_BODY_WORDS = {"if": "then", "elif": "then", "elseif": "then", "for": "do", "while": "do", "until": "do"}
_BEFORE_BODY_WORD = {"shellscript": "; ", "lua": " "}


def block_ends(site: FaultSite) -> Iterator[Proposal]:
    """A closer on a line of its own, wherever the indentation falls."""
    tokens, text = site.tokens, site.text
    words = sorted(grammar_tokens(site.language) & {"end", "fi", "done", "esac"})
    lacking = {CLOSER_OF[tokens[i].text] for i in site.pairing.unpaired if tokens[i].text in CLOSER_OF}
    starts = [index for index, token in enumerate(tokens) if token.indent >= 0]
    levels: list[int] = []  # the lines that the current one is indented under, and then itself
    places = []
    for index in [*starts, len(tokens)]:
        width = tokens[index].indent if index < len(tokens) else -1
        while levels and tokens[levels[-1]].indent >= width:
            header = levels.pop()
            body = site.index_at(line_bounds(text, tokens[header].start)[1])
            if body < index or tokens[index - 1].text in CLOSER_OF:
                places.append((index, header))
        levels.append(index)
    stuck = site.index_at(site.stuck)

    def is_closed(place: tuple[int, int]) -> bool:
        index, header = place
        aligned = index < len(tokens) and tokens[index].indent == tokens[header].indent
        return aligned and tokens[index].text in (*CLOSER_OF.values(), *words)

    for index, header in sorted(places, key=lambda place: (is_closed(place), abs(place[0] - stuck)))[
        :_MAX_LINES
    ]:
        indent, end = site.indent_at(tokens[header].start), line_bounds(text, tokens[index - 1].stop)[1]
        gap_stop = tokens[index].start if index < len(tokens) else len(text)
        # The line may still be there, with nothing left on it but its indentation.
        left_over = re.compile(f"\n{indent}(?=\n)").search(text, end, gap_stop) if indent else None
        for closer in [*sorted(lacking), *words]:
            edit = insertion(left_over.end(), closer) if left_over else insertion(end, f"\n{indent}{closer}")
            if closer in words:  # brackets are compared with the indentation later, and words are not
                cost = _SECOND_WORD if is_closed((index, header)) else _LOST_WORD
            else:
                cost = _OWN_LINE_IN_PYTHON * site.language.is_python
            yield Proposal(f"Insert `{closer}`", (edit,), cost - bool(left_over), True)
        # A block that is an argument ends in a line such as `});`, which may have held more arguments.
        opened = nesting_of(text[slice(*line_bounds(text, tokens[header].start))], site.language).closers()
        if 1 < len(opened) <= len(site.pairing.unpaired) and not is_closed((index, header)):
            line = opened + ";" * (tokens[index - 1].text == ";" and not site.language.is_python)
            edit = insertion(left_over.end(), line) if left_over else insertion(end, f"\n{indent}{line}")
            yield Proposal(f"Insert `{line}`", (edit,), 0.0)


def block_starts(site: FaultSite) -> Iterator[Proposal]:
    """A brace on a line of its own, above the block that a lone `}` ends."""
    lone = suspect(site.tokens, site.pairing)
    if lone is None or lone[0].text != "}" or lone[0].indent < 0:
        return
    closer, text = lone[0], site.text
    above = [token for token in site.tokens[: site.index_at(closer.start)] if token.indent >= 0]
    body = list(itertools.takewhile(lambda token: token.indent > closer.indent, reversed(above)))
    if len(body) < len(above):
        first = (body or [closer])[-1]
        indent, end = (
            site.indent_at(closer.start),
            line_bounds(text, site.tokens[site.index_at(first.start) - 1].stop)[1],
        )
        left_over = text.startswith(f"\n{indent}\n", end)
        edit = insertion(end + 1 + len(indent), "{") if left_over else insertion(end, f"\n{indent}{{")
        yield Proposal("Insert `{`", (edit,), -2.0 * left_over, True)


def body_words(site: FaultSite) -> Iterator[Proposal]:
    """A header that lacks its `then` or its `do`."""
    if lead := _BEFORE_BODY_WORD.get(site.language.id):
        above = site.tokens[: site.index_at(site.stuck) + 1]
        headers = [token for token in above if token.indent >= 0 and token.text in _BODY_WORDS]
        for header in headers[-_CLOSER_LINES:]:
            last = site.tokens[site.index_at(line_bounds(site.text, header.start)[1]) - 1]
            word = _BODY_WORDS[header.text]
            edit = insertion(last.stop, (" " if last.text == ";" else lead) + word)
            yield Proposal(f"Insert `{word}`", (edit,), 0.0)


def closers(site: FaultSite) -> Iterator[Proposal]:
    """Several brackets left open at the end of a line. It may be unfinished, so this is a guess."""
    at = site.index_at(site.stuck)
    ends = [
        index
        for index in range(max(0, at - 1), min(len(site.tokens), at + _CLOSER_REACH))
        if site.ends_line(index)
    ]
    unpaired = set(site.pairing.unpaired)
    for end in ends[:_CLOSER_LINES] if len(unpaired) > 1 else ():
        still_open = [index for index, _ in pair_brackets(site.tokens[: end + 1]).still_open]
        needed = "".join(CLOSER_OF[site.tokens[index].text] for index in reversed(still_open))
        offset = site.tokens[end].start if site.tokens[end].text in (";", ":") else site.tokens[end].stop
        for count in range(2, min(len(needed), len(unpaired)) + 1):
            yield Proposal(
                f"Insert `{needed[:count]}`", (insertion(offset, needed[:count]),), _EACH_CLOSER * count
            )


def statement_ends(site: FaultSite) -> Iterator[Proposal]:
    """A line that stops before its closers and its semicolon. More may be missing, so it is a guess."""
    tokens, lone = site.tokens, suspect(site.tokens, site.pairing)
    if lone is None or lone[0].text not in "([" or not site.language.needs_semicolons:
        return
    first = site.index_at(lone[0].start)
    ends = (index for index in range(first, min(len(tokens), first + _CLOSER_REACH)) if site.ends_line(index))
    for end in itertools.islice(ends, _CLOSER_LINES):
        still_open = [tokens[index].text for index, _ in pair_brackets(tokens[: end + 1]).still_open]
        inner = itertools.takewhile(lambda opener: opener != "{", reversed(still_open))
        if needed := "".join(CLOSER_OF[opener] for opener in inner):
            edit = insertion(tokens[end].stop, f"{needed};")
            yield Proposal(f"Insert `{edit.text}`", (edit,), _EACH_CLOSER * len(edit.text))


def field_ends(site: FaultSite) -> Iterator[Proposal]:
    """An expression in JSX that runs into its tag's end. The counts have seen too little JSX to find this."""
    lone = suspect(site.tokens, site.pairing) if site.language.is_script else None
    if lone and lone[0].text == "{":
        line_stop = line_bounds(site.text, lone[0].start)[1]
        for found in itertools.islice(_BEFORE_A_TAG.finditer(site.text, lone[0].stop + 1), _CLOSER_LINES):
            if found.start() <= line_stop:
                yield Proposal("Insert `}`", (insertion(found.start(), "}"),), 0.0)

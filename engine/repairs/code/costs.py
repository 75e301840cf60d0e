"""Ranks verified edits: by how common the mistake is, and by how usual the code is once it is undone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.code.statistics.reader import Reader
from spanfill.engine.repairs.code.statistics.table import table_for
from spanfill.engine.repairs.diagnosis.python_parsers import meaning
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.brackets import BRACKETS, OPENER_OF, pair_brackets
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, lex
from spanfill.engine.text.edits import Edit, apply_edits

# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_READ_BEFORE, _READ_AFTER, _MAX_READ = 250, 80, 900  # tokens
_NAMES_TRIED = 10
_GROUPING = BRACKETS | {","}
_MEMBER_MARKS = (".", "::")
_MISALIGNED_COST = 4.0
_OUT_OF_PLACE_COST = 1.5  # a member's name used as a variable, or the reverse
_SURPRISE_WEIGHT = 0.7  # counts favour short and bland code, so they are not taken at their word
_TEMPERATURE = 1.35
_GUESS_BEFORE, _GUESS_AFTER, _LONGEST_GUESS, _VALUES_TRIED = 150, 80, 40, 3  # tokens, and characters
_NEGLIGIBLE, _MAX_COMPARED = 1e-3, 20_000  # a weight, and characters, past which results are not merged


@dataclass(frozen=True)
class Option:
    proposal: Proposal
    unfinished: float  # a cost for the faults that are left after it; 0 if there are none
    surprise: float = 0.0  # how much less usual the code becomes; mostly negative

    @property
    def cost(self) -> float:
        return self.proposal.cost + self.unfinished + self.surprise


def with_guesses(site: FaultSite, option: Option) -> Iterator[Option]:
    """The option once for each nearby name or value that could stand where it has a placeholder."""
    proposal = option.proposal
    if proposal.guess is None:
        yield option
        return
    edit, (start, stop) = proposal.edits[0], proposal.guess
    placeholder = edit.text[start:stop]
    kind = "number" if placeholder.isdigit() else "word" if placeholder.isalpha() else "string"
    alphabet = table_for(site.language).alphabet
    at = site.index_at(edit.start)
    nearby = sorted(
        site.tokens[max(0, at - _GUESS_BEFORE) : at + _GUESS_AFTER],
        key=lambda token: abs(token.start - edit.start),
    )
    texts = dict.fromkeys(
        t.text for t in nearby if t.kind == kind and len(t.text) < _LONGEST_GUESS and "\n" not in t.text
    )
    own = [text for text in texts if text not in alphabet.symbols and text not in alphabet.keywords]
    guesses = (
        [*own[:_NAMES_TRIED], "_"]
        if kind == "word"
        else [*own[:_VALUES_TRIED], placeholder, *["2"] * (kind == "number")]
    )
    members = {token.text for token in nearby if site.text.endswith(_MEMBER_MARKS, 0, token.start)}
    variables = {token.text for token in nearby if not site.text.endswith(_MEMBER_MARKS, 0, token.start)}
    fitting = members if site.text.endswith(_MEMBER_MARKS, 0, edit.start) else variables
    for text in dict.fromkeys(guesses):
        cost = proposal.cost + _OUT_OF_PLACE_COST * (kind == "word" and text not in fitting)
        yield replace(option, proposal=replace(with_guess(proposal, text), cost=cost))


def with_guess(proposal: Proposal, text: str) -> Proposal:
    assert proposal.guess is not None
    edit, (start, stop) = proposal.edits[0], proposal.guess
    title = proposal.title.removesuffix(f"`{edit.text[start:stop]}`") + f"`{text}`"
    edits = (Edit(edit.start, edit.stop, edit.text[:start] + text + edit.text[stop:]),)
    return replace(proposal, title=title, edits=edits, guess=(start, start + len(text)))


def rank(site: FaultSite, options: Sequence[Option]) -> list[Option]:
    """Fills in each one's surprise. The cheapest comes first."""
    if not options:
        return []
    tokens, text = site.tokens, site.text
    starts = [max(0, site.index_at(option.proposal.edits[0].start) - 2) for option in options]
    first = max(0, min(starts) - _READ_BEFORE, site.index_at(site.stuck) - _MAX_READ)
    first = min(first, *starts)
    last = max(site.index_at(option.proposal.edits[-1].stop) for option in options) + _READ_AFTER
    last = min(last, max(starts) + _MAX_READ)
    stop = tokens[last].start if last < len(tokens) else len(text)
    reader, done = Reader(table_for(site.language), site.word_counts), first
    costs, was = [], _shape_cost(tokens, site.language)
    for start, option in sorted(zip(starts, options, strict=True), key=lambda pair: pair[0]):
        reader.read(text, tokens[done:start])
        done = start
        edits = [edit for edit in option.proposal.edits if edit.stop <= stop]
        edited = apply_edits(text, edits)
        changed = lex(
            edited, site.language, tokens[start].start if start else 0, stop + len(edited) - len(text)
        )
        twin = reader.fork()
        twin.read(edited, changed)
        regroups = any(_GROUPING.intersection(edit.text + text[edit.start : edit.stop]) for edit in edits)
        shape = _shape_cost([*tokens[:start], *changed, *tokens[last:]], site.language) if regroups else was
        costs.append((option, twin.finish(edited) + shape - was))
    reader.read(text, tokens[done:last])
    as_it_is = reader.finish(text)
    return sorted(
        (replace(option, surprise=_SURPRISE_WEIGHT * (cost - as_it_is)) for option, cost in costs),
        key=lambda o: o.cost,
    )


def _shape_cost(tokens: Sequence[Token], language: Language) -> float:
    """For each closer that is indented unlike its opener, which an n-gram is too short to see."""
    return 0.0 if language.is_python else _MISALIGNED_COST * len(pair_brackets(tokens).misaligned)


def shares(site: FaultSite, options: Sequence[Option]) -> list[tuple[Option, float]]:
    """Each distinct result with its share of the belief, the largest first. `options` are ranked."""
    groups: dict[object, tuple[Option, float]] = {}
    for option in options:
        weight = math.exp((options[0].cost - option.cost) / _TEMPERATURE)
        key = _result(site, option) if weight > _NEGLIGIBLE else option.proposal.edits
        best, total = groups.get(key, (option, 0.0))
        groups[key] = (best, total + weight)
    whole = sum(weight for _, weight in groups.values())
    return sorted(((option, weight / whole) for option, weight in groups.values()), key=lambda pair: -pair[1])


def _result(site: FaultSite, option: Option) -> object:
    edited = apply_edits(site.text, option.proposal.edits)
    if len(edited) > _MAX_COMPARED:
        return edited
    if site.language.is_python:
        layout = ((t.text, t.text in OPENER_OF or t.indent) for t in lex(edited, site.language))
        return meaning(edited) or tuple(layout)  # a closer means the same on a line of its own
    return tuple(token.text for token in lex(edited, site.language))

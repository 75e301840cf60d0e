"""The changes that may mend another tool's diagnostic, the likeliest first, for `--check` and for editors."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.findings import names
from spanfill.engine.repairs.findings.diagnostic import ADVICE, NAME, ToolDiagnostic
from spanfill.engine.repairs.findings.guesses import rearrangements, refills
from spanfill.engine.repairs.findings.imports.lookup import import_proposals
from spanfill.engine.repairs.findings.names import UnknownName
from spanfill.engine.repairs.findings.neighbours import Neighbours
from spanfill.engine.repairs.findings.protected import is_test_code
from spanfill.engine.repairs.findings.silencing import goes_in_circles, makes_up, silences
from spanfill.engine.repairs.findings.source import Source, quoted
from spanfill.engine.repairs.result import Fix, FixKind, Proposal, UnsafeReason
from spanfill.engine.syntax.nodes import ancestors
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_bounds
from spanfill.engine.text.spelling import near_names, subwords_of
from spanfill.engine.text.whitespace import to_canvas_whitespace

# Costs are in nats, and chosen, not fitted. An import that fits costs less than 1.
_AT_THE_DEFINITION, _SUGGESTED_IMPORT, _SUGGESTED = -1.0, 0.5, 1.0
_A_SLIP, _OUT_OF_SCOPE, _ELSEWHERE = 2.0, 3.0, 2.0
_REPEATED = 2.0  # the same slip is seldom made twice
_MODEL_SHARE, _CLEAR_LEAD, _MAX_NAMES = 0.5, 3.0, 6
_ADVISED_MARK = re.compile(r"[`'\"‘]([^\w\s`'\"’]{1,3})[`'\"’]")  # as in "did you mean to use '->'?"
_OPERATOR = re.compile(r"[-+*/%<>=!&|^.:]+")


@dataclass(frozen=True)
class Candidates:
    source: Source
    neighbours: Neighbours
    infiller: Infiller | None
    cancelled: IsCancelled

    def informed(self, diagnostic: ToolDiagnostic) -> list[Proposal]:
        """Imports, the tool's own suggestions and near names. The model only ranks near names."""
        unknown = names.unknown_name(self.source, diagnostic)
        advised, found = names.advised_names(diagnostic), list[Proposal]()
        for edits in (*diagnostic.suggestions, *self._advised_marks(diagnostic)):
            if unknown and (name := self._name_put_by(edits, unknown)):
                advised.append(name)
            else:
                found += self._suggestion(edits)
        if unknown is None:
            return self._allowed(found)
        if unknown.is_variable:
            remarks = f"{diagnostic.message}\n{diagnostic.notes}"
            found += import_proposals(self.source, unknown.name, self.neighbours, remarks)
        can_import = any(proposal.kind is FixKind.IMPORT for proposal in found)
        found += self._respellings(unknown, advised, can_import)
        if unknown.is_variable and (
            own := re.search(rf"\b(?:self|this)\.{unknown.name}\b", self.source.text)
        ):
            found.append(replace(_respelling(unknown, own[0], _A_SLIP), kind=FixKind.LOGIC))
        return self._allowed(found)

    def guessed(self, diagnostic: ToolDiagnostic) -> list[Proposal]:
        """Masked refills of the place, and rearrangements of it. They cost much more time."""
        source, unknown = self.source, names.unknown_name(self.source, diagnostic)
        around = ancestors(source.node_at(source.code_span(diagnostic.row)[0]))
        is_in_test = not unknown and any(is_test_code(node, source.bytes) for node in around)
        if diagnostic.suggestions or diagnostic.is_warning or is_in_test:
            return []
        guesses = [] if unknown else list(rearrangements(source, diagnostic, self.infiller, self.cancelled))
        if self.infiller:
            guesses += refills(source, diagnostic, unknown, self.infiller, self.cancelled)
        return self._allowed(
            guess
            for guess in guesses
            if not makes_up(source, diagnostic, guess.edits)
            and (unknown or not silences(source, guess.edits))
        )

    def unverified(self, diagnostic: ToolDiagnostic, may_import: bool) -> list[Fix] | None:
        """For an editor, which cannot rerun the tool, so none is safe. None if it is about prose."""
        node = self.source.node_at(diagnostic.start)
        is_text = node is not None and re.search("comment|string_(?:content|fragment)", node.type)
        if node and is_text and diagnostic.stop <= self.source.span(node)[1]:
            return None
        found = [one for one in self.informed(diagnostic) if may_import or one.kind is not FixKind.IMPORT]
        return [one.as_fix().unsafe_for(UnsafeReason.GUESS) for one in found or self.guessed(diagnostic)]

    def _allowed(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """The distinct ones that parse and do something, the cheapest first."""
        source, kept = self.source, {}
        for proposal in sorted(proposals, key=lambda proposal: proposal.cost):
            edits = proposal.edits
            text = apply_edits(source.text, edits)
            if text in kept or text == source.text or goes_in_circles(source, edits):
                continue
            mask = Mask.over(source.text, edits[0].start, edits[-1].stop, source.language)
            new = to_canvas_whitespace(text[len(mask.prefix) : len(text) - len(mask.suffix)])
            if proposal.kind in (FixKind.IMPORT, FixKind.MISSPELLING) or not mask.verify(new).error:
                kept[text] = proposal
        return list(kept.values())

    def _advised_marks(self, diagnostic: ToolDiagnostic) -> Iterator[tuple[Edit, ...]]:
        """For advice that only the message has: its operator replaces the one at the column, or the next."""
        advice = ADVICE.search(diagnostic.message)
        mark = advice and _ADVISED_MARK.search(diagnostic.message, advice.end())
        old = _OPERATOR.search(self.source.text, diagnostic.start, self.source.code_span(diagnostic.row)[1])
        if mark and old and not diagnostic.suggestions:
            yield (Edit(*old.span(), mark[1]),)

    def _name_put_by(self, edits: tuple[Edit, ...], unknown: UnknownName) -> str:
        """Empty unless all that the edits do is to turn the unknown name into another."""
        if len(edits) != 1 or edits[0].start < unknown.start or unknown.stop < edits[0].stop:
            return ""
        name = apply_edits(unknown.name, [edits[0].moved(-unknown.start)])
        return name if NAME.fullmatch(name) else ""

    def _suggestion(self, given: tuple[Edit, ...]) -> Iterator[Proposal]:
        edits = tuple(sorted(given, key=lambda edit: (edit.start, edit.stop)))
        if not edits or any(left.stop > right.start for left, right in itertools.pairwise(edits)):
            return
        new, first = apply_edits(self.source.text, edits), edits[0]
        line = new[slice(*line_bounds(new, first.start + len(first.text) - len(first.text.lstrip())))]
        adds_lines = all(edit.start == edit.stop and "\n" in edit.text for edit in edits)
        title = f"{'Add' if adds_lines else 'Change to'} {quoted(line)} (from the tool)"
        if adds_lines and re.match(r"\s*(?:use|import|from|#include)\b", first.text):
            yield Proposal(title, edits, _SUGGESTED_IMPORT, kind=FixKind.IMPORT)
        elif not silences(self.source, edits):
            yield Proposal(title, edits, _SUGGESTED, kind=FixKind.SUGGESTION)

    def _respellings(self, unknown: UnknownName, advised: list[str], can_import: bool) -> Iterator[Proposal]:
        source, typed = self.source, unknown.name
        costs = self._ranked(unknown, self._near(unknown, advised, can_import), advised)
        scopes = [s for s in source.symbols.scope_at(unknown.start).outwards() if s.kind == "function"]
        outermost = scopes[-1] if scopes else source.symbols.file
        uses = [
            use
            for use in source.symbols.named(typed)
            if outermost.start <= use.start < outermost.stop and use.is_variable == unknown.is_variable
        ]
        for rank, (name, cost) in enumerate(costs.items()):
            cost += _REPEATED * (len(uses) > 1 and name not in advised)
            is_visible = names.in_scope(source, unknown, name) or name in names.built_in_names(source)
            is_known = name in advised or (is_visible and name in source.words)
            is_safe = is_known and not (rank or can_import) and names.is_plainly_misspelt(source, typed, name)
            at_the_definition = self._at_the_definition(unknown, name, can_import)
            yield from at_the_definition
            one = replace(_respelling(unknown, name, cost), conservative=is_safe and not at_the_definition)
            yield one
            if len(uses) > 1:  # gcc reports only the first in a function
                yield replace(one, edits=tuple(Edit(use.start, use.stop, name) for use in uses))

    def _near(self, unknown: UnknownName, advised: list[str], can_import: bool) -> dict[str, float]:
        """The names that may have been meant, with their costs."""
        source, costs = self.source, {}
        built_in = names.built_in_names(source) if unknown.is_variable else frozenset()
        for name, slips in near_names(unknown.name, {*source.words, *advised, *built_in}).items():
            # `pprint` is no slip for `print`.
            if name in built_in and (can_import or not names.suits_built_in(source, unknown, name)):
                continue
            if name in advised:
                costs[name] = _SUGGESTED + slips / 10
            elif name in built_in or names.in_scope(source, unknown, name):
                costs[name] = _A_SLIP * slips
            elif source.symbols.named(name):
                costs[name] = _A_SLIP * slips + _OUT_OF_SCOPE
        # Another file's name is of no use if it would need an import of its own.
        is_imported = any(use.kind == "import" for use in source.symbols.named(unknown.name))
        needs_import = unknown.is_variable and source.language.imports_each_name and not is_imported
        if not needs_import and (not unknown.is_variable or min(costs.values(), default=math.inf) > _A_SLIP):
            for name, slips in self.neighbours.offering_near(source, unknown.name).items():
                costs[name] = min(costs.get(name, math.inf), _A_SLIP * slips + _ELSEWHERE)
        return costs

    def _ranked(self, unknown: UnknownName, costs: dict[str, float], advised: list[str]) -> dict[str, float]:
        """The likeliest few, in order. The model has a say only if the tool has named none of them."""
        best = sorted(costs, key=costs.__getitem__)[:_MAX_NAMES]
        if self.infiller and len(best) > 1 and best[0] not in advised:
            mask = Mask.over(self.source.text, unknown.start, unknown.stop, self.source.language)
            scores = [score.log_probability for score in self.infiller.score(mask, best, self.cancelled)]
            costs = {
                n: costs[n] + _MODEL_SHARE * (max(scores) - s) for n, s in zip(best, scores, strict=True)
            }
        return {name: costs[name] for name in sorted(best, key=costs.__getitem__)}

    def _at_the_definition(self, unknown: UnknownName, name: str, can_import: bool) -> list[Proposal]:
        """The slip may be in the one place that binds `name`, if no other file knows that spelling."""
        source, typed, uses = self.source, unknown.name, self.source.symbols.named(name)
        if (
            source.words[name] != 1
            or not uses
            or not uses[0].kind
            or not names.in_scope(source, unknown, name)
        ):
            return []
        if goes_in_circles(source, [Edit(unknown.start, unknown.stop, name)]):  # it is this very function
            return []
        if any(self.neighbours.mentioning(source, name)):
            return []
        if not ((can_import and uses[0].kind == "import") or self._is_better_spelt(typed, name, can_import)):
            return []
        definition = UnknownName(name, uses[0].start, unknown.is_variable)
        return [_respelling(definition, typed, _AT_THE_DEFINITION)]

    def _is_better_spelt(self, one: str, other: str, by_words_alone: bool) -> bool:
        """By the workspace's words, or else by the model with no code in view, or else by being repeated."""
        source = self.source
        words = {word for name in source.words.keys() - {one, other} for word in subwords_of(name)}
        words |= set(subwords_of(one)) & set(subwords_of(other))
        is_known, is_other_known = (
            all(word in words or self.neighbours.know_word(source, word) for word in subwords_of(name))
            for name in (one, other)
        )
        if is_known != is_other_known or by_words_alone:
            return is_known and not is_other_known
        if self.infiller and not is_known:
            alone = Mask("", "", " = ", source.language)
            first, second = self.infiller.score(alone, [one, other], self.cancelled)
            if abs(lead := first.log_probability - second.log_probability) > _CLEAR_LEAD:
                return lead > 0
        return source.words[one] > 1


def _respelling(old: UnknownName, name: str, cost: float) -> Proposal:
    edits = (Edit(old.start, old.stop, name),)
    return Proposal(f"Replace `{old.name}` with `{name}`", edits, cost, kind=FixKind.MISSPELLING)

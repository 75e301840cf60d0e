"""Fills the canvas's definitions slot for one line, and keeps it steady while the user types along it.

Any change to the slot costs a new context pass, which is most of a completion's time.
"""

import itertools
from collections.abc import Iterable

from spanfill.engine.index.cues import Reference, Surroundings
from spanfill.engine.index.definition import Definition
from spanfill.engine.index.relevance import WEAK, Relevance
from spanfill.engine.index.signatures import token_estimate
from spanfill.engine.index.store import Entry, View

_MAX_DEFINITIONS = 6  # as in training
_MAX_OVERLOADS = 3
_OVERFILL = 1.25  # our count of tokens errs high, and the denoiser cuts whatever is really too much
_MIN_SHARE_OF_BEST = 0.15


class DefinitionSlot:
    def __init__(self, cues: Surroundings, visible: str, tokens: int) -> None:
        """`visible` is the text that the canvas is sure to hold anyway."""
        self._cues, self._visible, self._tokens = cues, visible, tokens
        self._shown: list[Definition] = []
        self._relevance: Relevance | None = None
        self._revision = -1

    def text(self, view: View, revision: int, callee: Reference | None, typed: Reference | None) -> str:
        if self._relevance is None or revision != self._revision:
            self._relevance, self._revision = Relevance(view, self._cues), revision
            self._follow_index(view, self._relevance)
        called = (
            _definitions(self._relevance.for_call(callee))[:_MAX_OVERLOADS] if callee and callee.name else []
        )
        started = _definitions(self._relevance.for_start(typed)) if typed else []
        if not (self._has_one_of(called) and self._has_one_of(started)):
            self._shown = self._fitting([*called[:1], *started[:1], *called, *started, *self._shown])
        return "\n".join(definition.signature for definition in self._shown)

    def _follow_index(self, view: View, relevance: Relevance) -> None:
        """What is shown stays, unless some of it no longer exists or a better definition has arrived."""
        ranked = [(e, score) for e, score in relevance.for_line() if not self._is_visible(e.definition)]
        floor = max(WEAK, _MIN_SHARE_OF_BEST * ranked[0][1]) if ranked else 0.0
        best = self._fitting(entry.definition for entry, score in ranked if score >= floor)
        if not self._has_one_of(best[:1]) or not all(map(view.holds, self._shown)):
            self._shown = best

    def _has_one_of(self, wanted: list[Definition]) -> bool:
        costs = itertools.accumulate(token_estimate(definition.signature) for definition in self._shown)
        uncut = self._shown[: max(1, sum(cost <= self._tokens for cost in costs))]
        return not wanted or any(d in uncut or self._is_visible(d) for d in wanted)

    def _is_visible(self, definition: Definition) -> bool:
        signature = definition.signature.rpartition("\n")[2]
        return definition.kind != "constant" and signature in self._visible

    def _fitting(self, definitions: Iterable[Definition]) -> list[Definition]:
        kept: list[Definition] = []
        left = round(self._tokens * _OVERFILL)
        for definition in definitions:
            namesakes = [other for other in kept if other.name == definition.name]
            if len(namesakes) >= _MAX_OVERLOADS or any(_repeats(definition, other) for other in namesakes):
                continue
            cost = token_estimate(definition.signature)
            if cost <= left or not kept:
                kept.append(definition)
                left -= cost
            if len(kept) == _MAX_DEFINITIONS or left < 6:
                break
        return kept


def _definitions(entries: list[Entry]) -> list[Definition]:
    return [entry.definition for entry in entries]


def _repeats(definition: Definition, other: Definition) -> bool:
    """A prototype says the same as its function, and a constructor all that its class's line does."""
    return definition.kind == "type" or definition.signature.rstrip(";{ ") == other.signature.rstrip(";{ ")

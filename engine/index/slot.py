"""Fills the canvas's definitions slot for one line, and keeps it steady while the user types along it.

Any change to the slot costs a new context pass, which is most of a completion's time. It is empty until a
name is started: before that, definitions mislead the model more often than they help it.
"""

import itertools
import re
from collections.abc import Iterable

from spanfill.engine.index.cues import Reference, Surroundings
from spanfill.engine.index.definition import Definition
from spanfill.engine.index.relevance import Relevance
from spanfill.engine.index.store import Entry, View

_MAX_DEFINITIONS = 6  # as in training
_MAX_OVERLOADS = 3  # chosen, not fitted, as is the next
_OVERFILL = 1.25  # our count of tokens errs high, and the denoiser cuts whatever is really too much
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|\d{1,2}|[!-~]{1,2}(?<!\w)|\S")


class DefinitionSlot:
    def __init__(self, cues: Surroundings, visible: str, tokens: int) -> None:
        """`visible` is the text that the canvas is sure to hold anyway."""
        self._cues, self._visible, self._tokens = cues, visible, tokens
        self._shown: list[Entry] = []

    def text(self, view: View, callee: Reference | None, typed: Reference | None) -> str:
        self._shown = list(filter(view.holds, self._shown))
        relevance = Relevance(view, self._cues)
        called = relevance.for_call(callee)[:_MAX_OVERLOADS] if callee and callee.name else []
        started = relevance.for_start(typed) if typed else []
        if not (self._has_one_of(called) and self._has_one_of(started)):
            self._shown = self._fitting([*called[:1], *started[:1], *called, *started, *self._shown])
        return "\n".join(entry.definition.signature for entry in self._shown)

    def _has_one_of(self, wanted: list[Entry]) -> bool:
        costs = itertools.accumulate(_token_estimate(entry.definition) for entry in self._shown)
        uncut = [d for _, d in self._shown[: max(1, sum(cost <= self._tokens for cost in costs))]]
        return not wanted or any(d in uncut or self._is_visible(d) for _, d in wanted)

    def _is_visible(self, definition: Definition) -> bool:
        signature = definition.signature.rpartition("\n")[2]
        return definition.kind != "constant" and signature in self._visible

    def _fitting(self, entries: Iterable[Entry]) -> list[Entry]:
        kept: list[Entry] = []
        left = round(self._tokens * _OVERFILL)
        for entry in entries:
            definition, cost = entry.definition, _token_estimate(entry.definition)
            namesakes = [other for _, other in kept if other.name == definition.name]
            if len(namesakes) >= _MAX_OVERLOADS or any(_repeats(definition, other) for other in namesakes):
                continue
            if not kept or (cost <= left and len(kept) < _MAX_DEFINITIONS):
                kept.append(entry)
                left -= cost
        return kept


def _token_estimate(definition: Definition) -> int:
    """The tokenizer is on the model's side. This is 5 to 25% high on real code."""
    return len(_TOKEN.findall(definition.signature)) + 1


def _repeats(definition: Definition, other: Definition) -> bool:
    """A prototype says the same as its function, and a constructor all that its class's line does."""
    return definition.kind == "type" or definition.signature.rstrip(";{ ") == other.signature.rstrip(";{ ")

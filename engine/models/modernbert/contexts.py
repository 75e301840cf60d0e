"""The contexts that are encoded, or partly so, and which of them can stand in for another."""

import functools
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from spanfill.engine.models.context import ContextTokens, fit
from spanfill.engine.models.interface import Canvas, IsCancelled, stop_if
from spanfill.engine.models.modernbert.network import Encoder, KeysValues
from spanfill.engine.models.modernbert.span import Sides, seen_columns
from spanfill.engine.models.modernbert.vocabulary import Vocabulary

_MOST_BYTES = 160e6  # base takes 60 MB at 1,024 tokens and 30 MB at 384, in ONNX Runtime
_NARROW_TOKENS = 192  # the widest window that a keystroke waits for
# Chosen, not fitted.
_LINES_BETWEEN, _TOKENS_BETWEEN = 6, 64  # how far below its own line a context still serves
_CHARACTERS_COMPARED = 4  # a token; a canvas holds more, and its far end slides from line to line
_WIDE_SHARE = 0.75  # of the budget
_CUTS_KEPT = 4


class RunsLayers(Protocol):
    def run_next(self) -> tuple[Tensor, Tensor]: ...


@runtime_checkable
class EncodesByLayer(Protocol):
    def begin(self, tokens: tuple[int, ...]) -> RunsLayers: ...


@dataclass(eq=False)
class Context:
    tokens: ContextTokens
    canvas: Canvas  # the last one that was cut to these tokens
    encoded: KeysValues | Sides | None = None
    size: int = 0  # bytes
    runner: RunsLayers | None = None
    layers: list[list[Tensor]] = field(default_factory=list)  # so far: left keys and values, then right


class ContextStore:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary) -> None:
        self._encoder, self._vocabulary = encoder, vocabulary
        self._fit = functools.lru_cache(_CUTS_KEPT)(functools.partial(fit, vocabulary))
        self._contexts: dict[ContextTokens, Context] = {}  # the last used comes last
        self._typed_in: Context | None = None  # these two outlast any other work
        self._ahead: Context | None = None

    def exact(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> Context:
        """A cancelled pass keeps its progress."""
        context = self._entry(canvas, budget)
        self._contexts[context.tokens] = self._contexts.pop(context.tokens, context)
        try:
            self._encode(context, cancelled)
        finally:
            self._evict(context)
        return context

    def in_passing(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> Context:
        """One that is never stored, so that it evicts none."""
        context = Context(fit(self._vocabulary, replace(canvas, typed="", tail=""), budget), canvas)
        self._encode(context, cancelled)
        return context

    def soonest(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> tuple[Context, list[int]]:
        """As `exact`, or a stand-in with the tokens of the lines between its hole and this one."""
        own = self._entry(canvas, budget)
        if own.encoded is None and (found := self._stand_in(canvas, budget)):
            self._typed_in = found[0]
            return found
        share_left = 1 - len(own.layers) / len(self._encoder.shape.is_local)
        if own.encoded is None and share_left * len(own.tokens.tokens) > _NARROW_TOKENS:
            budget = min(budget, _NARROW_TOKENS)
        self._typed_in = self.exact(canvas, budget, cancelled)
        return self._typed_in, []

    def encode_ahead(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> Context:
        """As `exact`, but a stand-in comes first, for a key that does not wait for the rest."""
        context, between = self.soonest(canvas, budget, cancelled)
        if len(context.tokens.tokens) > budget * _WIDE_SHARE and len(between) <= _TOKENS_BETWEEN // 2:
            return context  # it will serve the next line too
        self._ahead = self._entry(canvas, budget)
        self._contexts[self._ahead.tokens] = self._ahead
        return self.exact(canvas, budget, cancelled)

    def _entry(self, canvas: Canvas, budget: int) -> Context:
        canvas = replace(canvas, typed="", tail="")
        tokens = self._fit(canvas, budget)
        context = self._contexts.get(tokens) or Context(tokens, canvas)
        context.canvas = canvas
        return context

    def _stand_in(self, canvas: Canvas, budget: int) -> tuple[Context, list[int]] | None:
        """The nearest wide one, or else the nearest. It has the same code around it."""
        lines = canvas.prefix.split("\n")
        reach, found = budget * _CHARACTERS_COMPARED, []
        for count in range(min(_LINES_BETWEEN + 1, len(lines))):
            between = "\n".join(lines[-count - 1 :]) if count else ""
            above = canvas.prefix.removesuffix(between)[-reach:]
            if len(tokens := self._vocabulary.encode(between)) > _TOKENS_BETWEEN:
                break
            found += [
                (context, tokens)
                for context in reversed(self._contexts.values())
                if context.encoded is not None
                if (context.canvas.prefix[-reach:], context.canvas.suffix) == (above, canvas.suffix)
            ]
        return max(found, key=lambda one: len(one[0].tokens.tokens) > budget / 2, default=None)

    def _encode(self, context: Context, cancelled: IsCancelled) -> None:
        encoder, tokens = self._encoder, context.tokens
        if context.encoded is not None:
            return
        if not isinstance(encoder, EncodesByLayer):
            context.encoded = whole = encoder.cache(tokens.tokens)
            context.size = sum(part.nbytes for part in (*whole.keys, *whole.values))
            return
        context.runner = context.runner or encoder.begin(tokens.tokens)
        for local in encoder.shape.is_local[len(context.layers) :]:
            stop_if(cancelled)
            keys, values = context.runner.run_next()
            parts = []
            for columns in seen_columns(encoder.shape, local, tokens, tokens.gaps[0]):
                # Copied in the order that the span's graph reads, which also frees the rest.
                parts += [_copied(keys[:, columns]), _copied(values[:, columns].mT).mT]
            context.layers.append(parts)
            context.size += sum(part.nbytes for part in parts)
        sides = list(zip(*context.layers, strict=True))
        context.encoded, context.runner = Sides(KeysValues(*sides[:2]), KeysValues(*sides[2:])), None

    def _evict(self, newest: Context) -> None:
        """Of the others, a pass that is not finished goes first: its place has been left."""
        others = [one for one in self._contexts.values() if one not in (newest, self._typed_in, self._ahead)]
        for context in sorted(others, key=lambda one: one.encoded is not None):
            if context.encoded is None or sum(one.size for one in self._contexts.values()) > _MOST_BYTES:
                del self._contexts[context.tokens]


def _copied(part: Tensor) -> Tensor:
    """`contiguous` would not copy an empty part, which would keep its whole layer in memory."""
    return part.clone(memory_format=torch.contiguous_format)

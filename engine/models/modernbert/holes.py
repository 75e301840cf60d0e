"""Opens a canvas for the span's passes, encoding only what is not kept from before."""

import functools

from spanfill.engine.models.interface import Canvas, IsCancelled, stop_if
from spanfill.engine.models.modernbert.layout import Block, ContextTokens, first_block, fit, split_typed
from spanfill.engine.models.modernbert.network import KeysValues
from spanfill.engine.models.modernbert.sampler import Predictions, Tokens
from spanfill.engine.models.modernbert.span import RunsSpans, Span
from spanfill.engine.models.modernbert.vocabulary import Vocabulary

SLOTS = 4  # masks in a block
_CACHED_CONTEXTS = 2  # each holds 50 MB at 384 tokens


class OpenHole:
    """A span, and the blocks that were run in it, by the start of the filling that each follows."""

    def __init__(self, span: Span, root: Block, rewritten: bytes) -> None:
        self.span, self.root, self.rewritten = span, root, rewritten
        self._blocks: dict[Tokens, Block] = {(): root}
        self.predictions: Predictions = {}

    def block_after(self, start: Tokens) -> Block:
        if start not in self._blocks:
            shared = next(size for size in reversed(range(len(start))) if start[:size] in self._blocks)
            self._blocks[start] = Block(start[shared:], self.root.slots, self._blocks[start[:shared]])
        return self._blocks[start]


class HoleOpener:
    def __init__(self, model: RunsSpans, vocabulary: Vocabulary) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._contexts: dict[ContextTokens, KeysValues] = {}
        self._fit = functools.lru_cache(_CACHED_CONTEXTS)(functools.partial(fit, vocabulary))

    def open(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> tuple[OpenHole, bool]:
        """Also says whether the context was already encoded."""
        stop_if(cancelled)
        context = self._fit(
            Canvas(canvas.prefix, "", "", canvas.suffix, canvas.definitions, canvas.pinned), budget
        )
        encoded = self._contexts.pop(context, None)
        reused = encoded is not None
        while len(self._contexts) >= _CACHED_CONTEXTS:
            del self._contexts[next(iter(self._contexts))]
        self._contexts[context] = encoded = encoded or self._model.base.cache(context.tokens)
        typed, rewritten = split_typed(self._vocabulary, canvas.typed)
        slots = (self._vocabulary.mask,) * SLOTS
        root = first_block(context, context.gaps[0], typed, slots, self._vocabulary.encode(canvas.tail))
        return OpenHole(Span(self._model.base, context, context.gaps[0], encoded), root, rewritten), reused

"""Opens a canvas for the span's passes, and runs only what is not kept from before.

A request with a time limit goes on from the rows of the last one, and may get a stand-in for its context.
To the model, what was typed since is then a filling that it has begun, as in training. Any other request
starts afresh, so that its answer does not depend on what was asked before.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from spanfill.engine.models.interface import Canvas, FillRequest, IsCancelled, stop_if
from spanfill.engine.models.modernbert.contexts import Context, ContextStore
from spanfill.engine.models.modernbert.layout import Block, first_block
from spanfill.engine.models.modernbert.sampler import Prediction
from spanfill.engine.models.modernbert.span import RunsSpans, Span
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.vocabulary import Tokens, split_typed

SLOTS = 4  # masks in a block
_KEPT_BLOCKS, _KEPT_LOGITS = 256, 48  # with base, 35 MB and 40 MB


class _BlockTree:
    """A span, and the blocks that were run in it, by all the known tokens up to their slots."""

    def __init__(self, span: Span, context: Context, root: Block) -> None:
        self.span, self._context, self._root = span, context, root
        self._blocks: dict[Tokens, Block] = {}
        self.logits: dict[Tokens, Tensor] = {}  # the last used comes last
        self.readings: dict[Tokens, tuple[object, Sequence[Prediction]]] = {}  # and what else went into each

    def leads_to(self, context: Context, root: Block) -> bool:
        own = self._root
        is_same_hole = context is self._context and root.closing == own.closing
        return (
            is_same_hole
            and root.known[: len(own.known)] == own.known
            and 0 < len(self._blocks) < _KEPT_BLOCKS
        )

    def block_at(self, known: Tokens) -> Block:
        if not self._blocks:
            self._blocks[self._root.known] = self._root
        if known not in self._blocks:
            shared = next(size for size in reversed(range(len(known))) if known[:size] in self._blocks)
            self._blocks[known] = Block(known[shared:], self._root.slots, self._blocks[known[:shared]])
        return self._blocks[known]


class OpenHole:
    def __init__(self, tree: _BlockTree, root: Block, rewritten: bytes) -> None:
        self.tree, self.root, self.rewritten = tree, root, rewritten

    def block_after(self, start: Tokens) -> Block:
        return self.tree.block_at(self.root.known + start)

    def has_run(self, start: Tokens) -> bool:
        return self.root.known + start in self.tree.readings

    def recall(self, start: Tokens, influences: object) -> Sequence[Prediction] | None:
        """What an earlier key read from this block's logits, if all else was the same."""
        known, reading = self.tree.readings.get(self.root.known + start, (None, None))
        return reading if known == influences else None

    def remember(self, start: Tokens, influences: object, reading: Sequence[Prediction]) -> None:
        self.tree.readings[self.root.known + start] = influences, reading


class HoleOpener:
    def __init__(self, model: RunsSpans, vocabulary: Vocabulary) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._contexts = ContextStore(model.base, vocabulary)
        self._kept: _BlockTree | None = None
        self.takes_shortcuts = model.base.device.type == "cpu"  # an accelerator has no need of them

    def open(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> OpenHole:
        stop_if(cancelled)
        return self._hole(canvas, self._contexts.exact(canvas, budget, cancelled), [])

    def open_for(self, request: FillRequest, alone: bool, cancelled: IsCancelled) -> OpenHole:
        """As `open`, by the shortcuts that the request allows. Holes of one batch never share a span."""
        canvas, budget = request.canvas, request.context_tokens
        if request.transient:
            return self._hole(canvas, self._contexts.in_passing(canvas, budget, cancelled), [])
        if not (request.time_limit_ms and self.takes_shortcuts):
            return self.open(canvas, budget, cancelled)
        stop_if(cancelled)
        if not request.max_tokens:
            return self._hole(canvas, self._contexts.encode_ahead(canvas, budget, cancelled), [])
        context, between = self._contexts.soonest(canvas, budget, cancelled)
        hole = self._hole(canvas, context, between)
        if alone:
            if self._kept and self._kept.leads_to(context, hole.root):
                hole.tree = self._kept
            self._kept = hole.tree
        return hole

    def logits(self, work: Sequence[tuple[OpenHole, Sequence[Tokens]]]) -> Tensor:
        """Of the slots after each start, [starts * SLOTS, vocabulary]. The caller may change them."""
        (hole, starts), tree = work[0], self._kept
        if any(one.tree is tree for one, _ in work):
            self._kept = None  # a pass that fails leaves its span unusable
        if len(work) > 1 or hole.tree is not tree:
            return self._run(work)
        keys = [hole.root.known + start for start in starts]
        if new := [start for start, key in zip(starts, keys, strict=True) if key not in tree.logits]:
            for start, rows in zip(new, self._run([(hole, new)]).split(SLOTS), strict=True):
                tree.logits[hole.root.known + start] = rows
        wanted = {key: tree.logits.pop(key) for key in keys}
        tree.logits = dict([*tree.logits.items(), *wanted.items()][-_KEPT_LOGITS:])
        self._kept = tree
        return torch.cat([wanted[key] for key in keys])

    def _run(self, work: Sequence[tuple[OpenHole, Sequence[Tokens]]]) -> Tensor:
        return self._model.logits(
            [(hole.tree.span, [*map(hole.block_after, starts)]) for hole, starts in work]
        )

    def _hole(self, canvas: Canvas, context: Context, between: list[int]) -> OpenHole:
        vocabulary, tokens, gap = self._vocabulary, context.tokens, context.tokens.gaps[0]
        typed, rewritten = split_typed(vocabulary, canvas.typed)
        slots = (vocabulary.mask,) * SLOTS
        root = first_block(tokens, gap, between + typed, slots, vocabulary.encode(canvas.tail))
        assert context.encoded is not None
        span = Span(self._model.base, tokens, gap, context.encoded)
        return OpenHole(_BlockTree(span, context, root), root, rewritten)

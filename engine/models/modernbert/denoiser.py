"""ModernBERT with a span adapter, as a Denoiser."""

import functools
import itertools
import threading
import time
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from spanfill.engine.errors import InputError
from spanfill.engine.models.interface import (
    Canvas,
    ChatRequest,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelInfo,
    Score,
    ScoreRequest,
    never,
    stop_if,
)
from spanfill.engine.models.modernbert.layout import (
    Block,
    ContextTokens,
    first_block,
    fit,
    room_for,
    split_typed,
)
from spanfill.engine.models.modernbert.network import KeysValues
from spanfill.engine.models.modernbert.sampler import BeamSearch, Prediction, Predictions, Tokens
from spanfill.engine.models.modernbert.span import RunsSpans, Span
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.catalog import cannot_chat
from spanfill.engine.text.whitespace import without_unparsable

_CHOICES = 5  # tokens of each slot that the sampler sees; chosen, not fitted
SLOTS = 4  # masks in a block
_CACHED_CONTEXTS = 2  # each holds 50 MB at the default size
_HOLES_PER_PASS = 4  # the most lanes that a GPU's graphs are warmed for
_SCORED_PER_PASS = 48  # blocks


class Readout:
    """Reduces a pass's logits to the few numbers that the sampler reads."""

    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self._vocabulary = vocabulary
        banned = [token for token in vocabulary.control_tokens if token != vocabulary.end_of_span]
        breaks = [token for token, piece in enumerate(vocabulary.bytes_of) if b"\n" in piece]
        self._banned = torch.tensor(banned, device=device)
        self._line_breaks = torch.tensor(breaks, device=device)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """[slots, vocabulary]. Control tokens get none."""
        return logits.index_fill_(1, self._banned, -torch.inf).log_softmax(-1)

    def predictions(self, scores: Tensor) -> list[Prediction]:
        best = scores.topk(_CHOICES)
        ends = scores[:, self._vocabulary.end_of_span]
        breaks = scores[:, self._line_breaks].logsumexp(-1)
        columns = (best.indices.tolist(), best.values.tolist(), ends.tolist(), breaks.tolist())
        return [
            Prediction(tuple(zip(tokens, values, strict=True)), end, line_break)
            for tokens, values, end, line_break in zip(*columns, strict=True)
        ]

    def constrained(self, scores: Tensor, wanted: bytes) -> Prediction:
        """One slot's prediction, among the tokens that agree with text that is already typed."""
        allowed = self._vocabulary.compatible_with(wanted)
        covering = [token for token in allowed if len(self._vocabulary.bytes_of[token]) >= len(wanted)]
        # Shorter tokens are few and may lead nowhere, so they must not crowd out the others.
        choices = _likeliest(scores, covering) + _likeliest(scores, sorted({*allowed} - {*covering}))
        covered = float(scores[covering].logsumexp(-1)) if covering else -torch.inf
        return Prediction(choices, -torch.inf, -torch.inf, covered)


def _likeliest(scores: Tensor, tokens: Sequence[int]) -> tuple[tuple[int, float], ...]:
    best = scores[list(tokens)].topk(min(_CHOICES, len(tokens)))
    return tuple(zip((tokens[index] for index in best.indices.tolist()), best.values.tolist(), strict=True))


class _OpenHole:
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


class SpanDenoiser:
    def __init__(self, model: RunsSpans, vocabulary: Vocabulary, info: ModelInfo) -> None:
        self.info = info
        self._model, self._vocabulary = model, vocabulary
        self._readout = Readout(vocabulary, model.base.device)
        self._contexts: dict[ContextTokens, KeysValues] = {}
        self._fit = functools.lru_cache(_CACHED_CONTEXTS)(functools.partial(fit, vocabulary))
        self._last_holes: dict[tuple[Canvas, int], _OpenHole] = {}
        self._lock = threading.Lock()

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        started = time.monotonic()
        groups = (requests[at : at + _HOLES_PER_PASS] for at in range(0, len(requests), _HOLES_PER_PASS))
        with self._lock, torch.inference_mode():
            return [result for group in groups for result in self._fill(group, started, cancelled)]

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        with self._lock, torch.inference_mode():
            return [self._score(request, cancelled) if request.texts else [] for request in requests]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self._vocabulary.encode(without_unparsable(text))) for text in texts]

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        raise InputError(cannot_chat(self.info.name))

    def _fill(
        self, requests: Sequence[FillRequest], started: float, cancelled: IsCancelled
    ) -> list[FillResult]:
        # A retry goes on from the passes of the first try. Other requests never do, so that their answers
        # do not depend on what was asked before.
        keys = [(request.canvas, request.context_tokens) for request in requests]
        tried = [
            self._last_holes.pop(key, None) if r.rejected else None
            for key, r in zip(keys, requests, strict=True)
        ]
        self._last_holes.clear()
        opened = [
            (hole, True) if hole else self._open(*key, cancelled)
            for key, hole in zip(keys, tried, strict=True)
        ]
        holes = [hole for hole, _ in opened]
        searches = [
            BeamSearch(r, self._vocabulary, hole.rewritten, hole.predictions)
            for r, hole in zip(requests, holes, strict=True)
        ]
        while True:
            elapsed_ms = 1000 * (time.monotonic() - started)
            work = [
                (hole, search, starts)
                for request, hole, search in zip(requests, holes, searches, strict=True)
                if elapsed_ms < (request.time_limit_ms or float("inf")) and (starts := search.wanted())
            ]
            if not work:
                break
            self._step(work, cancelled)
        self._last_holes = dict(zip(keys, holes, strict=True))
        pairs = zip(searches, opened, strict=True)
        return [FillResult(search.candidates(), search.steps, reused) for search, (_, reused) in pairs]

    def _step(self, work: list[tuple[_OpenHole, BeamSearch, list[Tokens]]], cancelled: IsCancelled) -> None:
        scores = self._run([(hole, starts) for hole, _, starts in work], cancelled)
        predictions = self._readout.predictions(scores)
        rows = itertools.count(0, SLOTS)
        for _, search, starts in work:
            found: Predictions = {}
            for start, row in zip(starts, rows, strict=False):
                if wanted := search.still_to_write(start):
                    predictions[row] = self._readout.constrained(scores[row], wanted)
                found[start] = predictions[row : row + SLOTS]
            search.advance(found)

    def _score(self, request: ScoreRequest, cancelled: IsCancelled) -> list[Score]:
        """The typed text that is written again is scored too, so that its tokens are the natural ones."""
        hole, _ = self._open(request.canvas, request.context_tokens, cancelled)
        typed, end = hole.rewritten.decode(), self._vocabulary.end_of_span
        answers = [(*self._vocabulary.encode(typed + text), end) for text in request.texts]
        following: dict[Tokens, set[int]] = {}
        for answer in answers:
            for size, token in enumerate(answer):
                following.setdefault(answer[:size], set()).add(token)
        values: dict[Tokens, float] = {}
        for starts in _passes(hole, sorted(following, key=len)):
            scores = self._run([(hole, starts)], cancelled)[::SLOTS].cpu()
            for start, row in zip(starts, scores, strict=True):
                values.update({(*start, token): float(row[token]) for token in following[start]})
        return [self._scored(answer, values, len(hole.rewritten)) for answer in answers]

    def _scored(self, answer: Tokens, values: dict[Tokens, float], typed_bytes: int) -> Score:
        own = [values[answer[: size + 1]] for size in range(len(answer))]
        text = self._vocabulary.decode(answer)[typed_bytes:]
        sizes = itertools.accumulate(len(self._vocabulary.bytes_of[token]) for token in answer[:-1])
        stops = [len(text[: max(0, size - typed_bytes)].decode(errors="ignore")) for size in sizes]
        tokens = zip([0, *stops], stops, own, strict=False)
        return Score(sum(own), tuple(token for token in tokens if token[1] > token[0]))

    def _open(self, canvas: Canvas, budget: int, cancelled: IsCancelled) -> tuple[_OpenHole, bool]:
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
        return _OpenHole(Span(self._model.base, context, context.gaps[0], encoded), root, rewritten), reused

    def _run(self, work: list[tuple[_OpenHole, list[Tokens]]], cancelled: IsCancelled) -> Tensor:
        """Log probabilities, [starts * SLOTS, vocabulary]."""
        stop_if(cancelled)
        blocks = [(hole.span, [hole.block_after(start) for start in starts]) for hole, starts in work]
        return self._readout.log_probabilities(self._model.logits(blocks))


def _passes(hole: _OpenHole, starts: list[Tokens]) -> Iterator[list[Tokens]]:
    """As in training, blocks share a pass only while the suffix stays where it is."""
    known, closing = len(hole.root.known), len(hole.root.closing)
    for _, group in itertools.groupby(starts, lambda start: room_for(known + len(start), closing)):
        stage = list(group)
        yield from (stage[at : at + _SCORED_PER_PASS] for at in range(0, len(stage), _SCORED_PER_PASS))

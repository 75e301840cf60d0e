"""ModernBERT with a span adapter, as a Denoiser."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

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
    TokenVotes,
    never,
    stop_if,
)
from spanfill.engine.models.mixing import Mixer
from spanfill.engine.models.modernbert.holes import SLOTS, HoleOpener, OpenHole
from spanfill.engine.models.modernbert.layout import room_for
from spanfill.engine.models.modernbert.readout import Readout
from spanfill.engine.models.modernbert.sampler import BeamSearch
from spanfill.engine.models.modernbert.span import RunsSpans
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.catalog import cannot_chat
from spanfill.engine.models.vocabulary import Tokens
from spanfill.engine.text.whitespace import without_unparsable

_HOLES_PER_PASS = 4  # the most lanes that a GPU's graphs are warmed for
_SCORED_PER_PASS = 48  # blocks


class _Influences(NamedTuple):
    """All that a block's predictions depend on, beside its logits."""

    votes: TokenVotes | None
    wanted: bytes
    starts_line: bool


class SpanDenoiser:
    def __init__(self, model: RunsSpans, vocabulary: Vocabulary, info: ModelInfo) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._readout = Readout(vocabulary, model.base.device)
        self._mixer = Mixer(vocabulary, vocabulary.end_of_span)
        self._holes = HoleOpener(model, vocabulary)
        self.info = replace(info, has_stand_ins=self._holes.takes_shortcuts)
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

    def along(self, canvas: Canvas, text: str, budget: int) -> tuple[bytes, Tokens, Tensor]:
        """For fitting: the typed text that is written again, the tokens, and the prediction before each."""
        with self._lock, torch.inference_mode():
            hole = self._holes.open(canvas, budget, never)
            tokens = (*self._vocabulary.encode(hole.rewritten.decode() + text), self._vocabulary.end_of_span)
            passes = _passes(hole, [tokens[:size] for size in range(len(tokens))])
            rows = [self._run([(hole, starts)], never)[::SLOTS] for starts in passes]
        return hole.rewritten, tokens, torch.cat(rows)

    def _fill(
        self, requests: Sequence[FillRequest], started: float, cancelled: IsCancelled
    ) -> list[FillResult]:
        holes = [self._holes.open_for(request, len(requests) == 1, cancelled) for request in requests]
        searches = [
            BeamSearch(r, self._vocabulary, h.rewritten) for r, h in zip(requests, holes, strict=True)
        ]
        while True:
            elapsed_ms = 1000 * (time.monotonic() - started)
            work = [
                (hole, search, starts)
                for request, hole, search in zip(requests, holes, searches, strict=True)
                if elapsed_ms < (request.time_limit_ms or float("inf"))
                if (starts := search.wanted(hole.has_run))
            ]
            if not work:
                break
            self._step(work, cancelled)
        return [FillResult(one.candidates(), one.steps, one.likeliest_start()) for one in searches]

    def _step(self, work: list[tuple[OpenHole, BeamSearch, list[Tokens]]], cancelled: IsCancelled) -> None:
        asked = [(hole, _influences(search, starts)) for hole, search, starts in work]
        unread = [
            (hole, {start: one for start, one in own.items() if not hole.recall(start, one)})
            for hole, own in asked
        ]
        self._read([(hole, own) for hole, own in unread if own], cancelled)
        for (hole, own), (_, search, _) in zip(asked, work, strict=True):
            search.advance({start: hole.recall(start, one) or () for start, one in own.items()})

    def _read(self, work: list[tuple[OpenHole, dict[Tokens, _Influences]]], cancelled: IsCancelled) -> None:
        """Only each block's first slot is ever committed, so only that one is voted on."""
        stop_if(cancelled)
        if not work:
            return
        scores = self._run([(hole, list(own)) for hole, own in work], cancelled)
        blocks = [(hole, *block) for hole, own in work for block in own.items()]
        if any(one.votes for *_, one in blocks):
            firsts = scores[::SLOTS].cpu()
            for row, (*_, one) in zip(firsts.numpy(), blocks, strict=True):
                if one.votes:
                    self._mixer.mix(row, one.votes, one.wanted, one.starts_line)
            scores[::SLOTS] = firsts
        predictions = self._readout.predictions(scores)
        for row, (hole, start, one) in zip(itertools.count(0, SLOTS), blocks):
            if one.wanted:
                predictions[row] = self._readout.constrained(scores[row], one.wanted)
            hole.remember(start, one, predictions[row : row + SLOTS])

    def _score(self, request: ScoreRequest, cancelled: IsCancelled) -> list[Score]:
        """The typed text that is written again is scored too, so that its tokens are the natural ones."""
        hole = self._holes.open(request.canvas, request.context_tokens, cancelled)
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

    def _run(self, work: list[tuple[OpenHole, list[Tokens]]], cancelled: IsCancelled) -> Tensor:
        """Log probabilities, [starts * SLOTS, vocabulary]."""
        stop_if(cancelled)
        return self._readout.log_probabilities(self._holes.logits(work))


def _influences(search: BeamSearch, starts: list[Tokens]) -> dict[Tokens, _Influences]:
    """The vote is taken afresh for every key, since the workspace may have changed."""
    poll, texts = search.request.poll, [search.filling_after(start) for start in starts]
    asked = [text for text in dict.fromkeys(texts) if text is not None]
    votes: dict[str | None, TokenVotes] = dict(zip(asked, poll(asked), strict=True)) if poll and asked else {}
    return {
        start: _Influences(votes.get(text), search.still_to_write(start), search.starts_line(start))
        for start, text in zip(starts, texts, strict=True)
    }


def _passes(hole: OpenHole, starts: list[Tokens]) -> Iterator[list[Tokens]]:
    """As in training, blocks share a pass only while the suffix stays where it is."""
    known, closing = len(hole.root.known), len(hole.root.closing)
    for _, group in itertools.groupby(starts, lambda start: room_for(known + len(start), closing)):
        stage = list(group)
        yield from (stage[at : at + _SCORED_PER_PASS] for at in range(0, len(stage), _SCORED_PER_PASS))

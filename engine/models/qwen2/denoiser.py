"""A diffusion model on the Qwen2 or Qwen3 layout, as a Denoiser."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

import torch

from spanfill.engine.errors import InputError
from spanfill.engine.models.devices.hardware import choose_dtype, require_memory
from spanfill.engine.models.interface import (
    Candidate,
    ChatRequest,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelInfo,
    Score,
    ScoreRequest,
    never,
)
from spanfill.engine.models.mixing import Mixer
from spanfill.engine.models.qwen2.chat import chat_template, prompt_tokens, reply
from spanfill.engine.models.qwen2.holes import HoleLayout, score_texts
from spanfill.engine.models.qwen2.jobs import Decoding, Result, together
from spanfill.engine.models.qwen2.network import Qwen2, checked_shape
from spanfill.engine.models.qwen2.passes import Passes
from spanfill.engine.models.qwen2.search import Filling
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary
from spanfill.engine.models.supply.catalog import cannot_chat
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.text.whitespace import without_unparsable

_HOLES_AT_ONCE = 8
_WORKING_SHARE = 1.1  # memory for passes and caches, next to the weights'


class Qwen2Denoiser:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, caching: bool, bucketed: bool) -> None:
        shape, dtype, self._family = checked_shape(checkpoint), choose_dtype(device), checkpoint.family
        require_memory(checkpoint.name, int(shape.parameters * dtype.itemsize * _WORKING_SHARE), device)
        self._vocabulary = Qwen2Vocabulary(checkpoint, shape.vocabulary)
        self._mixer = Mixer(self._vocabulary, self._vocabulary.stop)
        self._template = chat_template(checkpoint)
        network = Qwen2(shape, checkpoint.read, device, dtype)
        self.passes = Passes(network, self._vocabulary, self._family.shift, caching, bucketed)
        self.passes.warm()
        self._lock = threading.Lock()
        precision = str(dtype).removeprefix("torch.")
        self.info = ModelInfo(
            checkpoint.name, str(device), precision, can_chat=self._template is not None, reads_passages=True
        )

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        started = time.monotonic()
        return self._finish([self._fill(request, started) for request in requests], cancelled)

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        return self._finish([self._score(request) for request in requests], cancelled)

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        if self._template is None:
            raise InputError(cannot_chat(self.info.name))
        prompt = prompt_tokens(self._template, self._vocabulary, request.messages)
        job = reply(prompt, request, self._vocabulary, self._family.max_positions)
        return self._finish([job], cancelled)[0]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self._vocabulary.encode(without_unparsable(text))) for text in texts]

    def _fill(self, request: FillRequest, started: float) -> Decoding[FillResult]:
        if not request.max_tokens:  # the context attends to the hole, so it cannot be encoded beforehand
            return FillResult(())
        hole = HoleLayout(self._vocabulary, self._family, request.canvas)
        job, steps = Filling(request, hole, self._mixer, started).run(), 0
        try:
            queries = next(job)
            while True:
                steps += 1
                queries = job.send((yield queries))
        except StopIteration as stop:
            return FillResult(stop.value, steps, likeliest_start=next(map(_with_marks, stop.value), None))

    def _score(self, request: ScoreRequest) -> Decoding[list[Score]]:
        hole = HoleLayout(self._vocabulary, self._family, request.canvas)
        return score_texts(hole, request.texts, request.context_tokens, self.passes.caching)

    def _finish(self, jobs: list[Decoding[Result]], cancelled: IsCancelled) -> list[Result]:
        results: list[Result] = []
        with self._lock, torch.inference_mode():
            for first in range(0, len(jobs), _HOLES_AT_ONCE):
                group = together(jobs[first : first + _HOLES_AT_ONCE])
                try:
                    queries = next(group)
                    while True:
                        queries = group.send(self.passes.answer(queries, cancelled))
                except StopIteration as stop:
                    results += stop.value
        return results


def _with_marks(best: Candidate) -> Candidate:
    """For the gate. These models do not write from left to right, so it may cut only at a line's end."""
    ends = [at for at, character in enumerate(best.text) if character == "\n"]
    lines = zip(ends, best.line_log_probabilities, strict=False)
    return replace(best, marks=(*lines, (len(best.text), best.log_probability)))

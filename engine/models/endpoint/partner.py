"""A server as the partner. The local denoiser answers every key, and the server writes blocks.

It is sent a canvas, which the caller has redacted. Drafts, votes and texts to judge never leave.
"""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from spanfill.engine.errors import ModelError
from spanfill.engine.models.causal.edges import before_tail, continued, end_of_block
from spanfill.engine.models.endpoint.answer import Answer
from spanfill.engine.models.endpoint.denoiser import EndpointDenoiser
from spanfill.engine.models.interface import (
    Candidate,
    Canvas,
    ConsultRequest,
    Denoiser,
    FillRequest,
    IsCancelled,
    ModelInfo,
    Opinion,
    Score,
    never,
)
from spanfill.engine.models.wrapper import DenoiserWrapper, Method, Request, Result, is_partners_work

# In nats. Chosen, not fitted.
_UNSEEN_CHARACTER = -0.25  # of a text, after it has parted from the server's
_WENT_ON = -2.0  # for the code below to follow where the server wrote more


class ServerPartnered(DenoiserWrapper):
    def __init__(self, denoiser: Denoiser, partner: "ServerPartner") -> None:
        self._denoiser, self._partner = denoiser, partner

    @property
    def info(self) -> ModelInfo:
        server = self._partner.info
        return replace(self._denoiser.info, partner=f"{server.name} at {server.device}", can_draft=True)

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        is_partners = is_partners_work(self, method, requests)
        return method.run(
            cast(Denoiser, self._partner) if is_partners else self._denoiser, requests, cancelled
        )


class ServerPartner(EndpointDenoiser):
    _sent: Canvas | None = None  # the last one that a prompt was made from

    def write(self, request: FillRequest, cancelled: IsCancelled = never) -> Candidate:
        # The server's cache serves a key only if the prompt starts as the last one did.
        canvas = continued(self._sent, request.canvas) if request.min_probability else None
        if canvas is None:
            canvas = self._sent = request.canvas
        # Not every server can read a prompt and write nothing.
        asked = replace(request, canvas=replace(canvas, tail=""), max_tokens=request.max_tokens or 1)
        answer = _Block(asked, request.canvas)
        try:
            self._write_all([answer], cancelled)
            if answer.has_text and not answer.marks:
                raise ModelError(f"{self.info.device} gives no log probabilities, which a partner has to")
        except ModelError as error:
            self._progress("notice", f"suggestions come without the partner: {error}", None)
            raise
        return answer.block()

    def consult(self, request: ConsultRequest, cancelled: IsCancelled = never) -> list[Opinion]:
        """A server cannot score a given text. So a line is judged by how far the server's own line agrees.

        Of blocks, the whole one is best: the server ended it where the code below follows.
        """
        texts, tail = request.texts, request.canvas.tail.rstrip()
        if not request.max_tokens:
            went_on = (any(other.startswith(f"{text}\n") for other in texts) for text in texts)
            return [Opinion(text, Score(0.0), _WENT_ON * on) for text, on in zip(texts, went_on, strict=True)]
        line = self.write(FillRequest(request.canvas, 1, request.max_tokens), cancelled)
        if not line.text:
            return []
        own = before_tail(line.text, tail) if line.finished else None
        judged = (*texts, *[own] * (own not in texts)) if own else texts
        return [Opinion(text, Score(_beside(line, text + tail)), 0.0, text == own) for text in judged]


class _Block(Answer):
    def __init__(self, request: FillRequest, canvas: Canvas) -> None:
        """`canvas` has only the cursor's line as its typed text."""
        super().__init__(request)
        self._at, self._lines = canvas, request.max_lines

    def forgo_suffix(self) -> None:
        super().forgo_suffix()
        self.max_lines = self._lines  # `end_of_block` does without the model's end

    @property
    def is_enough(self) -> bool:
        return super().is_enough or end_of_block(self._at, self._written, self._lines) is not None

    def block(self) -> Candidate:
        text, marks = self._written, self.marks
        ends = (end_of_block(self._at, text[:size], self._lines) for size, _ in marks)
        end = next((end for end in ends if end is not None), len(text) if self.is_finished else None)
        if end is None:
            return Candidate(text, marks[-1][1] if marks else 0.0, finished=False, marks=marks)
        text = text[:end].rstrip()
        kept = tuple(mark for mark in marks if mark[0] <= len(text))
        return Candidate(text, self._log_probability(len(self._lead + text) + 1), marks=kept)

    @property
    def has_text(self) -> bool:
        return bool(self._written)

    @property
    def marks(self) -> tuple[tuple[int, float], ...]:
        """Also before each line break, since some tokenizers have `);` and a line break as one."""
        text, total, marks = self._written, 0.0, dict[int, float]()
        for start, token in self._tokens:
            total += token.log_probability
            for size in (len(token.text.partition("\n")[0]), len(token.text)):
                if size and 0 < (stop := start + size - len(self._lead)) <= len(text):
                    marks[stop] = total
        return tuple(sorted(marks.items()))

    @property
    def _written(self) -> str:
        """Empty unless it starts with the space that the prompt left out."""
        return self._text.removeprefix(self._lead) if self._text.startswith(self._lead) else ""


def _beside(line: Candidate, text: str) -> float:
    """Where a text parts from the line, it gets what the server left for all other tokens."""
    first_line = text.partition("\n")[0]
    if first_line == line.text:
        return line.log_probability + _UNSEEN_CHARACTER * (len(text) - len(first_line))
    shared = len(os.path.commonprefix([line.text, text]))
    marks = ((0, 0.0), *line.marks, (math.inf, line.log_probability))
    before, after = next(
        (one, other) for (_, one), (size, other) in itertools.pairwise(marks) if size > shared
    )
    left = math.log(max(1e-4, -math.expm1(after - before)))
    return min(line.log_probability, before + left + _UNSEEN_CHARACTER * (len(text) - shared))

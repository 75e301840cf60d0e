"""A denoiser that says what a test tells it to."""

import math
import time

from spanfill.engine.errors import Cancelled, InputError
from spanfill.engine.models.interface import Candidate, FillResult, ModelInfo, Opinion, Score, never


class ScriptedDenoiser:
    """`fillings` are texts, (text, probability) pairs, Candidates, or a function from a request to those.

    `score` maps (canvas, text) to a log probability. By default a filling is likelier than any other text.
    With `reply`, a text or a function from a request to one, it can chat. It counts each word as a token.
    """

    info = ModelInfo("scripted", "cpu", "float32")

    def __init__(self, *fillings, score=None, steps=1, step_seconds=0.0, reply=None):
        if reply is not None:
            self.info = ModelInfo("scripted", "cpu", "float32", can_chat=True)
        self._reply = reply
        self._fillings, self._score = fillings, score
        self._steps, self._step_seconds = steps, step_seconds
        self.requests = []
        self.steps_run = 0

    def fill(self, requests, cancelled=never):
        self.requests += requests
        self._run_steps(cancelled)
        return [FillResult(self._candidates(request), self._steps) for request in requests]

    def score(self, requests, cancelled=never):
        def of(canvas, text):
            if self._score:
                return self._score(canvas, text)
            return -1.0 if text in self._fillings else -10.0

        return [[Score(of(request.canvas, text)) for text in request.texts] for request in requests]

    def chat(self, request, cancelled=never):
        if self._reply is None:
            raise InputError("the model scripted cannot chat")
        self.requests.append(request)
        self._run_steps(cancelled)
        return self._reply(request) if callable(self._reply) else self._reply

    def count_tokens(self, texts):
        return [len(text.split()) for text in texts]

    def _run_steps(self, cancelled):
        for _ in range(self._steps):
            if cancelled():
                raise Cancelled("cancelled")
            time.sleep(self._step_seconds)
            self.steps_run += 1

    def _candidates(self, request):
        if not request.max_tokens:
            return ()
        given = [item for f in self._fillings for item in (f(request) if callable(f) else [f])]
        candidates = [_as_candidate(item, 0.95 * 0.04**rank) for rank, item in enumerate(given)]
        return tuple(candidate for candidate in candidates if candidate.text not in request.rejected)


def _as_candidate(item, probability):
    if isinstance(item, Candidate):
        return item
    text, probability = (item, probability) if isinstance(item, str) else item
    return Candidate(text, math.log(probability), (math.log(probability),) * text.count("\n"))


def written(*tokens):
    """A model's likeliest text. Tokens are texts that are all but certain, or (text, probability) pairs."""
    text, value, marks = "", 0.0, []
    for token in tokens:
        piece, probability = (token, 0.998) if isinstance(token, str) else token
        text, value = text + piece, value + math.log(probability)
        marks.append((len(text), value))
    return Candidate(text, value, marks=tuple(marks))


class TokenDenoiser(ScriptedDenoiser):
    """Writes one line, of tokens as `written` takes them."""

    def __init__(self, *tokens):
        self._line = written(*tokens)
        super().__init__(self._line)

    def fill(self, requests, cancelled=never):
        results = super().fill(requests, cancelled)
        return [FillResult(one.candidates, one.steps, likeliest_start=self._line) for one in results]


class PartneredDenoiser(ScriptedDenoiser):
    """`opinions` maps a text to its (log probability, lead-in). The partner's own line is `own`.

    `block` is the tokens of the text from the start of the cursor's line on. It writes what is not typed yet.
    """

    def __init__(self, *fillings, opinions=None, own=None, block=()):
        super().__init__(*fillings)
        self.info = ModelInfo("scripted", "cpu", "float32", partner="other")
        self._opinions, self._own, self._block = opinions or {}, own, block
        self.consulted, self.wrote = [], []

    def consult(self, request, cancelled=never):
        self.consulted.append(request)
        texts = dict.fromkeys((*request.texts, *[self._own] * bool(self._own and request.max_tokens)))
        values = {text: self._opinions.get(text, (-5, -20)) for text in texts}
        return [Opinion(text, Score(own), lead, text == self._own) for text, (own, lead) in values.items()]

    def write(self, request, cancelled=never):
        self.wrote.append(request)
        typed = request.canvas.typed.lstrip()
        starts = (at for at in range(len(self._block) + 1) if written(*self._block[:at]).text == typed)
        return written(*self._block[next(starts, len(self._block)) :])


def voted(request):
    """The word that the project votes for at the request's cursor, or ""."""
    return "".join(request.poll([""])[0].words[:1])

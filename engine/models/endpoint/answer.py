"""What a server has written into one hole so far, and the candidate that this makes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from spanfill.engine.models.interface import Candidate, FillRequest
from spanfill.engine.models.markers import Markers, under_comments

RIVALS = 5  # asked for at each token; the most that OpenAI's route allows


class WrittenToken(NamedTuple):
    text: str
    log_probability: float
    rivals: list[tuple[str, float]]  # the likeliest tokens in its place, itself among them

    def up_to(self, length: int) -> float:
        """Many tokens end a line, each with other whitespace after the break, so their chances add up."""
        kept = self.text[:length]
        alike = [
            math.exp(value) for text, value in self.rivals if kept.endswith("\n") and text.startswith(kept)
        ]
        return max(self.log_probability, math.log(sum(alike)) if any(alike) else -math.inf)


class Answer:
    def __init__(self, request: FillRequest) -> None:
        self.canvas = canvas = request.canvas
        self.own_above, self.below = canvas.prefix + canvas.typed, canvas.tail + canvas.suffix
        self.above = under_comments(canvas) + self.own_above  # for a prompt with no place for other files
        self.time_limit_ms = request.time_limit_ms
        self.max_lines, self.max_tokens = request.max_lines, request.max_tokens
        self.is_finished = False  # by the model, and not by a limit
        self.confidence: float | None = None  # of the whole text, as our own server gives it
        self._least = math.log(request.min_probability) if request.min_probability else -math.inf
        self._text = self._lead = ""
        self._tokens: list[tuple[int, WrittenToken]] = []  # each with its start

    def prompt(self, markers: Markers) -> str:
        if not markers.file:
            return markers.prompt(self.above, self.below)
        files = [(passage.path, passage.text) for passage in self.canvas.passages]
        return markers.prompt(self.own_above, self.below, self.canvas.path, files)

    def forgo_suffix(self) -> None:
        """A model that cannot see the suffix cannot know where the hole ends, so it gets one line."""
        self.max_lines = 1
        if self.above.endswith(" "):  # in its tokens, a space belongs to the word after it
            self.above, self._lead = self.above[:-1], " "

    def add(self, text: str, tokens: Iterable[WrittenToken]) -> None:
        start = len(self._text)
        self._text += text
        for token in tokens:
            self._tokens.append((start, token))
            start += len(token.text)

    @property
    def is_enough(self) -> bool:
        """Whether to hang up."""
        return self._has_all_lines or sum(one.log_probability for _, one in self._tokens) < self._least

    @property
    def is_measured(self) -> bool:
        return bool(self._tokens) or self.confidence is not None

    def candidate(self) -> Candidate | None:
        """Its log probabilities mean nothing unless it `is_measured`."""
        text = "\n".join(self._text.split("\n")[: self.max_lines])
        is_finished = self.is_finished or self._has_all_lines
        if not (text or is_finished) or (text.strip() and not text.startswith(self._lead)):
            return None
        ends = [index + 1 for index, character in enumerate(text) if character == "\n"]
        return Candidate(
            text.removeprefix(self._lead).replace("\r\n", "\n").removesuffix("\r"),
            self._log_probability(len(text) + 1),
            tuple(map(self._log_probability, ends)),
            is_finished,
        )

    @property
    def _has_all_lines(self) -> bool:
        return self.max_lines is not None and self._text.count("\n") >= self.max_lines

    def _log_probability(self, characters: int) -> float:
        if not self._tokens and self.confidence is not None:
            return math.log(min(1.0, max(1e-6, self.confidence)))
        kept = [(start, token) for start, token in self._tokens if start < characters]
        last = [token.up_to(characters - start) for start, token in kept[-1:]]
        return min(0.0, sum((token.log_probability for _, token in kept[:-1]), sum(last)))

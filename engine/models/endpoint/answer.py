"""What a server has written into one hole so far, and the candidate that this makes."""

import math
from collections.abc import Iterable

from spanfill.engine.models.interface import Candidate, FillRequest

Token = tuple[str, float]  # its text and its log probability


class Answer:
    def __init__(self, request: FillRequest) -> None:
        canvas = request.canvas
        definitions = f"{canvas.definitions.rstrip()}\n\n" if canvas.definitions else ""
        self.above, self.below = definitions + canvas.prefix + canvas.typed, canvas.tail + canvas.suffix
        self.max_lines, self.max_tokens = request.max_lines, request.max_tokens
        self.is_finished = False  # by the model, and not by a limit
        self.confidence: float | None = None  # of the whole text, as our own server gives it
        self._least = math.log(request.min_probability) if request.min_probability else -math.inf
        self._text = self._lead = ""
        self._tokens: list[tuple[int, float]] = []  # (start, log probability)

    def forgo_suffix(self) -> None:
        """A model that cannot see the suffix cannot know where the hole ends, so it gets one line."""
        self.max_lines = 1
        if self.above.endswith(" "):  # in its tokens, a space belongs to the word after it
            self.above, self._lead = self.above[:-1], " "

    def add(self, text: str, tokens: Iterable[Token]) -> None:
        start = len(self._text)
        self._text += text
        for token, log_probability in tokens:
            self._tokens.append((start, float(log_probability)))
            start += len(token)

    @property
    def is_enough(self) -> bool:
        """Whether to hang up."""
        return self._has_all_lines or sum(value for _, value in self._tokens) < self._least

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
        return min(0.0, sum(value for start, value in self._tokens if start < characters))

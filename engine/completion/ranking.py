"""Verifies a hole's candidates, and ranks those that pass."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spanfill.engine.completion.gate import SHOW_FROM, confidence_of
from spanfill.engine.completion.hole import Hole, Suggestion
from spanfill.engine.infill.infiller import Mask, Rejected
from spanfill.engine.models.interface import Candidate

log = logging.getLogger(__name__)

# Chosen, not fitted.
_LEAVES_AN_ERROR = math.log(0.1)  # against a candidate after which the code parses
_EMPTY_WINS = math.log(0.5)
_MOST_VERIFIED = 12


@dataclass(frozen=True)
class _Verified:
    candidate: str
    log_probability: float
    whole: bool  # whether the code then parses as it stands

    @property
    def rank(self) -> float:
        return self.log_probability + (0.0 if self.whole else _LEAVES_AN_ERROR)


class Ranking:
    def __init__(self, hole: Hole, mask: Mask, calibration: Mapping[str, float]) -> None:
        self._hole, self._mask, self._calibration = hole, mask, calibration
        self._verified: dict[str, _Verified] = {}
        self._empty = -math.inf
        self.rejections: dict[str, str] = {}  # candidate: reason

    def add(self, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates[:_MOST_VERIFIED]:
            best = max([candidate.log_probability, *candidate.line_log_probabilities[:1]])
            ahead = sum(one.rank >= best for one in self._verified.values())
            if ahead >= self._hole.candidates:
                continue  # it cannot make the list, so it is not worth a parse
            for text, log_probability in self._readings(candidate):
                try:
                    self._verify(text, log_probability)
                    break
                except Rejected as reason:
                    self.rejections[text] = str(reason)
                    log.info("rejected a candidate (p = %.2f): %s", math.exp(log_probability), reason)

    @property
    def wants_nothing(self) -> bool:
        """Whether the model finds the code finished. A hole has many fillings, so the best is no match."""
        return self._empty > _EMPTY_WINS

    @property
    def empty_confidence(self) -> float:
        return confidence_of(self._empty, self._calibration)

    def suspects(self) -> list[str]:
        """The candidates that passed, if each leaves the code broken."""
        passed = self._verified.values()
        return [] if any(one.whole for one in passed) else [one.candidate for one in passed]

    def suggestions(self) -> list[Suggestion]:
        ranked = sorted(self._verified.items(), key=lambda item: -item[1].rank)
        confidences = [(text, confidence_of(one.log_probability, self._calibration)) for text, one in ranked]
        return [
            Suggestion(text, confidence, confidence >= SHOW_FROM and not self.wants_nothing)
            for text, confidence in confidences
        ]

    def _readings(self, candidate: Candidate) -> list[tuple[str, float]]:
        """The candidate, then cut back line by line. Unasked, its confident parts come first."""
        lines = candidate.text.split("\n")
        readings = [(candidate.text, candidate.log_probability)] if candidate.finished else []
        if not self._mask.region.tail.strip():
            parts = [
                ("\n".join(lines[:count]), v) for count, v in enumerate(candidate.line_log_probabilities, 1)
            ]
            readings += [part for part in reversed(parts) if part[0].strip()]
        limit = self._hole.max_lines or math.inf
        readings = [reading for reading in readings if reading[0].count("\n") < limit]
        if not self._hole.explicit:
            readings.sort(key=lambda reading: confidence_of(reading[1], self._calibration) < SHOW_FROM)
        return readings

    def _verify(self, candidate: str, log_probability: float) -> None:
        filling = self._mask.fit(candidate)
        if not filling.strip():
            self._empty = max(self._empty, log_probability)
            return
        text = self._mask.in_file(filling)
        if text in self._verified and self._verified[text].log_probability >= log_probability:
            return
        verdict = self._mask.verify(filling)
        if verdict.error:
            raise Rejected(verdict.error)
        self._verified[text] = _Verified(candidate, log_probability, verdict.whole)

"""Verifies a hole's candidates, and ranks those that pass."""

import functools
import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from spanfill.engine.completion.gate import SHOW_FROM, confidence_of
from spanfill.engine.completion.hole import Hole, Suggestion
from spanfill.engine.completion.names import Flaws, python_flaws
from spanfill.engine.infill.fit import Rejected
from spanfill.engine.infill.infiller import Mask
from spanfill.engine.models.interface import Candidate
from spanfill.engine.text.whitespace import to_plain

log = logging.getLogger(__name__)

# Weights against a candidate that has no such flaw.
_LEAVES_AN_ERROR = math.log(0.1)
_FAULT = math.log(0.05)
_UNUSED_NAME = math.log(0.3)
_EMPTY_WINS = math.log(0.5)
_MOST_VERIFIED = 12
_NAME_REACH = 100_000  # characters on each side in which a name may be defined


@dataclass(frozen=True)
class _Verified:
    candidate: str
    log_probability: float
    whole: bool  # whether the code then parses as it stands
    flaws: Flaws | None


class Ranking:
    def __init__(self, hole: Hole, mask: Mask, calibration: Mapping[str, float]) -> None:
        self._hole, self._mask, self._region, self._calibration = hole, mask, mask.region, calibration
        self._verified: dict[str, _Verified] = {}
        self._empty = -math.inf
        self._is_known_elsewhere = functools.cache(self._is_mentioned_elsewhere)
        self.rejections: dict[str, str] = {}  # candidate: reason

    def add(self, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates[:_MOST_VERIFIED]:
            best = max([candidate.log_probability, *candidate.line_log_probabilities[:1]])
            ahead = sum(self._rank(one) >= best for one in self._verified.values())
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
        """The candidates that passed, if each leaves the code broken or with a fault."""
        passed = self._verified.values()
        sound = any(one.whole and not (one.flaws and one.flaws.faults) for one in passed)
        return [] if sound else [one.candidate for one in passed]

    def suggestions(self) -> list[Suggestion]:
        ranked = sorted(self._verified.items(), key=lambda item: -self._rank(item[1]))
        confidences = [(text, confidence_of(one.log_probability, self._calibration)) for text, one in ranked]
        return [
            Suggestion(text, confidence, confidence >= SHOW_FROM and not self.wants_nothing)
            for text, confidence in confidences
        ]

    def _rank(self, one: _Verified) -> float:
        # Code that does not parse hides its flaws, and must gain nothing by that.
        weights = [_weight(other.flaws) for other in self._verified.values() if other.flaws]
        weight = _weight(one.flaws) if one.flaws else min(weights, default=0.0)
        return one.log_probability + weight + (0.0 if one.whole else _LEAVES_AN_ERROR)

    def _flaws(self, text: str) -> Flaws | None:
        if self._mask.language.checker != "cpython":
            return None
        above, first = self._region.above, self._region.above.count("\n") + 1
        rows = range(first, first + text.count("\n") + 1)
        return python_flaws(above + text + self._region.below, rows, self._is_known_elsewhere)

    def _is_mentioned_elsewhere(self, name: str) -> bool:
        hole, region = self._hole, self._region
        above = hole.prefix[-_NAME_REACH:].replace("\r\n", "\n")[: -len(region.above) or None]
        below = hole.suffix[:_NAME_REACH].replace("\r\n", "\n")[len(region.below) :]
        head = hole.prefix[: max(0, min(_NAME_REACH, len(hole.prefix) - _NAME_REACH))]
        word = re.compile(rf"{re.escape(name)}\b(?<!\w{re.escape(name)})|import \*")
        return any(word.search(text) for text in (hole.definitions, hole.head, head, above, below))

    def _readings(self, candidate: Candidate) -> Iterator[tuple[str, float]]:
        """The candidate, then cut back line by line. Unasked, its confident parts come first."""
        lines = candidate.text.split("\n")
        readings = [(candidate.text, candidate.log_probability)] if candidate.finished else []
        if not self._region.tail.strip():
            parts = [
                ("\n".join(lines[:count]), v) for count, v in enumerate(candidate.line_log_probabilities, 1)
            ]
            readings += [part for part in reversed(parts) if part[0].strip()]
        limit = self._hole.max_lines or math.inf
        readings = [reading for reading in readings if reading[0].count("\n") < limit]
        if not self._hole.explicit:
            readings.sort(key=lambda reading: confidence_of(reading[1], self._calibration) < SHOW_FROM)
        yield from readings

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
        self._verified[text] = _Verified(
            candidate, log_probability, verdict.whole, self._flaws(to_plain(text))
        )


def _weight(flaws: Flaws) -> float:
    return _FAULT * flaws.faults + _UNUSED_NAME * flaws.unused

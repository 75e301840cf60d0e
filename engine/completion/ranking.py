"""Verifies a hole's candidates, and ranks those that pass."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spanfill.engine.completion import gate
from spanfill.engine.completion.gate import SHOW_FROM, Grounds, Merits, confidence_of
from spanfill.engine.completion.hole import Hole, Suggestion
from spanfill.engine.infill.infiller import Mask, Rejected
from spanfill.engine.models.interface import Candidate, Opinion

log = logging.getLogger(__name__)

# Chosen, not fitted.
_LEAVES_AN_ERROR = math.log(0.1)  # against a candidate after which the code parses
_EMPTY_WINS = math.log(0.5)
_MOST_VERIFIED = 12
_UNPROPOSED = math.log(0.02)  # stands for the denoiser's probability, and is the least that counts
# Nats. The partner sees less of the project, so a name that is new to it must not sink a line.
_SURPRISE_SCALE = 5.0


@dataclass
class _Verified:
    candidate: str
    filling: str  # once it is fitted
    log_probability: float
    whole: bool  # whether the code then parses as it stands
    is_voted: bool
    opinion: Opinion | None = None
    weights: Merits = gate.MERIT

    @property
    def merits(self) -> Merits:
        assert self.opinion is not None
        own, theirs = max(self.log_probability, _UNPROPOSED), self.opinion
        unproposed = self.log_probability == -math.inf
        damped = -_SURPRISE_SCALE * math.log1p(-theirs.score.log_probability / _SURPRISE_SCALE)
        return Merits(own, damped, theirs.lead_in, unproposed, theirs.is_own)

    @property
    def rank(self) -> float:
        merit = gate.weighed(self.weights, self.merits) if self.opinion else self.log_probability
        return merit + (0.0 if self.whole else _LEAVES_AN_ERROR)


class Ranking:
    def __init__(self, hole: Hole, mask: Mask, calibration: Mapping[str, float], wanted: int) -> None:
        """`wanted` is how many candidates are worth verifying."""
        self._hole, self._mask, self._calibration, self._wanted = hole, mask, calibration, wanted
        self._verified: dict[str, _Verified] = {}
        self._empty = -math.inf
        self.rejections: dict[str, str] = {}  # candidate: reason

    def add(self, candidates: Sequence[Candidate], is_voted: bool = False) -> None:
        for candidate in candidates[:_MOST_VERIFIED]:
            best = max([candidate.log_probability, *candidate.line_log_probabilities[:1]])
            if sum(one.rank >= best for one in self._verified.values()) >= self._wanted:
                continue  # it cannot make the list, so it is not worth a parse
            for text, log_probability in self._readings(candidate):
                if self._passes(text, log_probability, is_voted):
                    break

    def fillings(self) -> list[str]:
        """For the partner to judge."""
        return [one.filling for _, one in self._ranked()[: self._wanted]]

    def hear(self, opinions: Sequence[Opinion]) -> None:
        """What the partner has not judged is dropped, since its rank would be on another scale."""
        heard = {}
        weights = gate.MERIT if any(one.is_voted for one in self._verified.values()) else gate.UNVOTED_MERIT
        for opinion in opinions:
            if opinion.is_own and opinion.text.count("\n") < (self._hole.max_lines or math.inf):
                self._passes(opinion.text, -math.inf, False)
            for text, one in self._verified.items():
                if opinion.text in (one.filling, one.candidate) and text not in heard:
                    one.opinion, one.weights, heard[text] = opinion, weights, one
        self._verified = heard or self._verified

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
        found = []
        for text, one in self._ranked():
            is_fitted = one.is_voted or one.opinion
            own = confidence_of(one.log_probability, self._calibration)
            confidence = gate.gated(self._grounds(one)) if is_fitted else own
            found.append(Suggestion(text, confidence, confidence >= SHOW_FROM and not self.wants_nothing))
        return found

    def evidence(self) -> list[tuple[str, Grounds, Merits | None]]:
        """For fitting; the best first."""
        ranked = self._ranked()
        return [(text, self._grounds(one), one.merits if one.opinion else None) for text, one in ranked]

    def _ranked(self) -> list[tuple[str, _Verified]]:
        return sorted(self._verified.items(), key=lambda item: -item[1].rank)

    def _grounds(self, one: _Verified) -> Grounds:
        odds = gate.calibrated_odds(
            max(one.log_probability, _UNPROPOSED if one.opinion else -math.inf), self._calibration
        )
        grounds = Grounds(1, odds, math.log(len(one.filling.strip())), not self._mask.region.typed.strip())
        if one.opinion is None:
            return grounds
        best = max(other.rank for other in self._verified.values())
        total = best + math.log(sum(math.exp(other.rank - best) for other in self._verified.values()))
        return grounds._replace(
            consulted=1,
            consulted_odds=odds,
            share_odds=gate.log_odds(one.rank - total),
            partners_chance=math.exp(one.opinion.score.log_probability / 3),
        )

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

    def _passes(self, candidate: str, log_probability: float, is_voted: bool) -> bool:
        try:
            self._verify(candidate, log_probability, is_voted)
        except Rejected as reason:
            self.rejections[candidate] = str(reason)
            log.info("rejected a candidate (p = %.2f): %s", math.exp(log_probability), reason)
            return False
        return True

    def _verify(self, candidate: str, log_probability: float, is_voted: bool) -> None:
        mask = self._mask
        filling = mask.fit(candidate)
        if not filling.strip():
            self._empty = max(self._empty, log_probability)
            return
        text = mask.in_file(filling)
        if text in self._verified and self._verified[text].log_probability >= log_probability:
            return
        verdict = mask.verify(filling)
        if verdict.error:
            raise Rejected(verdict.error)
        # A lone word parses only by chance: it is a keyword or a name that is half typed.
        if not verdict.whole and mask.parses and not mask.region.typed.strip().isidentifier():
            raise Rejected("the code parses, and would not with it")
        self._verified[text] = _Verified(candidate, filling, log_probability, verdict.whole, is_voted)

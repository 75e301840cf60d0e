"""Verifies a hole's candidates, and ranks those that pass."""

import logging
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from spanfill.engine.completion import gate
from spanfill.engine.completion.gate import SHOW_FROM, Evidence, confidence_of
from spanfill.engine.completion.hole import Completion, Suggestion
from spanfill.engine.completion.offer import least_confidence
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.infill.infiller import Rejected
from spanfill.engine.models.interface import Candidate, Opinion

log = logging.getLogger(__name__)

NOTHING_MISSING = "the model finds nothing missing here"
NO_GUESS = "the model has no likely guess here"
# Chosen, not fitted.
_LEAVES_AN_ERROR = math.log(0.1)  # against a candidate after which the code parses
_EMPTY_WINS = math.log(0.5)
_MOST_VERIFIED = 12
_UNPROPOSED = math.log(0.02)  # stands for the denoiser's probability, and is the least that counts
# Nats. The partner sees less of the project, so a name that is new to it must not sink a line.
_SURPRISE_SCALE = 5.0


class Merits(NamedTuple):
    """For one candidate that the partner has judged. The first three are log probabilities."""

    denoiser: float
    partner: float  # damped
    lead_in: float  # of the first tokens below the candidate
    unproposed: float  # by the denoiser
    partners_own: float


# From a softmax over the candidates of asked lines, in the tuning repositories and in lone functions.
_MERIT = Merits(1.04, 0.61, 0.23, -0.05, 0.11)
_UNVOTED_MERIT = Merits(0.62, 0.99, 0.84, 0.13, 0.25)  # without the vote the denoiser is weaker


@dataclass
class _Verified:
    candidate: str
    filling: str  # once it is fitted
    log_probability: float
    whole: bool  # whether the code then parses as it stands
    is_voted: bool
    opinion: Opinion | None = None
    weights: Merits = _MERIT

    @property
    def merits(self) -> Merits:
        assert self.opinion is not None
        own, theirs = max(self.log_probability, _UNPROPOSED), self.opinion
        unproposed = self.log_probability == -math.inf
        damped = -_SURPRISE_SCALE * math.log1p(-theirs.score.log_probability / _SURPRISE_SCALE)
        return Merits(own, damped, theirs.lead_in, unproposed, theirs.is_own)

    @property
    def rank(self) -> float:
        merit = sum(map(operator.mul, self.weights, self.merits)) if self.opinion else self.log_probability
        return merit + (0.0 if self.whole else _LEAVES_AN_ERROR)


class Ranking:
    def __init__(self, task: CompletionTask, wanted: int) -> None:
        """`wanted` is how many candidates are worth verifying."""
        self._task, self._wanted = task, wanted
        self._hole, self._mask, self._calibration = task.hole, task.mask, task.calibration
        self._verified: dict[str, _Verified] = {}
        self._empty = -math.inf
        self._rejection = ""  # why the first candidate that failed did so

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

    def is_finished_by(self, filling: str) -> bool:
        return any(one.whole for one in self._verified.values() if one.filling == filling)

    def hear(self, opinions: Sequence[Opinion]) -> None:
        """What the partner has not judged is dropped, since its rank would be on another scale."""
        heard = {}
        weights = _MERIT if any(one.is_voted for one in self._verified.values()) else _UNVOTED_MERIT
        for opinion in opinions:
            if opinion.is_own and opinion.text.count("\n") < (self._hole.max_lines or math.inf):
                self._passes(opinion.text, -math.inf, False)
            for text, one in self._verified.items():
                if opinion.text in (one.filling, one.candidate) and text not in heard:
                    one.opinion, one.weights, heard[text] = opinion, weights, one
        self._verified = heard or self._verified

    @property
    def wants_nothing(self) -> bool:
        """Whether the model finds the code more likely finished than not."""
        return self._empty > _EMPTY_WINS

    def suggestions(self) -> list[Suggestion]:
        is_quiet = self.wants_nothing or self._task.silence
        found = []
        for text, one in self._ranked():
            sure = self._confidence(one)
            least = (
                least_confidence(one.filling, self._hole.starts_line)
                if one.is_voted or one.opinion
                else SHOW_FROM
            )
            found.append(Suggestion(text, sure, sure >= least and not is_quiet))
        return found

    def completion(self, block: Suggestion | None = None) -> Completion:
        """A `block` goes ahead of the candidates."""
        silence = self._task.silence
        found = [replace(block, show=block.show and not silence)] if block else []
        found += (one for one in self.suggestions() if not (block and one.text == block.text))
        suggestions = tuple(found[: max(1, self._hole.candidates)])
        if self.wants_nothing and not block:
            sure = confidence_of(self._empty, self._calibration)
            return Completion(confidence=sure, suggestions=suggestions, reason=NOTHING_MISSING)
        if not suggestions:
            why = f"the best guess was rejected: {self._rejection}" if self._rejection else NO_GUESS
            return Completion(reason=silence or why)
        best = suggestions[0]
        unsure = f"the best guess has a confidence of only {best.confidence:.0%}"
        return Completion(
            best.text, best.confidence, best.show, suggestions, "" if best.show else silence or unsure
        )

    def _ranked(self) -> list[tuple[str, _Verified]]:
        return sorted(self._verified.items(), key=lambda item: -item[1].rank)

    def _confidence(self, one: _Verified) -> float:
        if not (one.is_voted or one.opinion):
            return confidence_of(one.log_probability, self._calibration)

        def whole(log_probability: float) -> Candidate:
            return Candidate(one.filling, log_probability, marks=((len(one.filling), log_probability),))

        own = whole(max(one.log_probability, _UNPROPOSED) if one.opinion else one.log_probability)
        theirs = whole(one.opinion.score.log_probability) if one.opinion else None
        evidence = Evidence(self._mask.region.typed, own, theirs, self._task.draft, 0.0, self._calibration)
        return gate.confidence(evidence, one.filling)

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
            self._rejection = self._rejection or str(reason)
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
        whole = self._task.verify(filling)
        self._verified[text] = _Verified(candidate, filling, log_probability, whole, is_voted)

"""Decides what each pass denoises, and what to commit from it. Holds no tensors.

A few candidates grow side by side. After a pass each commits its first slot. What the other slots held, and
the caller's drafts, are guesses: the next pass also denoises the positions that they lead to, and so commits
as much of a guess as was right.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from spanfill.engine.models.interface import Candidate, Effort, FillRequest
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.vocabulary import Tokens
from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language


@dataclass(frozen=True)
class Prediction:
    """One masked slot. All values are log probabilities."""

    choices: tuple[tuple[int, float], ...]  # (token, value), the likeliest first
    end: float
    line_break: float
    covered: float = 0.0  # of the tokens that finish writing the typed text


Predictions = dict[Tokens, Sequence[Prediction]]  # the slots that follow each start of a filling


@dataclass(frozen=True)
class Budget:
    width: int  # candidates in a pass
    wide_steps: int  # after this many passes, only the best candidate goes on
    margin: float  # nats behind the best at which a candidate is set aside
    guess_odds: float = 0.2  # a guess less likely than this is not worth its rows


# Chosen, not fitted, as are the numbers below.
BUDGETS: dict[Effort, Budget] = {
    "low": Budget(width=1, wide_steps=0, margin=0.0),
    "normal": Budget(width=3, wide_steps=16, margin=2.0),
    "high": Budget(width=6, wide_steps=48, margin=4.0),
}
_DRAFT_REACH = 4  # tokens of a draft that one pass checks
_LEAST_END = math.log(0.03)  # a filling does not end where its end is less likely
_EMPTY_WINS = math.log(0.5)  # an empty filling stops the search only if it is this likely
_ALTERNATIVE_MARGIN = 4.0  # nats behind the best, when several fillings are wanted
_LEFT_OPEN = math.log(0.01)  # the cost of leaving a bracket open
_ANY_CODE = Language("any")
_HOPELESS = 8.0  # nats behind a slot's best token
# At the line limit, a line that would go on counts for less than one that closes the gap to the suffix.
CUT_SHORT = math.log(0.25)


@dataclass(frozen=True)
class _Beam:
    tokens: Tokens = ()
    text: bytes = b""  # starts with the typed text that is being written again
    score: float = 0.0
    line_scores: tuple[float, ...] = ()
    guess: tuple[tuple[int, float], ...] = ()
    marks: tuple[tuple[int, float], ...] = ()  # (bytes of text, score) after each token


class BeamSearch:
    """Call `wanted`, run a pass, give its predictions to `advance`, and repeat until nothing is wanted."""

    def __init__(self, request: FillRequest, vocabulary: Vocabulary, rewritten: bytes) -> None:
        self.request, self._vocabulary, self._rewritten = request, vocabulary, rewritten
        # A text that is likely enough to show is all but always the best token at each step.
        budget = BUDGETS["low" if request.min_probability and request.effort == "normal" else request.effort]
        if request.candidates > 1:
            budget = replace(budget, width=max(budget.width, request.candidates), margin=_ALTERNATIVE_MARGIN)
            budget = replace(budget, wide_steps=max(budget.wide_steps, BUDGETS["normal"].wide_steps))
        self._budget = budget
        typed = rewritten.decode()
        self._drafts = [tuple(vocabulary.encode(typed + draft)) for draft in (*request.drafts[:1], "")]
        self._predictions: Predictions = {}
        self._live = [_Beam()] if request.max_tokens else []
        self._set_aside: list[_Beam] = []
        self._finished: dict[bytes, _Beam] = {}
        self._cut_off: list[_Beam] = []
        self._typed_score = -math.inf if rewritten else 0.0  # scores are conditional on the typed text
        self.steps = 0

    def wanted(self, is_at_hand: Callable[[Tokens], bool] = lambda _: False) -> list[Tokens]:
        """The starts of the filling after which this pass should denoise, shorter ones first.

        Those that an earlier key denoised go ahead, since what they lead to may make the others needless.
        """
        starts = [beam.tokens for beam in self._live]
        can_go_on = any(map(is_at_hand, starts))
        for beam in self._live[:1]:
            starts += self._guesses(beam)
        new = (start for start in dict.fromkeys(starts) if start not in self._predictions)
        return sorted(filter(is_at_hand, new) if can_go_on else new, key=len)

    def still_to_write(self, start: Tokens) -> bytes:
        """The part of the typed text that has to follow `start`."""
        return self._rewritten[len(self._vocabulary.decode(start)) :]

    def filling_after(self, start: Tokens) -> str | None:
        """None in the middle of a character."""
        try:
            return self._vocabulary.decode(start)[len(self._rewritten) :].decode()
        except UnicodeDecodeError:
            return None

    def starts_line(self, start: Tokens) -> bool:
        """Whether the line has at most its indentation after `start`."""
        line = self.request.canvas.typed.encode().removesuffix(self._rewritten) + self._vocabulary.decode(
            start
        )
        return not line.rpartition(b"\n")[2].strip()

    def advance(self, predictions: Predictions) -> None:
        self.steps += 1
        self._predictions.update(predictions)
        self._commit()

    def _commit(self) -> None:
        while ready := [beam for beam in self._live if beam.tokens in self._predictions]:
            waiting = [beam for beam in self._live if beam.tokens not in self._predictions]
            self._keep_best([*waiting, *(child for beam in ready for child in self._children(beam))])

    def candidates(self) -> tuple[Candidate, ...]:
        ended = sorted(self._finished.values(), key=lambda beam: -beam.score)
        begun = [beam for beam in (*self._cut_off, *self._live) if len(beam.text) > len(self._rewritten)]
        begun.sort(key=lambda beam: (-len(beam.line_scores), -beam.score))
        return (
            *(self._candidate(beam, True) for beam in ended),
            *(self._candidate(b, False) for b in begun[:1]),
        )

    def likeliest_start(self) -> Candidate:
        """The best token at each step. Any start that is likelier than not begins this."""
        beam = _Beam()
        while beam.tokens in self._predictions:
            first = self._predictions[beam.tokens][0]
            token, value = max(first.choices, key=lambda choice: choice[1], default=(-1, -math.inf))
            if self._stops(beam, token) or value <= first.end:
                ending = _log_add(first.end, first.line_break) if token >= 0 else -math.inf
                return self._candidate(replace(beam, score=beam.score + ending), token >= 0)
            beam = self._extended(beam, token, value, ())
        return self._candidate(beam, False)

    def _guesses(self, beam: _Beam) -> Iterator[Tokens]:
        tokens, score = beam.tokens, 0.0
        for token, value in beam.guess:
            tokens, score = (*tokens, token), score + value
            if score < math.log(self._budget.guess_odds) or self._stops(beam, token):
                break
            yield tokens
        done = len(beam.tokens)
        for draft in self._drafts:
            if draft[:done] == beam.tokens:
                yield from (draft[: size + 1] for size in range(done, min(len(draft), done + _DRAFT_REACH)))

    def _children(self, beam: _Beam) -> Iterator[_Beam]:
        first, *later = self._predictions[beam.tokens]
        if len(beam.text) < len(self._rewritten):
            self._typed_score = _log_add(self._typed_score, beam.score + first.covered)
        self._finish(beam, first)
        for token, value in first.choices:
            if not self._stops(beam, token) and value > first.choices[0][1] - _HOPELESS:
                yield self._extended(beam, token, value, later)

    def _extended(self, beam: _Beam, token: int, value: float, later: Sequence[Prediction]) -> _Beam:
        piece, score = self._vocabulary.bytes_of[token], beam.score + value
        line_scores = beam.line_scores + (score,) * piece.count(b"\n")
        is_likely = math.exp(value) > self._budget.guess_odds and len(beam.text + piece) >= len(
            self._rewritten
        )
        guess = tuple(slot.choices[0] for slot in later) if is_likely else ()
        marks = (*beam.marks, (len(beam.text + piece), score))
        return _Beam((*beam.tokens, token), beam.text + piece, score, line_scores, guess, marks)

    def _stops(self, beam: _Beam, token: int) -> bool:
        breaks = self._vocabulary.bytes_of[token].count(b"\n")
        over = len(beam.line_scores) + breaks >= (self.request.max_lines or math.inf)
        return over or token == self._vocabulary.end_of_span

    def _finish(self, beam: _Beam, slot: Prediction) -> None:
        value = slot.end
        if len(beam.line_scores) + 1 == self.request.max_lines:
            value = _log_add(value, slot.line_break + CUT_SHORT)
        if value < _LEAST_END or self._text(beam) in self.request.rejected:
            return
        value += _LEFT_OPEN * self._leaves_a_bracket_open(beam)
        twin = self._finished.get(beam.text)  # the same text in other tokens
        score = _log_add(beam.score + value, twin.score if twin else -math.inf)
        self._finished[beam.text] = replace(beam, score=score)

    def _leaves_a_bracket_open(self, beam: _Beam) -> bool:
        """The verifier would refuse it, and the search must not stop on its account."""
        canvas = self.request.canvas
        line = canvas.typed + self._text(beam)
        if not nesting_of(line, _ANY_CODE).openers:
            return False
        openers = nesting_of(line + canvas.tail + canvas.suffix, _ANY_CODE).openers
        return any(at < len(line.rstrip()) - 1 and bracket != "{" for at, bracket in openers)

    def _keep_best(self, beams: list[_Beam]) -> None:
        bar, budget = self._score_to_beat(), self._budget
        if not beams and bar == -math.inf and self.steps < budget.wide_steps:
            beams, self._set_aside = self._set_aside, []  # nothing came of the best, so back to the others
        beams = sorted((beam for beam in beams if beam.score > bar), key=lambda beam: -beam.score)
        width = budget.width if self.steps < budget.wide_steps else 1
        # A beam that has yet to write the typed text still owes its cost, so it is no yardstick.
        best = next((b.score for b in beams if len(b.text) >= len(self._rewritten)), -math.inf)
        kept = [beam for beam in beams[:width] if beam.score >= best - budget.margin]
        kept += [beam for beam in beams[width:] if beam.score == best][:1]
        self._set_aside += [beam for beam in beams[: 2 * width + 1] if beam not in kept]
        self._cut_off += [beam for beam in kept if self._is_spent(beam)]
        self._live = [beam for beam in kept if not self._is_spent(beam)]

    def _is_spent(self, beam: _Beam) -> bool:
        unlikely = math.exp(min(0.0, beam.score - self._typed_score)) < self.request.min_probability
        return unlikely or len(beam.tokens) >= self.request.max_tokens

    def _score_to_beat(self) -> float:
        """Scores only fall, so a candidate behind enough finished ones can be dropped."""
        scores = [
            beam.score
            for beam in self._finished.values()
            if self._text(beam).strip() or beam.score - self._typed_score > _EMPTY_WINS
        ]
        scores.sort(reverse=True)
        if len(scores) >= self.request.candidates:
            return scores[self.request.candidates - 1]
        return scores[0] - _ALTERNATIVE_MARGIN if scores else -math.inf

    def _text(self, beam: _Beam) -> str:
        return beam.text[len(self._rewritten) :].decode(errors="replace")

    def _candidate(self, beam: _Beam, finished: bool) -> Candidate:
        score, *lines = (min(0.0, value - self._typed_score) for value in (beam.score, *beam.line_scores))
        typed = len(self._rewritten)
        marks = tuple(
            (len(beam.text[typed:stop].decode(errors="ignore")), min(0.0, value - self._typed_score))
            for stop, value in beam.marks
            if stop > typed
        )
        return Candidate(self._text(beam), score, tuple(lines), finished, marks)


def _log_add(one: float, other: float) -> float:
    low, high = sorted((one, other))
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))

"""One completion from end to end: edit region, canvas, denoise, verify, gate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spanfill.engine.completion.calls import call_candidates, guess_call
from spanfill.engine.completion.gate import LEAST_USEFUL_PROBABILITY, SHOW_FROM, least_shown_probability
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.completion.ranking import Ranking
from spanfill.engine.completion.repeats import Repeat, likeliest_repeat, repeat_candidates
from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import (
    Candidate,
    Denoiser,
    FillRequest,
    FillResult,
    IsCancelled,
    never,
)
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.syntax.region import Kind, Region
from spanfill.engine.syntax.validity import is_checked

# Chosen, not fitted.
_UNASKED_LINES: dict[Kind, int] = {
    "comment": 1,
    "string": 1,
    "expression": 1,
    "line": 1,
    "lines": 4,
    "body": 12,
}
_RETRY_CANDIDATES = 5
_SETTLED = 0.7  # a guess this sure gets no second look
_WORTH_CHECKING = 0.2  # as for the guesses that the sampler makes itself
_RETRIES = {"low": 0, "normal": 1, "high": 2}


@dataclass
class _Attempt:
    hole: Hole
    request: FillRequest
    ranking: Ranking
    call: str  # guessed from the definitions
    repeat: Repeat
    silence: str  # why the settings want nothing shown here
    steps: int = 0
    out_of_time: bool = False
    truncated: bool = False


class Completer:
    def __init__(self, denoiser: Denoiser, settings: Settings, repeats: bool = True) -> None:
        """Without `repeats`, no line of the file is offered unless the model writes it."""
        self._denoiser, self._settings, self._repeats = denoiser, settings, repeats
        self._infiller = Infiller(lambda: denoiser, settings)

    def complete(self, hole: Hole, cancelled: IsCancelled = never) -> Completion:
        return self.complete_many([hole], cancelled)[0]

    def complete_many(self, holes: Sequence[Hole], cancelled: IsCancelled = never) -> list[Completion]:
        """The holes share passes."""
        started = time.monotonic()
        jobs = [self._job(hole) for hole in holes]
        pending = [job for job in jobs if job.hole.explicit or not job.silence]
        for _ in range(1 + _RETRIES[self._settings.effort]):
            results = self._denoiser.fill([job.request for job in pending], cancelled) if pending else []
            elapsed_ms = round(1000 * (time.monotonic() - started))
            for job, result in zip(pending, results, strict=True):
                job.steps += result.steps
                job.truncated = _was_cut_off(result)
                self._rank(job, result.candidates)
                left_ms = job.request.time_limit_ms and self._settings.time_limit_ms - elapsed_ms
                job.out_of_time = left_ms is not None and left_ms <= 0
                job.request = _second_look(job, left_ms)
            pending = [job for job in pending if _deserves_retry(job)]
        return [_completion(job, 1000 * (time.monotonic() - started)) for job in jobs]

    def prepare(self, hole: Hole, cancelled: IsCancelled = never) -> None:
        """Encodes the hole's context, so that the first request on its line finds it ready."""
        self._denoiser.fill([replace(self._job(hole).request, max_tokens=0)], cancelled)

    def _job(self, hole: Hole) -> _Attempt:
        if hole.max_lines is not None and hole.max_lines < 1:
            raise InputError(f"max_lines must be 1 or more, not {hole.max_lines}")
        settings, language = self._settings, language_for_id(hole.language)
        mask = Mask(hole.prefix, "", hole.suffix, language, hole.definitions, hole.head)
        region = mask.region
        repeat = likeliest_repeat(hole.prefix, hole.suffix) if self._repeats else Repeat()
        request = self._infiller.request(
            mask,
            max_lines=hole.max_lines,
            max_tokens=hole.max_tokens,
            candidates=hole.candidates,
            drafts=(repeat.text,) if repeat.chance > _WORTH_CHECKING else (),
        )
        call = guess_call(hole.definitions, hole.prefix, hole.suffix, language)
        calibration = self._denoiser.info.calibration
        if not hole.explicit:
            request = replace(
                request,
                max_lines=min(_UNASKED_LINES[region.kind], hole.max_lines or hole.max_tokens or 1),
                time_limit_ms=settings.time_limit_ms or None,
                # A filling that agrees with the guessed call is shown however unlikely the model finds it.
                min_probability=LEAST_USEFUL_PROBABILITY if call else least_shown_probability(calibration),
            )
        ranking = Ranking(hole, mask, calibration)
        return _Attempt(hole, request, ranking, call, repeat, self._silence(region))

    def _rank(self, job: _Attempt, from_model: Sequence[Candidate]) -> None:
        calibration = self._denoiser.info.calibration
        job.ranking.add(from_model)
        job.ranking.add(call_candidates(job.call, from_model, calibration))
        job.ranking.add(repeat_candidates(job.repeat, job.request, from_model, calibration))

    def _silence(self, region: Region) -> str:
        if region.kind == "comment" and not self._settings.in_comments:
            return "the cursor is in a comment, and `in_comments` is off"
        if region.kind == "string" and not self._settings.in_strings:
            return "the cursor is in a string, and `in_strings` is off"
        return ""


def _was_cut_off(result: FillResult) -> bool:
    best = max(result.candidates, key=lambda candidate: candidate.log_probability, default=None)
    return best is not None and not best.finished


def _second_look(job: _Attempt, left_ms: int | None) -> FillRequest:
    rejected = (*job.ranking.rejections, *job.ranking.suspects())
    candidates = max(job.hole.candidates, _RETRY_CANDIDATES if job.hole.explicit else 1)
    return replace(job.request, rejected=rejected, candidates=candidates, time_limit_ms=left_ms)


def _deserves_retry(job: _Attempt) -> bool:
    """A user who asked would rather wait for a guess after which the code parses."""
    ranking = job.ranking
    if ranking.wants_nothing or job.out_of_time or not job.request.rejected:
        return False
    best = ranking.suggestions()[:1]
    return not best or (job.hole.explicit and bool(ranking.suspects()) and best[0].confidence < _SETTLED)


def _completion(job: _Attempt, ms: float) -> Completion:
    ranking = job.ranking
    suggestions = [replace(one, show=one.show and not job.silence) for one in ranking.suggestions()]
    completion = Completion(
        suggestions=tuple(suggestions[: max(1, job.hole.candidates)]),
        checked=is_checked(language_for_id(job.hole.language)),
        truncated=job.truncated,
        steps=job.steps,
        ms=ms,
    )
    if ranking.wants_nothing:
        reason = "the model finds nothing missing here"
        return replace(completion, confidence=ranking.empty_confidence, reason=reason)
    if not suggestions:
        return replace(completion, reason=job.silence or _why_none(job))
    best = suggestions[0]
    unsure = f"the best guess has a confidence of {best.confidence:.0%}, and {SHOW_FROM:.0%} is needed"
    reason = "" if best.show else job.silence or unsure
    return replace(completion, text=best.text, confidence=best.confidence, show=best.show, reason=reason)


def _why_none(job: _Attempt) -> str:
    if job.ranking.rejections:
        return f"the best guess was rejected: {next(iter(job.ranking.rejections.values()))}"
    if job.out_of_time:
        return "no guess was ready within `time_limit_ms`"
    return "the model has no likely guess here"

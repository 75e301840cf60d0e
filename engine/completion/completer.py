"""One completion from end to end: edit region, canvas, denoise with the vote, verify, consult, gate."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spanfill.engine.completion.calls import call_candidates, guess_call
from spanfill.engine.completion.gate import (
    LEAST_USEFUL_PROBABILITY,
    SHOW_FROM,
    WHOLE_BEFORE_START,
    least_shown_probability,
)
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.completion.precedents import Precedents
from spanfill.engine.completion.ranking import Ranking
from spanfill.engine.completion.right_edge import fillings_of, whole_line_request
from spanfill.engine.completion.start import sure_start
from spanfill.engine.completion.vote import Vote
from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import (
    Candidate,
    ConsultRequest,
    Denoiser,
    FillRequest,
    FillResult,
    IsCancelled,
    never,
    stop_if,
)
from spanfill.engine.models.wrapper import CONSULT
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.syntax.region import Kind, Region
from spanfill.engine.syntax.validity import is_checked
from spanfill.engine.text.lines import line_end

log = logging.getLogger(__name__)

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
_BEYOND_ADVICE = 0.9  # the partner is not asked about a guess this sure
_JUDGED = 4  # candidates of the denoiser
_RETRIES = {"low": 0, "normal": 1, "high": 2}


@dataclass
class Attempt:
    hole: Hole
    mask: Mask
    request: FillRequest
    ranking: Ranking
    vote: Vote | None
    call: str  # guessed from the definitions
    silence: str  # why the settings want nothing shown here
    consults: bool
    likeliest_start: Candidate | None = None
    steps: int = 0
    out_of_time: bool = False
    truncated: bool = False


class Completer:
    def __init__(self, denoiser: Denoiser, settings: Settings, votes: bool = True) -> None:
        """Without `votes`, neither the file nor the workspace has a say in the denoiser's choices."""
        self._denoiser, self._settings, self._votes = denoiser, settings, votes
        self._infiller = Infiller(lambda: denoiser, settings, denoiser.info.context_tokens)

    def complete(self, hole: Hole, cancelled: IsCancelled = never) -> Completion:
        return self.complete_many([hole], cancelled)[0]

    def complete_many(self, holes: Sequence[Hole], cancelled: IsCancelled = never) -> list[Completion]:
        """The holes share passes."""
        started = time.monotonic()
        completions = [self._completion(job) for job in self.attempts(holes, cancelled)]
        return [replace(one, ms=1000 * (time.monotonic() - started)) for one in completions]

    def attempts(self, holes: Sequence[Hole], cancelled: IsCancelled = never) -> list[Attempt]:
        """All that comes before the gate."""
        started, calibration = time.monotonic(), self._denoiser.info.calibration
        jobs = [self._job(hole) for hole in holes]
        for job in jobs:
            self._heal_right_edge(job, cancelled)
        pending = [job for job in jobs if job.hole.explicit or not job.silence]
        for _ in range(1 + _RETRIES[self._settings.effort]):
            results = self._denoiser.fill([job.request for job in pending], cancelled) if pending else []
            elapsed_ms = round(1000 * (time.monotonic() - started))
            for job, result in zip(pending, results, strict=True):
                job.steps += result.steps
                job.truncated, job.likeliest_start = _was_cut_off(result), result.likeliest_start
                is_voted = bool(job.vote and not job.vote.is_thin and result.likeliest_start)
                job.ranking.add(result.candidates, is_voted)
                job.ranking.add(call_candidates(job.call, result.candidates, calibration))
                left_ms = job.request.time_limit_ms and self._settings.time_limit_ms - elapsed_ms
                job.out_of_time = left_ms is not None and left_ms <= 0
                job.request = _second_look(job, left_ms)
            pending = [job for job in pending if _deserves_retry(job)]
        for job in filter(_deserves_advice, jobs):
            self._consult(job, started + self._settings.time_limit_ms / 1000, cancelled)
        return jobs

    def prepare(self, hole: Hole, cancelled: IsCancelled = never) -> None:
        """Encodes the hole's context, so that the first request on its line finds it ready."""
        self._denoiser.fill([replace(self._job(hole).request, max_tokens=0)], cancelled)

    def _job(self, hole: Hole) -> Attempt:
        if hole.max_lines is not None and hole.max_lines < 1:
            raise InputError(f"max_lines must be 1 or more, not {hole.max_lines}")
        settings, language, info = self._settings, language_for_id(hole.language), self._denoiser.info
        mask = Mask(hole.prefix, "", hole.suffix, language, hole.definitions, hole.head)
        vote = Vote(Precedents(hole.prefix, hole.suffix, hole.elsewhere)) if self._votes else None
        draft = vote.draft() if vote else ""
        patient = hole.explicit if hole.patient is None else hole.patient
        consults = bool(info.partner) and (patient or info.partner_is_quick)
        request = self._infiller.request(
            mask,
            max_lines=hole.max_lines,
            max_tokens=hole.max_tokens,
            candidates=max(hole.candidates, _JUDGED * consults),
            drafts=(draft,) if draft else (),
            poll=vote.poll if vote else None,
        )
        call = guess_call(hole, language)
        if not hole.explicit:
            # With no draft the line is finished, and a block waits until the user has pressed Enter.
            block = vote.lines_in_block(draft) if vote and draft else 0
            lines = max(_UNASKED_LINES[mask.region.kind], 1 + block)
            # The guessed call or the partner may lift a filling that the model finds unlikely.
            least = (
                LEAST_USEFUL_PROBABILITY if call or consults else least_shown_probability(info.calibration)
            )
            request = replace(
                request,
                max_lines=min(lines, hole.max_lines or hole.max_tokens or 1),
                time_limit_ms=None if hole.patient else settings.time_limit_ms or None,
                min_probability=least,
            )
        ranking = Ranking(hole, mask, info.calibration, request.candidates)
        return Attempt(hole, mask, request, ranking, vote, call, self._silence(mask.region), consults)

    def _heal_right_edge(self, job: Attempt, cancelled: IsCancelled) -> None:
        """It takes as many passes again, so only a user who asked gets it."""
        hole = job.hole
        if hole.explicit and hole.max_tokens and (request := whole_line_request(job.request)):
            vote = job.vote and Vote(
                Precedents(hole.prefix, hole.suffix[line_end(hole.suffix) :], hole.elsewhere)
            )
            (result,) = self._denoiser.fill([replace(request, poll=vote.poll if vote else None)], cancelled)
            job.steps += result.steps
            job.ranking.add(fillings_of(result.candidates, job.request.canvas.tail))

    def _consult(self, job: Attempt, deadline: float, cancelled: IsCancelled) -> None:
        """If the partner is late or fails, the denoiser's answer stands."""
        request = job.request

        def gives_up() -> bool:
            return cancelled() or (request.time_limit_ms is not None and time.monotonic() > deadline)

        asked = ConsultRequest(request.canvas, tuple(job.ranking.fillings()))
        asked = replace(asked, max_tokens=min(asked.max_tokens, request.max_tokens))
        try:
            job.ranking.hear(CONSULT.run(self._denoiser, [asked], gives_up)[0])
        except Cancelled:
            stop_if(cancelled)
        except ModelError as error:
            log.warning("the partner failed: %s", error)

    def _completion(self, job: Attempt) -> Completion:
        completion = _whole(job)
        is_whole_enough = completion.show and completion.confidence >= WHOLE_BEFORE_START
        is_quiet = job.silence or job.ranking.wants_nothing or not self._settings.partial
        if is_whole_enough or is_quiet or job.likeliest_start is None:
            return completion
        start = sure_start(job.likeliest_start, job.mask, self._denoiser.info.calibration, job.vote)
        return replace(completion, start=start)

    def _silence(self, region: Region) -> str:
        if region.kind == "comment" and not self._settings.in_comments:
            return "the cursor is in a comment, and `in_comments` is off"
        if region.kind == "string" and not self._settings.in_strings:
            return "the cursor is in a string, and `in_strings` is off"
        return ""


def _was_cut_off(result: FillResult) -> bool:
    best = max(result.candidates, key=lambda candidate: candidate.log_probability, default=None)
    return best is not None and not best.finished


def _second_look(job: Attempt, left_ms: int | None) -> FillRequest:
    rejected = (*job.ranking.rejections, *job.ranking.suspects())
    candidates = max(job.request.candidates, _RETRY_CANDIDATES if job.hole.explicit else 1)
    return replace(job.request, rejected=rejected, candidates=candidates, time_limit_ms=left_ms)


def _deserves_retry(job: Attempt) -> bool:
    """A user who asked would rather wait for a guess after which the code parses."""
    ranking = job.ranking
    if ranking.wants_nothing or job.out_of_time or not job.request.rejected:
        return False
    best = ranking.suggestions()[:1]
    return not best or (job.hole.explicit and bool(ranking.suspects()) and best[0].confidence < _SETTLED)


def _deserves_advice(job: Attempt) -> bool:
    if not job.consults or job.out_of_time or job.ranking.wants_nothing:
        return False
    is_sure = any(best.confidence >= _BEYOND_ADVICE for best in job.ranking.suggestions()[:1])
    return not is_sure and (job.hole.explicit or not job.silence) and job.request.max_tokens > 0


def _whole(job: Attempt) -> Completion:
    ranking = job.ranking
    suggestions = [replace(one, show=one.show and not job.silence) for one in ranking.suggestions()]
    completion = Completion(
        suggestions=tuple(suggestions[: max(1, job.hole.candidates)]),
        checked=is_checked(language_for_id(job.hole.language)),
        truncated=job.truncated,
        steps=job.steps,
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


def _why_none(job: Attempt) -> str:
    if job.ranking.rejections:
        return f"the best guess was rejected: {next(iter(job.ranking.rejections.values()))}"
    if job.out_of_time:
        return "no guess was ready within `time_limit_ms`"
    return "the model has no likely guess here"

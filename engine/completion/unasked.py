"""A completion while the user types: each model's likeliest text, cut where the gate says it pays."""

import math
from dataclasses import replace

from spanfill.engine.completion.gate import Evidence
from spanfill.engine.completion.hole import Completion
from spanfill.engine.completion.offer import best_offer
from spanfill.engine.completion.ranking import NO_GUESS, NOTHING_MISSING, Ranking
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.models.interface import Candidate, FillResult, IsCancelled
from spanfill.engine.models.wrapper import WRITE
from spanfill.engine.text.lines import line_end

BLOCK_LINES = 12
# A text only gets less likely as it grows. Below these probabilities, the gate would not show it.
LEAST_LINE, LEAST_BLOCK = 0.25, 0.12


def complete(task: CompletionTask, cancelled: IsCancelled) -> Completion:
    if silence := task.silence:
        return Completion(reason=silence)
    evidence, result = evidence_for(task, cancelled)
    return replace(_completion(task, evidence, result), steps=result.steps)


def _completion(task: CompletionTask, evidence: Evidence, result: FillResult) -> Completion:
    if offer := best_offer(evidence, task):
        one = offer.suggestion
        if offer.is_whole:
            return Completion(one.text, one.confidence, True, (one,))
        return Completion(start=one, reason="only the start of the line is sure")
    if result.likeliest_start is None:  # this model gives no probability for each token
        ranking = Ranking(task, wanted=1)
        ranking.add(result.candidates)
        completion = ranking.completion()
    else:
        completion = Completion(reason=NOTHING_MISSING if evidence.is_finished else NO_GUESS)
    if completion.reason == NO_GUESS and task.is_out_of_time:
        return replace(completion, reason="no guess was ready within `time_limit_ms`")
    return completion


def evidence_for(task: CompletionTask, cancelled: IsCancelled) -> tuple[Evidence, FillResult]:
    hole = task.hole
    has_tail = bool(hole.suffix[: line_end(hole.suffix)].strip())
    lines = min(1 if has_tail else BLOCK_LINES, hole.max_lines or BLOCK_LINES)
    request = task.request(
        max_lines=lines if task.hole.starts_line else 1,
        time_limit_ms=task.settings.time_limit_ms or None,
        min_probability=LEAST_LINE,
    )
    (result,) = task.denoiser.fill([request], cancelled)
    line = result.likeliest_start
    ends_line = line is not None and line.finished and bool(line.text.strip()) and not has_tail
    if task.awaits_partner(ends_line) and not _partner_is_done(task):
        written = task.partners_request(max_lines=lines, min_probability=LEAST_BLOCK)
        drafts = tuple(one.text for one in (task.trail.rest_of_block(hole), line) if one)
        if block := task.ask_partner(WRITE, replace(written, drafts=drafts), cancelled):
            task.trail.keep(hole, block)
    empty = (one.log_probability for one in result.candidates if one.finished and not one.text.strip())
    evidence = Evidence(
        request.canvas.typed,
        line,
        _before_tail(task.trail.rest_of_block(hole), request.canvas.tail.rstrip()),
        task.draft,
        math.exp(max(empty, default=-math.inf)),
        task.calibration,
        task.vote.is_bare,
    )
    return evidence, result


def _partner_is_done(task: CompletionTask) -> bool:
    """Whether the user has typed along its last text, and it would stop at the same place again."""
    kept = task.trail.rest_of_block(task.hole)
    return kept is not None and (kept.finished or math.exp(kept.log_probability) < LEAST_BLOCK)


def _before_tail(block: Candidate | None, tail: str) -> Candidate | None:
    """The partner does not see the text after the cursor, so its line has to end in that text."""
    if block is None or not tail:
        return block
    line, line_break, _ = block.text.partition("\n")
    is_whole = bool(line_break or block.finished) and line.endswith(tail)
    text = line.removesuffix(tail) if is_whole else line
    value = next((value for size, value in block.marks if size >= len(text)), block.log_probability)
    marks = (*(mark for mark in block.marks if mark[0] < len(text)), (len(text), value))
    return Candidate(text, value, finished=is_whole, marks=marks) if text else None

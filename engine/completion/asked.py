"""A completion that the user asked for: candidates that the partner judges, and grows into a block."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from spanfill.engine.completion.gate import Evidence
from spanfill.engine.completion.hole import Completion, Suggestion
from spanfill.engine.completion.offer import best_offer, least_confidence
from spanfill.engine.completion.ranking import Ranking
from spanfill.engine.completion.right_edge import fillings_of, whole_line_request
from spanfill.engine.completion.task import CompletionTask
from spanfill.engine.infill.infiller import Rejected
from spanfill.engine.models.interface import ConsultRequest, FillRequest, FillResult, IsCancelled, Opinion
from spanfill.engine.models.wrapper import CONSULT, WRITE

# Chosen, not fitted.
_BEYOND_ADVICE = 0.9  # the partner is not asked about a guess this sure
_JUDGED = 4  # candidates of the denoiser
_SURE_LINE = 0.5  # from this confidence on, a block has to start with the best line
_BLOCK_LINES, _BLOCK_TOKENS = 24, 128  # that the partner writes
_BLOCK_ENDS = 5  # of each block, that it then judges
_LINE_WEIGHT = 6.0  # nats for a block that starts with the best line, times that line's confidence
_OWN_WEIGHT = 0.3  # of a block's own log probability, beside that of the code below it


def complete(tasks: Sequence[CompletionTask], cancelled: IsCancelled) -> list[Completion]:
    if not tasks:
        return []
    requests = [
        task.request(candidates=max(task.hole.candidates, _JUDGED * task.awaits_partner())) for task in tasks
    ]
    results = tasks[0].denoiser.fill(requests, cancelled)
    return [_finish(*each, cancelled) for each in zip(tasks, requests, results, strict=True)]


def _finish(
    task: CompletionTask, request: FillRequest, result: FillResult, cancelled: IsCancelled
) -> Completion:
    ranking, steps = Ranking(task, request.candidates), result.steps
    if request.max_tokens and (whole_line := whole_line_request(request)):
        (lines,) = task.denoiser.fill([replace(whole_line, poll=task.vote_without_tail.poll)], cancelled)
        ranking.add(fillings_of(lines.candidates, request.canvas.tail))
        steps += lines.steps
    ranking.add(result.candidates, is_voted=bool(result.likeliest_start) and not task.vote.is_bare)
    is_body = task.mask.region.kind == "body"
    is_sure = ranking.wants_nothing or any(
        best.confidence >= _BEYOND_ADVICE for best in ranking.suggestions()[:1]
    )
    block = None
    if task.awaits_partner() and request.max_tokens and (is_body or not is_sure):
        asked = _consultation(task, ranking.fillings(), min(ConsultRequest.max_tokens, request.max_tokens))
        ranking.hear(task.ask_partner(CONSULT, asked, cancelled) or [])
        if task.hole.max_lines != 1 and not request.canvas.tail.strip():
            block = _block(task, ranking, cancelled)
    completion = replace(ranking.completion(block), steps=steps, truncated=_was_cut_off(result))
    if completion.show or ranking.wants_nothing or task.silence:
        return completion
    typed, likeliest = request.canvas.typed, result.likeliest_start
    evidence = Evidence(typed, likeliest, None, task.draft, 0.0, task.calibration, task.vote.is_bare)
    offer = best_offer(evidence, task)
    is_start = offer and completion.text.startswith(text := offer.suggestion.text) and completion.text != text
    return replace(completion, start=offer.suggestion if offer and is_start else None)


def _consultation(task: CompletionTask, texts: Sequence[str], max_tokens: int) -> ConsultRequest:
    request = task.partners_request()
    return ConsultRequest(request.canvas, tuple(texts), max_tokens, request.context_tokens)


def _block(task: CompletionTask, ranking: Ranking, cancelled: IsCancelled) -> Suggestion | None:
    """The partner's block that leads best into the code below. None if the best line alone does."""
    line = next(iter(ranking.fillings()), "")
    sure = next((one.confidence for one in ranking.suggestions()), 0.0)
    # A line that opens a block, such as `if err != nil {`, loses on its own. So it also starts afresh.
    may_grow = not task.settings.partner_is_server  # the line may be a copy of a secret in this file
    afresh = _written_after("", task, cancelled) if sure < _SURE_LINE or not may_grow else {}
    blocks = {text: chance for text, chance in afresh.items() if "\n" in text or not line}
    if line and may_grow and not any(text.startswith(f"{line}\n") for text in blocks):
        grown = {text: sure * chance for text, chance in _written_after(line, task, cancelled).items()}
        blocks = grown | blocks
    if not blocks.keys() - {line}:
        return None
    if task.hole.starts_line and (task.mask.region.kind == "body" or not task.hole.suffix.strip()):
        blocks = {text: chance for text, chance in blocks.items() if not _is_start_of_another(text, blocks)}
    elif line and ranking.is_finished_by(line):
        blocks = {line: sure} | blocks
    best = next(iter(blocks))
    if len(blocks) > 1:
        opinions = task.ask_partner(CONSULT, _consultation(task, list(blocks), 0), cancelled) or []
        best = max(opinions, key=lambda one: _merit(one, line, sure)).text if opinions else line
    if best == line:
        return None
    return Suggestion(task.mask.in_file(best), blocks[best], blocks[best] >= least_confidence(best))


def _written_after(start: str, task: CompletionTask, cancelled: IsCancelled) -> dict[str, float]:
    """`start` with each number of the partner's next lines, and the probability of those lines.

    Only verified texts count. If some of them finish the code, the others are left out.
    """
    hole, mask = task.hole, task.mask
    lines = hole.max_lines and hole.max_lines - start.count("\n")
    limits = {"max_lines": lines or _BLOCK_LINES, "max_tokens": min(hole.max_tokens, _BLOCK_TOKENS)}
    written = task.ask_partner(WRITE, task.after(mask.in_file(start)).partners_request(**limits), cancelled)
    if written is None:
        return {}
    ends = [(0, 0.0), *(mark for mark in written.marks if written.text[mark[0] :].startswith("\n"))]
    ends += written.marks[-1:] if written.finished else ()
    found: dict[bool, dict[str, float]] = {True: {}, False: {}}
    for size, value in ends:
        with contextlib.suppress(Rejected):
            if text := mask.fit(start + written.text[:size]):
                found[task.verify(text)].setdefault(text, math.exp(value))
    texts = list((found[True] or found[False]).items())
    return dict([*texts[: _BLOCK_ENDS - 1], *texts[-1:]])


def _is_start_of_another(text: str, others: Iterable[str]) -> bool:
    return any(other.startswith(f"{text}\n") for other in others)


def _merit(opinion: Opinion, line: str, sure: float) -> float:
    has_line = f"{opinion.text}\n".startswith(f"{line}\n")
    return opinion.lead_in + _OWN_WEIGHT * opinion.score.log_probability + _LINE_WEIGHT * sure * has_line


def _was_cut_off(result: FillResult) -> bool:
    best = max(result.candidates, key=lambda candidate: candidate.log_probability, default=None)
    return best is not None and not best.finished

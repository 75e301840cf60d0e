"""Decides which change to try next."""

import math
import time
from collections.abc import Callable, Iterator

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.repairs.check.mutations import mutations
from spanfill.engine.repairs.check.refills import Refills
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.check.suspects import Suspect
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.text.edits import apply_edits
from spanfill.engine.text.whitespace import to_canvas_whitespace

# Of the time left; chosen, not fitted. Most slips fall to a likely mutation sooner than the model could load.
_SHARE_BEFORE_MODEL = 0.2


def candidates(
    suspects: list[Suspect], infiller: Infiller | None, seconds_left: Callable[[], float]
) -> Iterator[tuple[Source, Proposal]]:
    """Distinct changes that parse."""
    seen = {(suspect.source.path, hash(suspect.source.text)) for suspect in suspects}
    for source, change in _in_order(suspects, infiller, seconds_left):
        if seconds_left() <= 0:
            return
        if (key := (source.path, hash(apply_edits(source.text, change.edits)))) not in seen:
            seen.add(key)
            (edit,) = change.edits
            mask = Mask.over(source.text, edit.start, edit.stop, source.language)
            if not mask.verify(to_canvas_whitespace(edit.text)).error:
                yield source, change


def _in_order(
    suspects: list[Suspect], infiller: Infiller | None, seconds_left: Callable[[], float]
) -> Iterator[tuple[Source, Proposal]]:
    queue = [  # the likeliest last
        (math.log(suspect.weight_at(change.edits[0].start)) - change.cost, (suspect.source, change))
        for suspect in suspects
        for change in mutations(suspect.source, suspect.scope)
    ]
    queue.sort(key=lambda entry: entry[0])
    model_time = seconds_left() * (1 - _SHARE_BEFORE_MODEL)
    while queue and (infiller is None or seconds_left() > model_time):
        yield queue.pop()[1]
    if infiller is None or not suspects:
        return
    refills = Refills(suspects, infiller, lambda: seconds_left() <= 0)
    queue.sort(key=lambda entry: entry[0] + math.log(refills.factor(*entry[1])))
    batches = refills.batches()
    spent = 1.0  # the two kinds take turns of equal length
    while True:
        until = time.monotonic() + spent
        while queue and time.monotonic() < until:
            yield queue.pop()[1]
        started = time.monotonic()
        if (batch := next(batches, None)) is None:
            break
        yield from ((batch[0], change) for change in batch[1])
        spent = time.monotonic() - started
    yield from (candidate for _, candidate in reversed(queue))

"""Decides which change to try next."""

import time
from collections.abc import Callable, Iterator

from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.repairs.check.mutations import mutations
from spanfill.engine.repairs.check.refills import Refills
from spanfill.engine.repairs.check.source import Change
from spanfill.engine.repairs.check.suspects import Suspect
from spanfill.engine.syntax.validity import added_error
from spanfill.engine.text.edits import apply_edits

# Of the time left. Most slips fall to a likely mutation sooner than the model could load.
_SHARE_BEFORE_MODEL = 0.2


def candidates(
    suspects: list[Suspect], infiller: Infiller | None, seconds_left: Callable[[], float]
) -> Iterator[Change]:
    """Distinct changes that parse."""
    sources = {suspect.source.path: suspect.source for suspect in suspects}
    seen = {(path, hash(source.text)) for path, source in sources.items()}
    for change in _in_order(suspects, infiller, seconds_left):
        if seconds_left() <= 0:
            return
        source, edit = sources[change.path], change.edit
        old, text = source.text, apply_edits(source.text, [edit])
        if (change.path, hash(text)) not in seen:
            seen.add((change.path, hash(text)))
            around = old[: edit.start], old[edit.start : edit.stop], edit.text, old[edit.stop :]
            if not added_error(*around, source.language):
                yield change


def _in_order(
    suspects: list[Suspect], infiller: Infiller | None, seconds_left: Callable[[], float]
) -> Iterator[Change]:
    queue = [
        (change.likelihood * _weight_at(suspect, change), suspect.source, change)
        for suspect in suspects
        for change in mutations(suspect.source, suspect.scope)
    ]
    queue.sort(key=lambda entry: entry[0])
    model_time = seconds_left() * (1 - _SHARE_BEFORE_MODEL)
    while queue and (infiller is None or seconds_left() > model_time):
        yield queue.pop()[2]
    if infiller is None or not suspects:
        return
    refills = Refills(suspects, infiller, lambda: seconds_left() <= 0)
    queue.sort(key=lambda entry: entry[0] * refills.factor(entry[1], entry[2]))
    batches = refills.batches()
    spent = 1.0  # the two kinds take turns of equal length
    while True:
        until = time.monotonic() + spent
        while queue and time.monotonic() < until:
            yield queue.pop()[2]
        started = time.monotonic()
        if (batch := next(batches, None)) is None:
            break
        yield from batch
        spent = time.monotonic() - started
    yield from (change for _, _, change in reversed(queue))


def _weight_at(suspect: Suspect, change: Change) -> float:
    return suspect.weights.get(suspect.source.row(change.edit.start)) or min(suspect.weights.values())

"""The search of syntax and schema repair: it mends one fault after another, and backs out of dead ends."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from spanfill.engine.errors import Unchecked
from spanfill.engine.models.interface import IsCancelled, stop_if
from spanfill.engine.repairs.result import Fix, Proposal
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.text.edits import Edit, apply_edits

MAX_STEPS = 200  # faults mended in one document
F = TypeVar("F")  # a fault, as the parser or the validator tells it


class Judge(Generic[F]):
    """Finds the faults of edited texts. Its budget is in characters parsed, and not in time."""

    def __init__(self, find: Callable[[str], list[F]], budget: int, cancelled: IsCancelled) -> None:
        self._find, self.budget, self.cancelled = find, budget, cancelled

    def faults(self, text: str) -> list[F]:
        stop_if(self.cancelled)
        self.budget -= len(text) + self.overhead
        return self._find(text)

    def faults_after(self, text: str, edits: Iterable[Edit]) -> list[F] | None:
        """None if the edits put the text beyond the parser."""
        try:
            return self.faults(apply_edits(text, edits))
        except Unchecked:
            return None

    @property
    def overhead(self) -> int:
        """What starting a parse costs."""
        return 500


@dataclass(frozen=True)
class RepairStep(Generic[F]):
    fix: Fix  # of the text that the step before left
    left: list[F]
    proposal: Proposal | None = None  # that the fix came from
    is_long_shot: bool = False


@dataclass(frozen=True)
class Progress(Generic[F]):
    revision: Revision
    faults: list[F]
    path: tuple[tuple["Progress[F]", RepairStep[F]], ...] = ()  # each step so far, after the state before it

    def after(self, step: RepairStep[F]) -> "Progress[F]":
        return Progress(self.revision.then(step.fix), step.left, (*self.path, (self, step)))

    @property
    def steps(self) -> list[RepairStep[F]]:
        return [step for _, step in self.path]


def search(
    start: Progress[F],
    judge: Judge[F],
    steps: Callable[[Progress[F]], Iterable[RepairStep[F]]],
    dead_ends: int,
) -> Progress[F] | None:
    """A state with no faults; or None, after so many `dead_ends` or once the judge's budget is spent.

    `steps` gives the best first, and is asked for another only once the last has led nowhere.
    """
    pending: list[Iterator[Progress[F]]] = [iter([start])]
    while pending and dead_ends >= 0:
        if (state := next(pending[-1], None)) is None:
            pending.pop()
            dead_ends -= 1
        elif not state.faults:
            return state
        # One step may undo another, as "Remove `)`" does "Insert `)`", and the two would go round for ever.
        elif all(state.revision.text != earlier.revision.text for earlier, _ in state.path):
            may_go_on = len(state.path) < MAX_STEPS and judge.budget > 0
            pending.append(map(state.after, steps(state) if may_go_on else ()))
    return None

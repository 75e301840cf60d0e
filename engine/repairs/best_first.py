"""The search of a repair that mends one fault after another."""

from collections.abc import Callable, Iterator
from typing import TypeVar

State = TypeVar("State")


def best_first(
    start: State, steps: Callable[[State], Iterator[State]], is_done: Callable[[State], bool], dead_ends: int
) -> State | None:
    """Takes the best step from each state, and backs out of at most so many `dead_ends`.

    `steps` gives the best first, and is asked for another only once the last has led nowhere.
    """
    path = [iter([start])]
    while path and dead_ends >= 0:
        if (state := next(path[-1], None)) is None:
            path.pop()
            dead_ends -= 1
        elif is_done(state):
            return state
        else:
            path.append(steps(state))
    return None

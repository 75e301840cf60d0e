"""Scores a model on a few easy holes. A wrong logit shift or a bad kernel raises no error; this finds it."""

import math
import time
from dataclasses import dataclass
from importlib.metadata import version

from spanfill.engine.models.interface import Candidate, Canvas, Denoiser, FillRequest
from spanfill.engine.models.supply.catalog import known_model
from spanfill.engine.models.supply.records import recall, remember
from spanfill.engine.text.lines import line_end, line_start

_TOPIC = "self-check"
_VERSION = 2
_CURSOR = "‸"
SURE_FROM = 0.4  # the probability from which the gate shows an uncalibrated model's line
# (name, code, the right filling). All but one are settled by what follows the cursor or by a pattern.
_HOLES = (
    (
        "an attribute",
        "class Point:\n    def __init__(self, x, y, z):\n        self.x = x\n        self.y = ‸\n"
        "        self.z = z\n",
        "y",
    ),
    (
        "a whole line",
        "class User:\n    def __init__(self, name, email, age):\n        self.name = name\n        ‸\n"
        "        self.age = age\n",
        "self.email = email",
    ),
    (
        "a returned name",
        "def squares(numbers):\n    result = []\n    for n in numbers:\n        result.append(n * n)\n"
        "    return ‸\n\n\nprint(squares([1, 2, 3]))\n",
        "result",
    ),
    (
        "a name before its value",
        "class User:\n    def __init__(self, name, email, age):\n        self.name = name\n"
        "        self.‸ = email\n        self.age = age\n",
        "email",
    ),
    (
        "half a word",
        'def main():\n    print("hello")\n\n\nif __name__ == "__ma‸\n    main()\n',
        'in__":',
    ),
    (
        "JavaScript",
        "function sum(items) {\n  let total = 0;\n  for (let i = 0; i < items.length; ‸) {\n"
        "    total += items[i];\n  }\n  return total;\n}\n",
        "i++",
    ),
    (
        "an argument",
        "def show(first, second, third):\n    print(first)\n    print(‸)\n    print(third)\n",
        "second",
    ),
    (
        "a call's argument",
        "class Color:\n    def __init__(self, red, green, blue):\n        self.red = clamp(red)\n"
        "        self.green = clamp(‸)\n        self.blue = clamp(blue)\n",
        "green",
    ),
)


@dataclass(frozen=True)
class CheckedHole:
    name: str
    expected: str
    written: str
    probability: float
    is_mid_line: bool
    ms: float

    @property
    def is_right(self) -> bool:
        return self.written.strip() == self.expected

    @property
    def counts(self) -> bool:
        """A right answer that the user would never be shown is no use."""
        return self.is_right and self.probability >= SURE_FROM


@dataclass(frozen=True)
class SelfCheck:
    outcomes: tuple[CheckedHole, ...]

    @property
    def passed(self) -> bool:
        """A model that is wired wrongly gets none right, and a sound one may miss a few.

        Holes in mid-line are laid out differently from those at a line's end, so each kind has to pass.
        """
        kinds = ([one.counts for one in self.outcomes if one.is_mid_line is mid] for mid in (False, True))
        return all(2 * sum(counted) >= len(counted) for counted in kinds)

    @property
    def summary(self) -> str:
        return f"{sum(one.counts for one in self.outcomes)} of {len(self.outcomes)} holes right and sure"


def check(denoiser: Denoiser) -> SelfCheck:
    outcomes = []
    for name, code, expected in _HOLES:
        before, after = code.split(_CURSOR)
        start, end = line_start(before), line_end(after)
        canvas = Canvas(before[:start], before[start:], after[:end], after[end:])
        started = time.monotonic()
        (result,) = denoiser.fill([FillRequest(canvas, max_lines=1, max_tokens=24)])
        ms, best = 1000 * (time.monotonic() - started), (*result.candidates, Candidate("", -math.inf))[0]
        probability = math.exp(best.log_probability) if best.finished else 0.0
        outcomes.append(CheckedHole(name, expected, best.text, probability, bool(canvas.tail), ms))
    return SelfCheck(tuple(outcomes))


def stored_verdict(model: str, device: str) -> bool | None:
    """Whether the model passed with this software, or None if it has not been checked."""
    verdict = recall(_TOPIC).get(_key(model, device))
    return verdict if isinstance(verdict, bool) else None


def store_verdict(model: str, device: str, report: SelfCheck) -> None:
    remember(_TOPIC, _key(model, device), report.passed)


def _key(model: str, device: str) -> str:
    known = known_model(model)
    adapter = f", adapter of {known.adapter.stat().st_mtime:.0f}" if known and known.adapter.exists() else ""
    software = f"spanfill {version('spanfill')}, torch {version('torch')}"
    return f"check {_VERSION} of {model} on {device}, {software}{adapter}"

"""Scores a model on a few easy holes. A wrong logit shift or a bad kernel raises no error; this finds it."""

import time
from dataclasses import dataclass
from importlib.metadata import version

from spanfill.engine.models.interface import Canvas, Denoiser, FillRequest
from spanfill.engine.models.supply.catalog import known_model
from spanfill.engine.models.supply.records import recall, remember
from spanfill.engine.text.lines import line_end, line_start

_TOPIC = "self-check"
_CURSOR = "‸"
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
        "a name used below",
        "def total(prices):\n    amount = 0\n    for ‸ in prices:\n        amount += price\n"
        "    return amount\n",
        "price",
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
)


@dataclass(frozen=True)
class CheckedHole:
    name: str
    expected: str
    written: str
    ms: float

    @property
    def is_right(self) -> bool:
        return self.written.strip() == self.expected


@dataclass(frozen=True)
class SelfCheck:
    outcomes: tuple[CheckedHole, ...]

    @property
    def passed(self) -> bool:
        """A model that is wired wrongly gets none right, and a sound one may miss a few."""
        return 2 * sum(outcome.is_right for outcome in self.outcomes) >= len(self.outcomes)

    @property
    def summary(self) -> str:
        return f"{sum(outcome.is_right for outcome in self.outcomes)} of {len(self.outcomes)} holes right"


def check(denoiser: Denoiser) -> SelfCheck:
    outcomes = []
    for name, code, expected in _HOLES:
        before, after = code.split(_CURSOR)
        start, end = line_start(before), line_end(after)
        canvas = Canvas(before[:start], before[start:], after[:end], after[end:])
        started = time.monotonic()
        (result,) = denoiser.fill([FillRequest(canvas, max_lines=1, max_tokens=24)])
        written = result.candidates[0].text if result.candidates else ""
        outcomes.append(CheckedHole(name, expected, written, 1000 * (time.monotonic() - started)))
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
    return f"{model} on {device}, spanfill {version('spanfill')}, torch {version('torch')}{adapter}"

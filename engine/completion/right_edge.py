"""Heals a hole's right edge. A model reads `otal / n` badly, but writes `return total / n` well.

So where code follows the cursor, the model also writes the line without seeing that code, and what ends in
it is a filling.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from spanfill.engine.models.interface import Candidate, FillRequest

# Chosen, not fitted.
_CANDIDATES = 4
_UNSEEN = 0.03  # the probability of the lines that end in the tail, and that the search did not find


def whole_line_request(request: FillRequest) -> FillRequest | None:
    """None if only closers follow: an editor may have added them, so they need not be the line's end."""
    canvas = request.canvas
    if not re.search(r"\w", canvas.tail) or not canvas.suffix.startswith("\n"):
        return None
    return replace(request, canvas=replace(canvas, tail=""), candidates=_CANDIDATES, drafts=())


def fillings_of(lines: Sequence[Candidate], tail: str) -> list[Candidate]:
    tail = tail.rstrip()
    fitting = [line for line in lines if line.finished and line.text.endswith(tail)]
    total = math.log(_UNSEEN + sum(math.exp(line.log_probability) for line in fitting))
    return [Candidate(line.text.removesuffix(tail), line.log_probability - total) for line in fitting]

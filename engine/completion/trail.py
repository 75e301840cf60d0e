"""What the partner has read and written for one editor. Later keys use it without waiting for the partner."""

from dataclasses import dataclass, field, replace

from spanfill.engine.completion.hole import Hole
from spanfill.engine.models.interface import Candidate, Passage
from spanfill.engine.text.lines import line_end
from spanfill.engine.text.whitespace import to_canvas_whitespace

_COMPARED = 300  # characters on either side of the cursor that have to be unchanged
_DOUBT_LEFT = 0.3  # of a token's surprise, once the user has typed its start. Chosen, not fitted


@dataclass
class Trail:
    passages: dict[bool, tuple[Passage, ...]] = field(default_factory=dict)  # by whether they are redacted
    _written: tuple[str, str, Candidate] | None = None  # the text above, the lines below, and the block

    def keep(self, hole: Hole, block: Candidate) -> None:
        self._written = _above(hole, _COMPARED), _below(hole), block

    def rest_of_block(self, hole: Hole) -> Candidate | None:
        """The part that the user has yet to type, with probabilities given the part that is typed."""
        if self._written is None:
            return None
        above, below, block = self._written
        now = _above(hole, _COMPARED + len(block.text))
        sizes = range(len(block.text))
        typed = next((size for size in sizes if now.endswith(above + block.text[:size])), None)
        if typed is None or below != _below(hole):
            return None
        size, settled = max(mark for mark in ((0, 0.0), *block.marks) if mark[0] <= typed)
        ahead = [(stop - typed, value) for stop, value in block.marks if stop > typed]
        if ahead and block.text[size:typed].strip():
            settled += (1 - _DOUBT_LEFT) * (ahead[0][1] - settled)
        marks = tuple((stop, value - settled) for stop, value in ahead)
        return replace(
            block, text=block.text[typed:], log_probability=block.log_probability - settled, marks=marks
        )


def _above(hole: Hole, size: int) -> str:
    """Tabs become spaces only at a line's start, so more is converted than is kept."""
    return to_canvas_whitespace(hole.prefix[-3 * size :])[-size:]


def _below(hole: Hole) -> str:
    start = line_end(hole.suffix)
    return hole.suffix[start : start + _COMPARED]

"""What a denoiser is given."""

from dataclasses import dataclass

# An adapter works only with the canvas and token layout that it was trained on.
CANVAS_VERSION = 1


@dataclass(frozen=True)
class Canvas:
    """Reads `prefix + typed + HOLE + tail + suffix`, with LF line ends and indentation in spaces.

    `definitions`, `prefix` and `suffix` are the context. They stay the same while the user types along
    a line, so the denoiser encodes them once a line.
    """

    prefix: str  # up to the start of the cursor's line
    typed: str  # from there to the cursor
    tail: str  # from the cursor to the end of its line
    suffix: str  # from that line break on
    definitions: str = ""  # retrieved from elsewhere, the most useful first
    pinned: tuple[int, ...] = ()  # lines of `prefix` to keep when it is cut, the most useful first

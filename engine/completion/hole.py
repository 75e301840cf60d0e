"""A request for a completion, and its answer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spanfill.engine.index.texts import Elsewhere
from spanfill.engine.text.lines import line_start


@dataclass(frozen=True)
class Hole:
    """`prefix + text + suffix` is the result. A caller may pass whole files, or any large window of one."""

    prefix: str
    suffix: str
    language: str  # an LSP language id
    max_lines: int | None = None
    max_tokens: int = 128
    explicit: bool = False  # asked for by the user: no time limit, and not silenced in comments or strings
    candidates: int = 1  # how many distinct suggestions to look for
    head: str = ""  # the start of the file, for its imports, if `prefix` does not reach back that far
    elsewhere: Elsewhere | None = field(default=None, compare=False)  # the workspace's other files, to vote
    path: Path | None = None  # the partner is told the file's name
    # "in time" is at a line's start, within `time_limit_ms`. By default an explicit request always waits.
    # "for a block" is at a line's start, and where the denoiser has written the line to its end.
    awaits_partner: Literal["always", "for a block", "in time", "never"] | None = None

    @property
    def starts_line(self) -> bool:
        return not self.prefix[line_start(self.prefix) :].strip()


@dataclass(frozen=True)
class Suggestion:
    text: str  # to insert at the cursor, in the file's own indentation and line endings
    confidence: float  # the chance that it is right
    show: bool  # whether an editor would display it unasked
    endings: tuple[str, ...] = ()  # each comes after a tab stop, such as the `)` that closes `print(`


@dataclass(frozen=True)
class Completion:
    text: str = ""  # the best guess; empty if that is to add nothing, or if nothing passed the checks
    confidence: float = 0.0
    show: bool = False
    suggestions: tuple[Suggestion, ...] = ()  # verified, distinct and not empty; the best first
    reason: str = ""  # why nothing is shown; holds none of the user's text
    checked: bool = True  # False if the language has no working grammar
    truncated: bool = False  # True if a limit stopped the likeliest filling before its end
    steps: int = 0
    ms: float = 0.0
    start: Suggestion | None = None  # the sure start of the line, if an editor would show that unasked

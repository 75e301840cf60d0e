"""The line between the caller's side and the model's. Only plain, JSON-shaped data crosses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from spanfill.engine.errors import Cancelled, ModelError, UnusableDraft

# An adapter works only with the canvas and token layout that it was trained on.
CANVAS_VERSION = 1
Effort = Literal["low", "normal", "high"]
IsCancelled = Callable[[], bool]
Stage = Literal["downloading", "loading", "notice"]
Progress = Callable[
    [Stage, str, float | None], None
]  # a message for the user, and the fraction done if known


@dataclass(frozen=True)
class Passage:
    """A few lines from elsewhere in the project that are like the code at the cursor."""

    path: str
    text: str


@dataclass(frozen=True)
class Canvas:
    """Reads `prefix + typed + HOLE + tail + suffix`, with LF line ends and indentation in spaces.

    `prefix` and `suffix` are the context. They stay the same while the user types along
    a line, so the denoiser encodes them once a line.
    """

    prefix: str  # up to the start of the cursor's line
    typed: str  # from there to the cursor
    tail: str  # from the cursor to the end of its line
    suffix: str  # from that line break on
    pinned: tuple[int, ...] = ()  # lines of `prefix` to keep when it is cut, the most useful first
    # For the partner, and a denoiser that `reads_passages`.
    passages: tuple[Passage, ...] = ()
    path: str = ""
    line_comment: str = ""  # the language's mark, for a line that names a path


class OutOfMemory(ModelError):
    """A model or a pass does not fit in the device's memory."""


class CutOff(UnusableDraft):
    def __init__(self) -> None:
        super().__init__("the model's draft was cut off before its end; try fewer lines")


def never() -> bool:
    return False


def stop_if(cancelled: IsCancelled) -> None:
    if cancelled():
        raise Cancelled("the request was cancelled")


def no_progress(stage: Stage, message: str, fraction: float | None) -> None:
    pass


@dataclass(frozen=True)
class ModelChoice:
    model: str = "auto"  # a name, a hub id or a folder
    adapter: str = ""  # a file; empty for the one that ships with the model
    device: str = "auto"
    threads: int = 0
    context_cache: bool = True  # matters only for models whose cache is approximate
    partner: str = "none"  # "auto", "none", a name, a hub id or a folder


@dataclass(frozen=True)
class ModelInfo:
    name: str
    device: str
    dtype: str
    calibration: dict[str, float] = field(default_factory=dict)  # of its confidence; empty if never fitted
    can_chat: bool = False
    offer: str = ""  # a model that `auto` would rather run, once the user agrees to download it
    context_tokens: int = 384  # its window, unless the settings name another
    has_stand_ins: bool = False  # with a time limit, it may answer before the place's own context is encoded
    reads_passages: bool = False
    partner: str = ""  # the causal model that can be consulted now, if any
    partner_is_coming: bool = False  # `auto` is still fetching or loading one
    can_draft: bool = False  # a partner or an endpoint takes those chats that have a `draft`
    memory_bytes: int = 0  # that loading it and its partner took, in main memory and on the device


@dataclass(frozen=True)
class TokenVotes:
    """What the repository has after one start of a filling."""

    words: tuple[str, ...] = ()  # a line break stands for the end of the line or of the filling
    weights: tuple[tuple[float, ...], ...] = ()  # of each word, in each of the ways that votes are counted
    totals: tuple[float, ...] = ()  # with the words that are left out
    goes_on: float = 0.0  # the chance that more lines are missing, if this one ends here
    rest: str = ""  # of the line, if enough matches agree on it


# Gives the votes after each start. It stays with the caller, whom the resident engine asks on every pass.
Poll = Callable[[Sequence[str]], list[TokenVotes]]


@dataclass(frozen=True)
class FillRequest:
    canvas: Canvas
    max_lines: int | None = None
    max_tokens: int = 128
    effort: Effort = "normal"
    candidates: int = 1  # how many distinct fillings to look for; more may come back
    time_limit_ms: int | None = None  # when it passes, the answer is what there is by then
    context_tokens: int = 384
    drafts: tuple[str, ...] = ()  # likely fillings, to be checked rather than written step by step
    rejected: tuple[str, ...] = ()  # fillings that failed verification, to be steered round
    min_probability: float = 0.0  # a filling may be left unfinished once it is less likely than this
    poll: Poll | None = None
    transient: bool = False  # its context is not kept, so it pushes out none that a key will need


@dataclass(frozen=True)
class Candidate:
    """A filling of the hole, in the canvas's whitespace."""

    text: str
    log_probability: float  # of the text and of its ending there
    line_log_probabilities: tuple[float, ...] = ()  # of the text up to each of its line breaks
    finished: bool = True  # False if a limit stopped it in the middle of a line
    marks: tuple[tuple[int, float], ...] = ()  # (length, log probability) of the text up to each token's end


@dataclass(frozen=True)
class FillResult:
    candidates: tuple[Candidate, ...]  # the likeliest first
    steps: int = 0
    likeliest_start: Candidate | None = None  # the best token at each step, as far as the search went


@dataclass(frozen=True)
class ScoreRequest:
    """Asks how likely each text is as the whole filling of one hole. The texts share one context pass."""

    canvas: Canvas
    texts: tuple[str, ...]
    context_tokens: int = 384


@dataclass(frozen=True)
class Score:
    log_probability: float  # of the text and of its ending there
    tokens: tuple[tuple[int, int, float], ...] = ()  # (start, stop, log probability); offsets in the text


@dataclass(frozen=True)
class ConsultRequest:
    """Asks the partner for lines of its own, and its opinion of those and of `texts` (the best first)."""

    canvas: Canvas
    texts: tuple[str, ...]
    max_tokens: int = 48  # of each of its own fillings; with 0 it only judges
    context_tokens: int = 384


@dataclass(frozen=True)
class Opinion:
    text: str
    score: Score  # of the text, the canvas's tail and the line break, given what is typed
    lead_in: float  # the log probability of the first tokens below, after that
    is_own: bool = False  # the partner wrote this text itself


@dataclass(frozen=True)
class ChatMessage:
    role: str  # "system", "user" or "assistant"
    content: str


@dataclass(frozen=True)
class DraftFrame:
    """A model that can be steered starts its reply with `opening`, and stops after `closing`."""

    opening: str
    closing: str


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[ChatMessage, ...]
    max_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0
    draft: DraftFrame | None = None  # with it, a reply that is not finished raises CutOff


class Denoiser(Protocol):
    """Calls may come from any thread. Each raises Cancelled between steps once `cancelled()` is true."""

    @property
    def info(self) -> ModelInfo: ...

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        """The requests share passes. One with `max_tokens` 0 only encodes its context for later."""

    def score(
        self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never
    ) -> list[list[Score]]: ...

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        """The assistant's reply. Raises InputError unless `info.can_chat` or `info.can_draft` allows it."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Runs the tokenizer only."""


class Partnered(Protocol):
    """What a denoiser can also do while its `info.partner` is set."""

    def write(self, request: FillRequest, cancelled: IsCancelled = never) -> Candidate:
        """The likeliest token at each step, from the cursor on, until the text meets the code below.

        It takes no notice of the canvas's tail. With `max_tokens` 0 it only reads the prompt, for later.
        """

    def consult(self, request: ConsultRequest, cancelled: IsCancelled = never) -> list[Opinion]:
        """One for each of the texts in order, then one for each filling of its own that is new.

        A server gives none if it has no line of its own.
        """

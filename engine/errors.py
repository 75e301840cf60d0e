"""The errors that callers are meant to catch."""

from enum import Enum, auto


class SpanfillError(Exception):
    """A failure whose message names the cause and is fit to show a user as it is."""


class InputError(SpanfillError):
    """The request, a file or a setting is wrong. Other requests are unaffected."""


class SkipCause(Enum):
    FOREIGN = auto()  # a template, a dialect, macros, or another language than its name says
    NOT_TEXT = auto()
    NO_PARSER = auto()
    CONFLICT = auto()
    OVER_LIMIT = auto()
    PARSER_FAILED = auto()

    @property
    def fails_a_run(self) -> bool:
        """Skipping what is not ours to check is no failure. Skipping what should have been checked is."""
        return self in (SkipCause.CONFLICT, SkipCause.OVER_LIMIT, SkipCause.PARSER_FAILED)


class Unchecked(InputError):
    """A text cannot be judged, so it is neither valid nor broken."""

    def __init__(self, cause: SkipCause, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause

    def __str__(self) -> str:
        return str(self.args[1])


class SchemaError(InputError):
    """A JSON Schema is at fault, and not the document that is checked against it."""


class UnusableDraft(InputError):
    """What a chat model wrote for a rewrite cannot be used."""


class ModelError(SpanfillError):
    """A model or an adapter cannot be found, downloaded, loaded or run."""


class Cancelled(SpanfillError):
    """The caller withdrew the request."""

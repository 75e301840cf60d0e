"""The errors that callers are meant to catch."""


class SpanfillError(Exception):
    """A failure whose message names the cause and is fit to show a user as it is."""


class InputError(SpanfillError):
    """The request, a file or a setting is wrong. Other requests are unaffected."""


class ModelError(SpanfillError):
    """A model or an adapter cannot be found, downloaded, loaded or run."""


class Cancelled(SpanfillError):
    """The caller withdrew the request."""

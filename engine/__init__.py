"""Text and offsets in, dataclasses out. `fill` and `repair` are the public Python API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spanfill.engine.api import Completion, Repair, SpanfillError, fill, repair

__all__ = ["Completion", "Repair", "SpanfillError", "fill", "repair"]


def __getattr__(name: str) -> object:
    # Every import of a sub-package passes through here, and must not pay for the whole engine.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("spanfill.engine.api"), name)

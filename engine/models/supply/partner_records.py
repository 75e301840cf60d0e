"""What `auto` has learnt about each partner, so that no start pays for it again. Imports no torch."""

import time
from importlib.metadata import version

from spanfill.engine.models.supply.catalog import KnownModel
from spanfill.engine.models.supply.records import recall, remember

_FETCHES, _CHECKS = "partner-fetches", "partner-checks"
_RETRY_SECONDS = 3 * 24 * 3600  # chosen, not fitted


def fetch_failed_lately(partner: KnownModel) -> bool:
    when = recall(_FETCHES).get(partner.name)
    return isinstance(when, float) and 0 <= time.time() - when < _RETRY_SECONDS


def note_failed_fetch(partner: KnownModel) -> None:
    remember(_FETCHES, partner.name, time.time())


def passed_check(partner: KnownModel, device: str) -> bool | None:
    """None if it has not been checked there, with this software."""
    entry = recall(_CHECKS).get(partner.name)
    verdict = entry.get(_setup(device)) if isinstance(entry, dict) else None
    return verdict if isinstance(verdict, bool) else None


def note_check(partner: KnownModel, device: str, passed: bool) -> None:
    remember(_CHECKS, partner.name, {_setup(device): passed})


def forget_check(partner: KnownModel) -> None:
    remember(_CHECKS, partner.name, {})


def _setup(device: str) -> str:
    return f"{device}, spanfill {version('spanfill')}, torch {version('torch')}"

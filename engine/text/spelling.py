"""The one measure of a misspelling: how many slips of the hand lie between two names."""

import itertools
import re
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

# Chosen, not fitted.
_SLIPS_BY_LENGTH = ((12, 3), (7, 2), (3, 1))  # a name of so many letters may be so many slips from another
_RECASED = 0.8  # what another letter case, or other underscores, count as
_SHORTEST_WORD = 4  # most shorter words are one letter from another
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+")


def slips_between(typed: str, name: str) -> float | None:
    """Lost, added, wrong or swapped letters. None if the names are the same, or too far apart."""
    if typed == name:
        return None
    if _folded(typed) == _folded(name):
        return _RECASED
    longer = max(len(typed), len(name))
    most = next((slips for length, slips in _SLIPS_BY_LENGTH if longer >= length), int(typed == name[::-1]))
    slips = min(OSA.distance(typed, name), OSA.distance(_folded(typed), _folded(name)) + _RECASED)
    return slips if slips <= most else None


def near_names(typed: str, names: Iterable[str]) -> dict[str, float]:
    """Those that `typed` may be a misspelling of, each with its slips, the nearest first."""
    most = _SLIPS_BY_LENGTH[0][1]
    close = process.extract_iter(
        typed, list(names), scorer=OSA.distance, processor=_folded, score_cutoff=most
    )
    found = [(slips, name) for name, *_ in close if (slips := slips_between(typed, name))]
    return {name: slips for slips, name in sorted(found)}


def is_typo(typed: str, name: str) -> bool:
    """Stricter: the names differ by case, or by one slip inside one word of some length.

    So `row1` and `row2` are two names, and so are `to_x` and `to_y`, or `item` and `items`.
    """
    if min(len(typed), len(name)) < _SHORTEST_WORD or (slips := slips_between(typed, name)) is None:
        return False
    words = itertools.zip_longest(_WORD.findall(typed), _WORD.findall(name), fillvalue="")
    changed = [sorted(pair, key=len) for pair in words if pair[0] != pair[1]]
    if slips != 1 or len(changed) != 1:
        return slips == _RECASED
    shorter, longer = changed[0]
    return len(longer) >= _SHORTEST_WORD and (shorter + longer).isalpha() and longer != shorter + "s"


def subwords_of(text: str) -> list[str]:
    """`parseHTTPDate_v2` gives parse, http, date and v."""
    return [word.lower() for word in _WORD.findall(text) if not word.isdigit()]


def misspells(typed: str, keyword: str) -> bool:
    """As `improt` does `import`. Short words are near each other by chance, so `foo` is no `for`."""
    is_short = max(len(typed), len(keyword)) < _SHORTEST_WORD
    is_shuffled = sorted(typed.lower()) == sorted(keyword.lower())
    return is_shuffled or (not is_short and slips_between(typed, keyword) is not None)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()

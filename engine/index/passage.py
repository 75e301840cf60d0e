"""A file's text as the vote reads it: no indentation, no blank lines, and for other files no secrets."""

import re

from spanfill.engine.index.text_table import BARRIER
from spanfill.engine.text.whitespace import to_plain

_LONGEST_LINE = 240  # longer ones are data or minified code; chosen, not fitted
_CUT = BARRIER.decode()
_RANDOM_RUN = re.compile(r"(?<![A-Za-z\d+/_-])[A-Za-z\d+/_-]{16,}")
_CHANGE_OF_KIND = re.compile(r"\d[A-Za-z]|[A-Za-z]\d|[A-Z][a-z]?[A-Z][a-z]?(?=[A-Z])")
_RANDOM_CHANGES = 4  # `sha256_of_utf8Text` has three
_KEY_START = re.compile(r"(?:[sprw]k[-_]|gh[pousr]_|github_pat_|glpat-|xox\w-|hf_|npm_|A[KS]IA|AIza|eyJ)")
_NAMED_SECRET = re.compile(
    r"""(?:passw(?:or)?d|passphrase|pwd|secret|token|credential|(?:api|access|private|auth|signing)[-_]?key)
    \w{0,20}["'\]]{0,2}(?:[ ]?:[ ]?[\w&'\[\]| ]{1,20}?)?[ ]?(?::?=|:|=>|(?<=["']),|\()
    [ ]?[bfru]?["'`]([^"'`\n]{6,})
    |(?:bearer|basic)[ ]([\w.+/=-]{12,})
    |://[^\s/:@]*:([^\s/@]+)@""",
    re.VERBOSE,
)
_SMALL = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")  # keeps every offset


def lines_of(text: str) -> list[str]:
    lines = filter(None, map(str.strip, to_plain(text).removeprefix("\ufeff").split("\n")))
    return [line if len(line) <= _LONGEST_LINE and "\ufffd" not in line else _CUT for line in lines]


def passage_of(text: str) -> bytes:
    """Starts and ends with a line break."""
    return "\n".join(["", *lines_of(text), ""]).encode()


def shared_passage_of(text: str) -> bytes:
    """With a barrier in the place of each string that looks like a key, a token or a password."""
    plain = "\n".join(["", *lines_of(text), ""])
    spans = [found.span(found.lastindex or 0) for found in _NAMED_SECRET.finditer(plain.translate(_SMALL))]
    spans += [found.span() for found in _RANDOM_RUN.finditer(plain) if _looks_random(found[0])]
    kept, at = [], 0
    for start, stop in sorted(spans):
        kept.append(plain[at:start])
        at = max(at, stop)
    return _CUT.join([*kept, plain[at:]]).encode()


def _looks_random(run: str) -> bool:
    return bool(_KEY_START.match(run)) or len(_CHANGE_OF_KIND.findall(run)) >= _RANDOM_CHANGES

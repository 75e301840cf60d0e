"""Masks a range that the user or another tool chose, and offers fillings that keep the code parsing."""

import difflib
import math
import re

from spanfill.engine.canvas.build import build_canvas
from spanfill.engine.canvas.indentation import to_canvas_whitespace, to_file_whitespace
from spanfill.engine.diffusion.interface import Denoiser, FillRequest, IsCancelled, ScoreRequest
from spanfill.engine.errors import InputError
from spanfill.engine.repairing.result import Edit, Fix
from spanfill.engine.settings import Settings
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.validity import added_error

MAX_MASKED = 2_000  # characters
_MAX_OFFERS = 4
_MAX_HINTS = 5
_NEARBY = 20_000  # characters either way in which similar names are looked for
_NAME = re.compile(r"(?:[^\W\d]|\$)[\w$]*")
_QUOTED_NAME = re.compile(r"[`'\"‘]((?:[^\W\d]|\$)[\w$]*)[`'\"’]")


def masked_range(text: str, start: int, stop: int) -> tuple[int, int]:
    """Without the whitespace at its ends. An empty range means the name that it touches, if there is one."""
    if not 0 <= start <= stop <= len(text):
        raise InputError(f"the range {start}..{stop} is not within the text's {len(text)} characters")
    if stop - start > MAX_MASKED:
        raise InputError(
            f"the selection has {stop - start:,} characters; at most {MAX_MASKED:,} can be refilled"
        )
    old = text[start:stop]
    if old.strip("\ufeff \t\r\n"):
        return stop - len(old.lstrip("\ufeff \t\r\n")), start + len(old.rstrip(" \t\r\n"))
    names = _NAME.finditer(text, max(0, start - 100), stop + 100)
    return next((name.span() for name in names if name.start() <= start <= name.end()), (start, start))


def refill(
    text: str,
    language: Language,
    span: tuple[int, int],
    message: str,
    denoiser: Denoiser | None,
    settings: Settings,
    cancelled: IsCancelled,
) -> list[Fix]:
    """The best first. With no denoiser, only similar names are offered. None is safe: all are guesses."""
    prefix, old, suffix = text[: span[0]], text[span[0] : span[1]], text[span[1] :]
    hints = _similar_names(prefix[-_NEARBY:] + " " + suffix[:_NEARBY], old, message)
    weights = dict(hints)
    if denoiser:
        canvas = build_canvas(prefix, suffix, language, settings.context_tokens)
        masked = to_canvas_whitespace(old)
        request = FillRequest(
            canvas,
            max_lines=masked.count("\n") + 1 + 2 * ("\n" in masked),
            max_tokens=min(512, 24 + len(old)),
            effort=settings.effort,
            candidates=_MAX_OFFERS + 1,
            context_tokens=settings.context_tokens,
            rejected=(masked,) if masked else (),
        )
        candidates = denoiser.fill([request], cancelled)[0].candidates
        chances = {c.text: math.exp(c.log_probability) for c in candidates if c.finished}
        if hints:
            scores = denoiser.score([ScoreRequest(canvas, tuple(hints), settings.context_tokens)], cancelled)[
                0
            ]
            chances |= {
                name: math.exp(score.log_probability) for name, score in zip(hints, scores, strict=True)
            }
        # A slip of the fingers is likelier than another name altogether.
        weights = {new: chance * (1 + 100 * hints.get(new, 0.0)) for new, chance in chances.items()}
    total = max(1.0, sum(weights.values()))
    fixes: dict[str, Fix] = {}
    for filling, weight in sorted(weights.items(), key=lambda item: -item[1]):
        new = to_file_whitespace(filling.rstrip(), prefix, suffix, language)
        is_new = new.strip() and new.split() != old.split() and new not in fixes
        if is_new and len(fixes) < _MAX_OFFERS and not added_error(prefix, old, new, suffix, language):
            fixes[new] = Fix(f"Replace with `{_summary(new)}`", (Edit(*span, new),), False, weight / total)
    return list(fixes.values())


def _similar_names(context: str, old: str, message: str) -> dict[str, float]:
    """With how alike each is, from 0 to 1. A name that the message suggests counts as wholly alike."""
    if not _NAME.fullmatch(old):
        return {}
    names = sorted(set(_NAME.findall(context)) - {old})
    close = difflib.get_close_matches(old, names, _MAX_HINTS, 0.7)
    hints = {name: difflib.SequenceMatcher(None, old, name).ratio() ** 4 for name in close}
    suggestion = re.search(r"(?i)did you mean|similar name|perhaps you meant", message)
    suggested = _QUOTED_NAME.findall(message, suggestion.end()) if suggestion else []
    return hints | {name: 1.0 for name in suggested[:_MAX_HINTS] if name != old}


def _summary(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= 60 else words[:57] + "..."

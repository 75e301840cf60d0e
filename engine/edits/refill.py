"""Masks a range that the user or another tool chose, and offers fillings that parse and clearly beat it."""

import difflib
import math
import re
from collections import defaultdict
from dataclasses import dataclass

from spanfill.engine.errors import InputError, SpanfillError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.models.canvas import Canvas
from spanfill.engine.models.interface import Denoiser, FillRequest, IsCancelled, Score, ScoreRequest
from spanfill.engine.repairs.result import Doubt, Edit, Fix
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.validity import added_error
from spanfill.engine.text.whitespace import to_canvas_whitespace, to_file_whitespace

MAX_MASKED = 2_000  # characters
_MAX_OFFERS = 4
_MAX_HINTS = 5
_MAX_QUOTED = 40  # characters of each side in a title
_NEARBY = 20_000  # characters either way in which similar names are looked for
_SLIP_ODDS = 100  # how much likelier a slip of the fingers is than another name altogether
# Chosen with modernbert-base, on lines of real code with and without a seeded bug. Odds alone are not enough:
# where the model has no idea, any short and common line beats the right one.
_MIN_ODDS = 100  # of a filling against the present text
_MIN_CHANCE = 0.3  # of what the model writes, in the hole that it is written for
_TOKEN = re.compile(r"\w+|\S")
_NAME = re.compile(r"(?:[^\W\d]|\$)[\w$]*")
_QUOTED_NAME = re.compile(r"[`'\"‘]((?:[^\W\d]|\$)[\w$]*)[`'\"’]")


class NothingBetter(SpanfillError):
    """No filling clearly beats the text that is there."""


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
    """The best first. None is safe: all are guesses. Raises NothingBetter.

    With no denoiser, only similar names are offered.
    """
    prefix, old, suffix = text[: span[0]], text[span[0] : span[1]], text[span[1] :]
    hints = _similar_names(prefix[-_NEARBY:] + " " + suffix[:_NEARBY], old, message)

    hole = _Hole(prefix, old, suffix, language)
    weights = hints = {name: likeness for name, likeness in hints.items() if hole.accepts(name)}
    if denoiser:
        weights = _Weigher(denoiser, settings, cancelled).winners(hole, hints, is_faulted=bool(message))
    total = max(1.0, sum(weights.values()))
    fixes: dict[str, Fix] = {}
    for filling, weight in sorted(weights.items(), key=lambda item: -item[1])[:_MAX_OFFERS]:
        new = hole.in_file(filling)
        fix = Fix(_title(old, new), (Edit(*span, new),), False, weight / total, doubt=Doubt.GUESS)
        fixes.setdefault(new, fix)
    return list(fixes.values())


@dataclass(frozen=True)
class _Hole:
    """`old` has the file's whitespace. Fillings have the canvas's."""

    prefix: str
    old: str
    suffix: str
    language: Language

    def in_file(self, filling: str) -> str:
        return to_file_whitespace(filling.rstrip(), self.prefix, self.suffix, self.language)

    def accepts(self, filling: str) -> bool:
        new = self.in_file(filling)
        return bool(new) and not added_error(self.prefix, self.old, new, self.suffix, self.language)


@dataclass(frozen=True)
class _Weigher:
    denoiser: Denoiser
    settings: Settings
    cancelled: IsCancelled

    def winners(self, hole: _Hole, hints: dict[str, float], is_faulted: bool) -> dict[str, float]:
        """The fillings that clearly beat the present text, with their weights. Empty if none parses."""
        canvas = build_canvas(hole.prefix, hole.suffix, hole.language, self.settings.context_tokens)
        present = to_canvas_whitespace(hole.old)
        written = {new: chance for new, chance in self._write(canvas, present).items() if hole.accepts(new)}
        if not present:
            return written
        scores = self._score(canvas, [present, *written, *hints])
        # An endpoint cannot score, and lets all texts tie. Then only what it wrote says anything.
        can_score = bool(scores[present].tokens) or len({s.log_probability for s in scores.values()}) > 1
        chances = {new: math.exp(score.log_probability) for new, score in scores.items()}
        chances |= {} if can_score else {present: 0.0} | written
        if touched := self._touch_up(hole, present, scores[present]):
            scores, chances = scores | self._score(canvas, list(touched)), chances | touched
        if not (written or hints or touched):
            return {}
        same = [new for new in chances if _is_same(new, present)]

        def wins(new: str) -> bool:
            if new in same or 2 * len(_lines(new)) <= len(_lines(present)):
                return False
            if is_faulted and new in hints:  # another tool objects to this name
                return chances[new] * _SLIP_ODDS * hints[new] >= chances[present]
            if not can_score:
                return chances[new] >= max(_MIN_CHANCE, *(_MIN_ODDS * chances[old] for old in same))
            lead = scores[new].log_probability - max(scores[old].log_probability for old in same)
            return chances[new] >= _MIN_CHANCE and lead >= math.log(_MIN_ODDS)

        if not (found := list(filter(wins, chances))):
            raise NothingBetter("the model would write the same, or nothing that is clearly better")
        return {new: chances[new] * (1 + _SLIP_ODDS * hints.get(new, 0.0)) for new in found}

    def _touch_up(self, hole: _Hole, present: str, score: Score) -> dict[str, float]:
        """The text with only its least likely word written again. A small model seldom gets more right."""
        solid = [token for token in score.tokens if present[token[0] : token[1]].strip()]
        first, last, _ = min(solid, key=lambda token: token[2], default=(0, 0, 0.0))
        words = [word for word in _TOKEN.finditer(present) if word.start() < last and first < word.end()]
        if not words or words[-1].end() - words[0].start() == len(present):
            return {}
        start, stop = words[0].start(), words[-1].end()
        head, tail = present[:start], present[stop:]
        canvas = build_canvas(
            hole.prefix + head, tail + hole.suffix, hole.language, self.settings.context_tokens
        )
        touched: defaultdict[str, float] = defaultdict(float)
        for new, chance in self._write(canvas, present[start:stop]).items():
            # The model tends to write on into the rest of the line, so its first word counts by itself too.
            for piece in {new, *new.split()[:1]}:
                touched[head + piece + tail] += chance
        return {new: chance for new, chance in touched.items() if chance >= _MIN_CHANCE and hole.accepts(new)}

    def _write(self, canvas: Canvas, present: str) -> dict[str, float]:
        """The model's own fillings and their chances. The present text may be one of them."""
        request = FillRequest(
            canvas,
            max_lines=present.count("\n") + 1 + 2 * ("\n" in present),
            max_tokens=min(512, 24 + len(present)),
            effort=self.settings.effort,
            candidates=_MAX_OFFERS + 1,
            context_tokens=self.settings.context_tokens,
        )
        candidates = self.denoiser.fill([request], self.cancelled)[0].candidates
        return {c.text: math.exp(c.log_probability) for c in candidates if c.finished}

    def _score(self, canvas: Canvas, texts: list[str]) -> dict[str, Score]:
        request = ScoreRequest(canvas, tuple(dict.fromkeys(texts)), self.settings.context_tokens)
        return dict(zip(request.texts, self.denoiser.score([request], self.cancelled)[0], strict=True))


def _is_same(one: str, other: str) -> bool:
    return _TOKEN.findall(one) == _TOKEN.findall(other)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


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


def _title(old: str, new: str) -> str:
    """Quotes only the lines that change."""
    before, after = _lines(old), _lines(new)
    gone = _quoted([line for line in before if line not in after])
    come = _quoted([line for line in after if line not in before])
    if gone and come:
        return f"Replace {gone} with {come}"
    return f"Insert {come}" if come else f"Remove {gone}" if gone else f"Replace with {_quoted(after)}"


def _quoted(lines: list[str]) -> str:
    words = " ".join(lines)
    return words and f"`{words if len(words) <= _MAX_QUOTED else words[: _MAX_QUOTED - 3] + '...'}`"

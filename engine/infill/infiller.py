"""Masks a range, has the model fill or score it, and fits and verifies what comes back.

Completion, refill, syntax repair, `--schema` and `--check` all come through here, so obey the same settings.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.infill.fit import Rejected, fitted
from spanfill.engine.models.interface import (
    Candidate,
    Canvas,
    Denoiser,
    FillRequest,
    IsCancelled,
    Score,
    ScoreRequest,
)
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.region import Region, region_at
from spanfill.engine.syntax.validity import Verdict, judge
from spanfill.engine.text.whitespace import to_canvas_whitespace, to_file_whitespace, to_plain


@dataclass(frozen=True)
class Mask:
    """The text is `prefix + old + suffix`. Fillings have the canvas's whitespace until they are `in_file`."""

    prefix: str
    old: str
    suffix: str
    language: Language
    definitions: str = ""  # shown to the model above the code
    head: str = ""  # the start of the file, if `prefix` does not reach back that far

    @classmethod
    def over(cls, text: str, start: int, stop: int, language: Language) -> "Mask":
        return cls(text[:start], text[start:stop], text[stop:], language)

    @functools.cached_property
    def region(self) -> Region:
        return region_at(self.prefix, self.suffix, self.language)

    def fit(self, filling: str) -> str:
        """Raises Rejected."""
        return fitted(filling, self.region, self.language)

    def verify(self, filling: str) -> Verdict:
        new = to_plain(self.in_file(filling))
        return judge(self.region.above, self.region.below, to_plain(self.old), new, self.language)

    def in_file(self, filling: str) -> str:
        return to_file_whitespace(filling, self.prefix, self.suffix, self.language.indent)


@dataclass(frozen=True)
class Infiller:
    get_denoiser: Callable[[], Denoiser]  # called only when the model is needed
    settings: Settings

    def request(self, mask: Mask, **limits: Any) -> FillRequest:
        """`limits` are the request's other fields."""
        effort, size = self.settings.effort, self.settings.context_tokens
        return FillRequest(self._canvas(mask), effort=effort, context_tokens=size, **limits)

    def fill(self, masks: Sequence[Mask], cancelled: IsCancelled, **limits: Any) -> list[list[Candidate]]:
        """Each mask's finished fillings, fitted, the likeliest first. The masks share passes."""
        results = self.get_denoiser().fill([self.request(mask, **limits) for mask in masks], cancelled)
        return [list(_fitting(mask, result.candidates)) for mask, result in zip(masks, results, strict=True)]

    def score(self, mask: Mask, texts: Iterable[str], cancelled: IsCancelled) -> list[Score]:
        spelled = tuple(map(to_canvas_whitespace, texts))
        request = ScoreRequest(self._canvas(mask), spelled, self.settings.context_tokens)
        return self.get_denoiser().score([request], cancelled)[0]

    def _canvas(self, mask: Mask) -> Canvas:
        size = self.settings.context_tokens
        return build_canvas(mask.prefix, mask.suffix, mask.language, size, mask.definitions, mask.head)


def _fitting(mask: Mask, candidates: Iterable[Candidate]) -> Iterable[Candidate]:
    for candidate in candidates:
        try:
            if candidate.finished:
                yield replace(candidate, text=mask.fit(candidate.text))
        except Rejected:
            continue

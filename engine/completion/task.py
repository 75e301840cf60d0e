"""What both kinds of completion need of a hole: its mask, its vote, and the requests to the two models."""

import functools
import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import MatchFinder
from spanfill.engine.completion.passages import passages_for, shown_path
from spanfill.engine.completion.repetition import refuse_repetition
from spanfill.engine.completion.trail import Trail
from spanfill.engine.completion.vote import Vote
from spanfill.engine.errors import Cancelled, InputError, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller, Mask, Rejected
from spanfill.engine.models.interface import Denoiser, FillRequest, IsCancelled, stop_if
from spanfill.engine.models.supply.records import gate_correction
from spanfill.engine.models.wrapper import Method, Request, Result
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.lines import line_end

log = logging.getLogger(__name__)

# The partner's tokens of code above the cursor, and its passages. Chosen, not fitted.
_ON_A_CPU, _ON_A_GPU, _ON_A_SERVER = (320, 2), (1536, 3), (512, 3)


class CompletionTask:
    def __init__(self, hole: Hole, denoiser: Denoiser, settings: Settings, trail: Trail) -> None:
        if hole.max_lines is not None and hole.max_lines < 1:
            raise InputError(f"max_lines must be 1 or more, not {hole.max_lines}")
        self.hole, self.denoiser, self.settings, self.trail = hole, denoiser, settings, trail
        language = language_for_id(hole.language)
        self.mask = Mask(hole.prefix, "", hole.suffix, language, hole.head)
        self._started = time.monotonic()

    @functools.cached_property
    def vote(self) -> Vote:
        return Vote(MatchFinder(self.hole))

    @functools.cached_property
    def draft(self) -> str:
        return self.vote.draft()

    @property
    def is_out_of_time(self) -> bool:
        return 0 < self.settings.time_limit_ms < 1000 * (time.monotonic() - self._started)

    @functools.cached_property
    def calibration(self) -> Mapping[str, float]:
        info = self.denoiser.info
        return info.calibration | gate_correction(info, self.settings.adapter)

    @functools.cached_property
    def vote_without_tail(self) -> Vote:
        """For a model that does not see the rest of the cursor's line."""
        suffix = self.hole.suffix
        return Vote(MatchFinder(replace(self.hole, suffix=suffix[line_end(suffix) :])))

    def awaits_partner(self, denoiser_ends_line: bool = False) -> bool:
        where = {
            "always": True,
            "for a block": self.hole.starts_line or denoiser_ends_line,
            "in time": self.hole.starts_line,
            "never": False,
        }
        return bool(self.denoiser.info.partner) and where[self._patience]

    @property
    def silence(self) -> str:
        """Why the settings want nothing shown here, or ""."""
        settings = self.settings
        if not settings.in_comments and self.mask.region.kind == "comment":
            return "the cursor is in a comment, and `in_comments` is off"
        if not settings.in_strings and self.mask.region.kind == "string":
            return "the cursor is in a string, and `in_strings` is off"
        return ""

    def after(self, text: str) -> "CompletionTask":
        return CompletionTask(
            replace(self.hole, prefix=self.hole.prefix + text), self.denoiser, self.settings, self.trail
        )

    def verify(self, filling: str) -> bool:
        """Whether the filling finishes the code. Raises Rejected if it must not be shown at all."""
        mask = self.mask
        refuse_repetition(mask, filling)
        verdict = mask.verify(filling)
        if verdict.error:
            raise Rejected(verdict.error)
        # A lone word parses only by chance: it is a keyword or a name that is half typed.
        if not verdict.whole and mask.parses and not mask.region.typed.strip().isidentifier():
            raise Rejected("the code parses, and would not with it")
        has_code = mask.region.kind != "body" or any(
            one.kind != "string" for one in lex(filling, mask.language)
        )
        return verdict.whole and has_code  # a docstring alone is no body

    def request(self, **limits: Any) -> FillRequest:
        info = self.denoiser.info
        request = self._request(self.mask, info.context_tokens, **limits)
        return self._with_passages(request, self.mask, is_sent=False) if info.reads_passages else request

    def partners_request(self, **limits: Any) -> FillRequest:
        """All that a partner's server is sent comes from here."""
        is_sent = self.settings.partner_is_server
        mask = self.mask.for_a_server if is_sent else self.mask
        tokens = self.settings.context_tokens or self._room(is_sent)[0]
        request = self._request(mask, max(tokens, self.denoiser.info.context_tokens), **limits)
        request = replace(request, context_tokens=tokens, poll=self.vote_without_tail.poll)
        return self._with_passages(request, mask, is_sent)

    def _request(self, mask: Mask, window: int, **limits: Any) -> FillRequest:
        infiller = Infiller(lambda: self.denoiser, self.settings, window)
        usual = {"max_lines": self.hole.max_lines, "max_tokens": self.hole.max_tokens}
        drafts = (self.draft,) if self.draft else ()
        return infiller.request(mask, drafts=drafts, poll=self.vote.poll, **(usual | limits))

    def _with_passages(self, request: FillRequest, mask: Mask, is_sent: bool) -> FillRequest:
        """Those of the cursor's own file are cut from the mask's text."""
        hole, kept = replace(self.hole, prefix=mask.prefix, suffix=mask.suffix), self.trail.passages
        count = self._room(is_sent)[1]
        kept[is_sent] = passages_for(hole, mask.language, count, kept.get(is_sent, ()))
        path, mark = shown_path(hole.path), mask.language.line_comment
        return replace(
            request, canvas=replace(request.canvas, passages=kept[is_sent], path=path, line_comment=mark)
        )

    def _room(self, is_sent: bool) -> tuple[int, int]:
        return _ON_A_SERVER if is_sent else _ON_A_CPU if self.denoiser.info.device == "cpu" else _ON_A_GPU

    def ask_partner(
        self, method: Method[Request, Result], request: Request, cancelled: IsCancelled
    ) -> Result | None:
        """None if the partner is late or fails. The denoiser's answer then stands."""

        def gives_up() -> bool:
            return cancelled() or (self._patience == "in time" and self.is_out_of_time)

        try:
            return method.run(self.denoiser, [request], gives_up)[0]
        except Cancelled:
            stop_if(cancelled)
        except (ModelError, InputError) as error:
            log.warning("the partner failed: %s", error)
        return None

    @property
    def _patience(self) -> str:
        return self.hole.awaits_partner or ("always" if self.hole.explicit else "in time")

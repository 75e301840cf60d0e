"""Joins a denoiser and its partner into one model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from spanfill.engine.models.causal.partner import Partner
from spanfill.engine.models.interface import Denoiser, IsCancelled, ModelInfo
from spanfill.engine.models.supply.ladder import Ladder
from spanfill.engine.models.wrapper import (
    DenoiserWrapper,
    Method,
    Request,
    Result,
    is_partners_work,
)


class PartneredDenoiser(DenoiserWrapper):
    def __init__(self, denoiser: Denoiser, partner: Partner | Ladder[Partner]) -> None:
        """With a ladder, the denoiser serves alone while a partner is fetched, loaded and checked."""
        self.denoiser, self.partner = denoiser, partner

    @property
    def info(self) -> ModelInfo:
        info, partner = self.denoiser.info, self.partner
        if isinstance(partner, Ladder):
            # `is_climbing` is read before `serving`, so that a partner that arrives meanwhile is not missed.
            info = replace(info, offer=info.offer or partner.offer, partner_is_coming=partner.is_climbing)
        if (serving := partner.serving if isinstance(partner, Ladder) else partner) is None:
            return info
        memory = info.memory_bytes + serving.memory_bytes
        return replace(info, partner=serving.name, can_draft=serving.can_chat, memory_bytes=memory)

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        if isinstance(self.partner, Ladder):
            self.partner.climb()  # the user may have agreed to a larger one
        is_partners = is_partners_work(self, method, requests)
        model = cast(Denoiser, self.partner) if is_partners else self.denoiser
        return method.run(model, requests, cancelled)

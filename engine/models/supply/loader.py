"""Loads a denoiser, and its partner, into this process."""

import functools
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from spanfill.engine.errors import ModelError
from spanfill.engine.models.causal.loading import runs_in_int8
from spanfill.engine.models.causal.partner import Partner, load_partner
from spanfill.engine.models.devices.hardware import (
    choose_device,
    release_memory,
    reporting_out_of_memory,
    require_memory,
    use_threads,
    used_memory,
)
from spanfill.engine.models.devices.padding import pads_shapes
from spanfill.engine.models.interface import (
    Denoiser,
    IsCancelled,
    ModelChoice,
    ModelInfo,
    Progress,
    no_progress,
)
from spanfill.engine.models.modernbert.adapter import trained_for
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.supply import records, self_check
from spanfill.engine.models.supply.capacity import if_it_fits, preferred_models, preferred_partners
from spanfill.engine.models.supply.catalog import BASE, known_model
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.families import MODERNBERT, require_causal
from spanfill.engine.models.supply.ladder import AutoDenoiser, Ladder
from spanfill.engine.models.supply.partnering import PartneredDenoiser
from spanfill.engine.models.wrapper import DenoiserWrapper, Method, Request, Result

Model = TypeVar("Model", "LoadedModel", Partner)

# Every loaded model of either role, for as long as something uses it. `auto` and a name share one copy.
_pool: "weakref.WeakValueDictionary[object, Any]" = weakref.WeakValueDictionary()
_loading = threading.Lock()


def load_denoiser(
    choice: ModelChoice, progress: Progress = no_progress, await_partner: bool = True
) -> Denoiser:
    """A named model or partner is the one that serves, or there is an error. Only `auto` steps down."""
    use_threads(choice.threads)
    device = choose_device(choice.device, progress)
    load = functools.partial(_load_model, choice=choice, device=device, progress=progress)
    denoiser: Denoiser
    if choice.model != "auto":
        denoiser = load(choice.model)
    elif choice.adapter:
        denoiser = load((known_model(trained_for(Path(choice.adapter).expanduser())) or BASE).name)
    else:
        denoiser = AutoDenoiser(preferred_models(device), str(device), load, progress)

    if choice.partner == "none" or (choice.partner == "auto" and choice.model != "auto"):
        return denoiser
    load_one = functools.partial(_load_partner, device=device, progress=progress)
    if choice.partner != "auto":
        return PartneredDenoiser(denoiser, load_one(choice.partner))
    partners = Ladder(preferred_partners(device), str(device), load_one, progress, is_partner=True)
    if await_partner:
        partners.wait()
    return PartneredDenoiser(denoiser, partners)


class LoadedModel(DenoiserWrapper):
    """Any family's denoiser, raising OutOfMemory where torch would raise its own errors."""

    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser, self.memory_bytes = denoiser, 0

    @property
    def info(self) -> ModelInfo:
        return replace(self.denoiser.info, memory_bytes=self.memory_bytes)

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        if not method.batch_limit:  # it runs no pass, so it need not wait for the device
            return method.run(self.denoiser, requests, cancelled)
        with reporting_out_of_memory(self.info.name, self.info.device):
            return method.run(self.denoiser, requests, cancelled)


def _pooled(
    checkpoint: Checkpoint, device: torch.device, form: object, build: Callable[[], Model], progress: Progress
) -> Model:
    """`form` is whatever else tells two loads of one checkpoint apart."""
    key = (checkpoint.name, records.stamps_of([checkpoint.folder]), device, form)
    progress("loading", f"loading {checkpoint.name}", None)
    with _loading, reporting_out_of_memory(checkpoint.name, device):
        model: Model | None = _pool.get(key)
        if model is None:
            before = used_memory(device)
            _pool[key] = model = build()
            model.memory_bytes = max(0, used_memory(device) - before)
    return model


def _load_model(name: str, choice: ModelChoice, device: torch.device, progress: Progress) -> LoadedModel:
    checkpoint, known = Checkpoint(name, progress, if_it_fits(device)), known_model(name)
    adapter = [Path(choice.adapter).expanduser()] if choice.adapter else [known.adapter] if known else []
    form = (choice.adapter, records.stamps_of(adapter), choice.context_cache)
    return _pooled(
        checkpoint, device, form, lambda: LoadedModel(_build(checkpoint, choice, device)), progress
    )


def _build(checkpoint: Checkpoint, choice: ModelChoice, device: torch.device) -> Denoiser:
    if checkpoint.family is MODERNBERT:
        # Two copies in bf16, frozen and adapted, or one in float32.
        require_memory(checkpoint.name, 4 * sum(map(math.prod, checkpoint.sizes.values())), device)
        return load_modernbert(checkpoint, choice.adapter, device)
    if choice.adapter:
        raise ModelError(f"adapters are for ModernBERT checkpoints, and {checkpoint.name} is not one")
    from spanfill.engine.models.qwen2.denoiser import Qwen2Denoiser

    return Qwen2Denoiser(checkpoint, device, choice.context_cache, bucketed=pads_shapes(device))


def _load_partner(name: str, device: torch.device, progress: Progress) -> Partner:
    # The check of size assumes 16 or 32 bits a weight, and a CPU needs only 8.
    vet = require_causal if device.type == "cpu" else if_it_fits(device, require_causal)
    checkpoint = Checkpoint(name, progress, vet)
    return _pooled(
        checkpoint, device, "partner", lambda: _build_partner(checkpoint, device, progress), progress
    )


def _build_partner(checkpoint: Checkpoint, device: torch.device, progress: Progress) -> Partner:
    """In int8 where the processor has it, unless that damages the model. The first load finds that out."""
    load = functools.partial(load_partner, checkpoint, device)
    form = f"{device} in int8, files {records.fingerprint(checkpoint.folder)}"
    if not runs_in_int8(checkpoint, device) or (verdict := records.passed_check(checkpoint.name, form)):
        return load()
    if verdict is None:
        progress("loading", f"checking {checkpoint.name} in int8", None)
        try:
            exact = self_check.passage_scores(load(allow_int8=False))
        except ModelError:  # such as too little memory. Then int8 is the only form that could serve
            return load()
        release_memory()
        error = self_check.rounding_error(self_check.passage_scores(partner := load()), exact)
        records.note_check(checkpoint.name, form, error <= self_check.MOST_ROUNDING_ERROR)
        if error <= self_check.MOST_ROUNDING_ERROR:
            return partner
        del partner
        damage = f"int8 moves its log probabilities by {error:.2f} a token"
        progress("notice", f"{checkpoint.name} runs unquantized, which is slower, because {damage}", None)
    return load(allow_int8=False)

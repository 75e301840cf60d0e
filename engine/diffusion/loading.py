"""Loads a denoiser into this process."""

import json
import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from spanfill.engine.diffusion.auto import AutoDenoiser, preferred_models
from spanfill.engine.diffusion.catalog import BASE, known_model
from spanfill.engine.diffusion.checkpoint import Checkpoint
from spanfill.engine.diffusion.families import MODERNBERT
from spanfill.engine.diffusion.hardware import (
    choose_device,
    reporting_out_of_memory,
    require_memory,
    use_threads,
)
from spanfill.engine.diffusion.interface import (
    ChatRequest,
    Denoiser,
    FillRequest,
    FillResult,
    IsCancelled,
    ModelChoice,
    Progress,
    Score,
    ScoreRequest,
    never,
    no_progress,
)
from spanfill.engine.errors import ModelError

# `auto` and a name may come to the same model, which should be in memory once.
_loaded: "weakref.WeakValueDictionary[object, LoadedModel]" = weakref.WeakValueDictionary()
_loading = threading.Lock()


def load_denoiser(choice: ModelChoice, progress: Progress = no_progress) -> Denoiser:
    """A named model is the one that serves, or there is an error. Only `auto` steps down."""
    use_threads(choice.threads)
    device = choose_device(choice.device)
    if choice.model != "auto":
        return _load(choice, device, progress)
    if choice.adapter:
        return _load(replace(choice, model=_trained_for(Path(choice.adapter).expanduser())), device, progress)

    def load(name: str) -> Denoiser:
        return _load(replace(choice, model=name), device, progress)

    return AutoDenoiser(preferred_models(device), str(device), load, progress)


class LoadedModel:
    """Any family's denoiser, raising OutOfMemory where torch would raise its own errors."""

    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser, self.info = denoiser, denoiser.info

    def fill(self, requests: Sequence[FillRequest], cancelled: IsCancelled = never) -> list[FillResult]:
        with reporting_out_of_memory(self.info.name, self.info.device):
            return self.denoiser.fill(requests, cancelled)

    def score(self, requests: Sequence[ScoreRequest], cancelled: IsCancelled = never) -> list[list[Score]]:
        with reporting_out_of_memory(self.info.name, self.info.device):
            return self.denoiser.score(requests, cancelled)

    def chat(self, request: ChatRequest, cancelled: IsCancelled = never) -> str:
        with reporting_out_of_memory(self.info.name, self.info.device):
            return self.denoiser.chat(request, cancelled)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self.denoiser.count_tokens(texts)


def _load(choice: ModelChoice, device: torch.device, progress: Progress) -> LoadedModel:
    checkpoint = Checkpoint(choice.model, progress)
    known = known_model(choice.model)
    adapter = [Path(choice.adapter).expanduser()] if choice.adapter else [known.adapter] if known else []
    files = (path for path in (*sorted(checkpoint.folder.iterdir()), *adapter) if path.is_file())
    stamps = tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files)
    key = (checkpoint.name, choice.adapter, device, choice.context_cache, stamps)
    progress("loading", f"loading {checkpoint.name}", None)
    with _loading, reporting_out_of_memory(checkpoint.name, device):
        model = _loaded.get(key) or LoadedModel(_build(checkpoint, choice, device))
        _loaded[key] = model
    return model


def _build(checkpoint: Checkpoint, choice: ModelChoice, device: torch.device) -> Denoiser:
    # Each family imports its own libraries, which takes seconds.
    if checkpoint.family is MODERNBERT:
        from spanfill.engine.diffusion.adapted import load_modernbert

        # Two copies in bf16, frozen and adapted, or one in float32.
        require_memory(
            checkpoint.name, 4 * sum(torch.Size(s).numel() for s in checkpoint.sizes.values()), device
        )
        return load_modernbert(checkpoint, choice.adapter, device)
    if choice.adapter:
        raise ModelError(f"adapters are for ModernBERT checkpoints, and {checkpoint.name} is not one")
    from spanfill.engine.diffusion.qwen2.denoiser import Qwen2Denoiser

    return Qwen2Denoiser(checkpoint, device, choice.context_cache, bucketed=device.type == "cuda")


def _trained_for(adapter: Path) -> str:
    """The named model that an adapter's card gives. A bad file gets its message when it is loaded."""
    try:
        with safe_open(adapter, "pt") as file:
            known = known_model(json.loads(file.metadata()["spanfill"])["card"]["model"])
    except (OSError, SafetensorError, AttributeError, LookupError, TypeError, ValueError):
        known = None
    return (known or BASE).name

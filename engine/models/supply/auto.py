"""The model `auto`: the best that this machine can run, which may change while it serves."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from spanfill.engine.errors import ModelError
from spanfill.engine.models.devices.hardware import release_memory
from spanfill.engine.models.interface import Denoiser, IsCancelled, ModelInfo, OutOfMemory, Progress
from spanfill.engine.models.supply import self_check
from spanfill.engine.models.supply.capacity import has_room_for
from spanfill.engine.models.supply.catalog import BASE, DREAMON, LARGE, KnownModel
from spanfill.engine.models.supply.consent import ASK_ABOVE_BYTES, answer_for
from spanfill.engine.models.supply.download import is_downloaded
from spanfill.engine.models.supply.probe import large_line_ms
from spanfill.engine.models.wrapper import DenoiserWrapper, Method, Request, Result

_SLOWEST_LINE_MS = 500  # chosen, not fitted: a suggestion that takes longer has been typed over
_FAILURES = (ModelError, RuntimeError)  # torch raises the second for a kernel that the device lacks


def preferred_models(device: torch.device) -> list[KnownModel]:
    """The best first. The last is the one that always serves if the others cannot."""
    has_room = device.type == "cuda" and has_room_for(DREAMON, device)
    is_quick = device.type != "cpu" or large_line_ms() < _SLOWEST_LINE_MS
    return [*[DREAMON] * has_room, *[LARGE] * is_quick, BASE]


class AutoDenoiser(DenoiserWrapper):
    def __init__(
        self, models: Sequence[KnownModel], device: str, load: Callable[[str], Denoiser], progress: Progress
    ) -> None:
        """Blocks until one of `models` serves. A large download is never waited for."""
        self._device, self._load, self._progress = device, load, progress
        self._lock = threading.Lock()
        best = models[0]
        is_large = best.download_bytes > ASK_ABOVE_BYTES and len(models) > 1
        waits = is_large and not (answer_for(best) and is_downloaded(best))
        self._awaited = best if waits else None
        self._untried = list(models[waits:])
        self._upgrade: threading.Thread | None = None
        self._serving: Denoiser | None = None
        self._step_down([])
        self._upgrade_if_agreed()

    @property
    def info(self) -> ModelInfo:
        awaited = self._awaited
        return replace(self._info, offer=awaited.name if awaited and answer_for(awaited) is None else "")

    def wait_for_upgrade(self) -> None:
        if self._upgrade:
            self._upgrade.join()

    def forward(
        self, method: Method[Request, Result], requests: Sequence[Request], cancelled: IsCancelled
    ) -> list[Result]:
        self._upgrade_if_agreed()
        while True:
            with self._lock:
                serving = self._serving or self._step_down([])
            try:
                return method.run(serving, requests, cancelled)
            except OutOfMemory as error:
                if not self._untried:
                    raise
                reason = str(error)
            with self._lock:
                is_first_to_notice = self._serving is serving
                del serving
                if is_first_to_notice:
                    self._serving = None
                    self._step_down([reason])

    def _step_down(self, reasons: list[str]) -> Denoiser:
        """If no model can serve, only the last one's error is told: the cause is usually the same."""
        while True:
            if reasons:
                release_memory()
            model, is_last = self._untried[0], len(self._untried) == 1
            try:
                denoiser = self._load(model.name) if is_last else self._checked(model)
            except _FAILURES as error:
                if is_last:
                    raise
                reasons.append(str(error))
                del self._untried[0]
                continue
            del self._untried[0]
            self._serving, self._info, self._model = denoiser, denoiser.info, model
            if reasons:
                self._progress("notice", f"using {model.name}, because {'; and '.join(reasons)}", None)
            return denoiser

    def _checked(self, model: KnownModel) -> Denoiser:
        verdict = self_check.stored_verdict(model.name, self._device)
        if verdict is not False:
            denoiser = self._load(model.name)
            if verdict is None:
                self._progress("loading", f"checking {model.name}", None)
                report = self_check.check(denoiser)
                self_check.store_verdict(model.name, self._device, report)
            if verdict or report.passed:
                return denoiser
        raise ModelError(
            f"{model.name} failed its self-check on this machine: `spanfill doctor --model {model.name}` "
            "runs it again"
        )

    def _upgrade_if_agreed(self) -> None:
        if (model := self._awaited) is None or not answer_for(model):
            return
        with self._lock:
            if self._awaited is not None:
                self._awaited = None
                self._upgrade = threading.Thread(target=self._switch_to, args=(model,), daemon=True)
                self._upgrade.start()

    def _switch_to(self, model: KnownModel) -> None:
        try:
            denoiser = self._checked(model)
        except _FAILURES as error:
            message = f"staying with {self._model.name}, because {error}"
        else:
            with self._lock:
                self._untried.insert(0, self._model)
                self._serving, self._info, self._model = denoiser, denoiser.info, model
            message = f"now using {model.name}"
        release_memory()
        self._progress("notice", message, None)

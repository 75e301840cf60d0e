"""The models that a request may name."""

import logging
from dataclasses import replace

from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, ModelInfo, Progress, Stage, no_progress
from spanfill.engine.models.supply.catalog import MODELS, known_model
from spanfill.engine.models.supply.download import is_downloaded
from spanfill.http_server.replies import Refusal

_ANY_MODEL = ("", "auto", "spanfill")


class ServedModels:
    """The server's model, and the named ones on its disk. No request starts a download or names a path."""

    def __init__(self, settings: Settings, progress: Progress = no_progress) -> None:
        self.settings = settings
        self._own = open_denoiser(settings, progress)
        self._opened = {(settings, False): self._own}

    @property
    def info(self) -> ModelInfo:
        return self._own.info

    def names(self) -> list[str]:
        others = [] if self.settings.endpoint else [m.name for m in MODELS if is_downloaded(m)]
        return list(dict.fromkeys([self.info.name, *others]))

    def settings_for(self, name: str) -> Settings:
        """Refuses a name that is not served: a request that names a model is never answered by another."""
        known = known_model(name)
        if name in (*_ANY_MODEL, self.settings.model):
            return self.settings
        if (known.name if known else name) == self.info.name:
            may_change = self.settings.model == "auto" and not self.settings.endpoint
            return replace(self.settings, model=known.name) if known and may_change else self.settings
        if known and known.name in self.names():
            return replace(self.settings, model=known.name, adapter="")
        advice = f"; run `spanfill models pull {known.name}`" if known and not self.settings.endpoint else ""
        message = (
            f"the model {name[:100]!r} is not served here; use auto or {', '.join(self.names())}{advice}"
        )
        raise Refusal(404, "model_not_found", message, "model")

    def denoiser(self, name: str, background: bool = False) -> Denoiser:
        key = (self.settings_for(name), background)
        if key not in self._opened:  # two threads may both open it, and they get the same model
            self._opened[key] = open_denoiser(key[0], _log_notices, background=background)
        return self._opened[key]


def _log_notices(stage: Stage, message: str, fraction: float | None) -> None:
    if stage == "notice":
        logging.getLogger(__name__).warning("%s", message)

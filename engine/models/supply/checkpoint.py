"""Reads a checkpoint, from a folder, the hub's cache or the hub."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import Progress, no_progress
from spanfill.engine.models.supply.catalog import known_model
from spanfill.engine.models.supply.download import WEIGHTS, cached_folder, download, missing_part
from spanfill.engine.models.supply.families import Family, damaged, family_of, read_json


class Checkpoint:
    def __init__(
        self, model: str, progress: Progress = no_progress, vet: Callable[[Path, str], object] = family_of
    ) -> None:
        """`model` is a name, a hub id or a folder. The hub is asked only for what is not on disk."""
        known = known_model(model)
        self.name = known.name if known else model
        self.folder = cached_folder(model) or download(model, progress, vet)
        if missing := missing_part(self.folder):
            raise ModelError(f"{model} is not a checkpoint: {missing}")

    @functools.cached_property
    def description(self) -> dict[str, Any]:
        """config.json as it is written."""
        return read_json(self.folder / "config.json", self.name)

    @functools.cached_property
    def family(self) -> Family:
        return family_of(self.folder, self.name)

    def read(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise ModelError(f"the checkpoint {self.name} has no tensor {name}")
        # Opened for each tensor, so that the file's mapped pages do not pile up in our memory.
        with safe_open(self._tensors[name][0], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor

    @property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """Of every tensor, from the files' headers."""
        return {name: size for name, (_, size) in self._tensors.items()}

    def damaged(self, part: str, cause: object) -> ModelError:
        return damaged(self.folder / part, self.name, cause)

    @functools.cached_property
    def _tensors(self) -> dict[str, tuple[Path, tuple[int, ...]]]:
        tensors = {}
        for path in sorted(self.folder.glob(WEIGHTS)):
            try:
                with safe_open(path, "pt") as file:
                    for name in file.keys():  # noqa: SIM118
                        tensors[name] = (path, tuple(file.get_slice(name).get_shape()))
            except (OSError, SafetensorError) as error:
                raise self.damaged(path.name, error) from error
        return tensors

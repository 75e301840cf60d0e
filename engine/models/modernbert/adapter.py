"""The adapter file: LoRA factors for the span rows, the end-of-span token, and a card."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import CANVAS_VERSION
from spanfill.engine.models.modernbert.network import Shape
from spanfill.engine.models.supply.records import write_atomically

FORMAT_VERSION = 1
END_WEIGHT = "end_of_span"
_METADATA_KEY = "spanfill"


@dataclass
class Adapter:
    """A linear layer NAME becomes `weight + tensors[NAME.up] @ tensors[NAME.down]`."""

    tensors: dict[str, Tensor]
    card: dict[str, Any] = field(default_factory=dict)  # how it was made; only `trained_for` reads it
    calibration: dict[str, float] = field(default_factory=dict)

    def change_to(self, name: str) -> Tensor:
        return self.tensors[f"{name}.up"].float() @ self.tensors[f"{name}.down"].float()

    def write(self, path: Path) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "canvas_version": CANVAS_VERSION,
            "card": self.card,
            "calibration": self.calibration,
        }
        halved = {name: value.detach().to("cpu", torch.float16) for name, value in self.tensors.items()}
        write_atomically(path, save(halved, {_METADATA_KEY: json.dumps(header)}))

    @classmethod
    def read(cls, path: Path, shape: Shape) -> "Adapter":
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})[_METADATA_KEY])
                tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
            versions = (header["format_version"], header["canvas_version"])
            if versions != (FORMAT_VERSION, CANVAS_VERSION):
                raise ModelError(
                    f"the adapter {path} has format {versions[0]} and canvas {versions[1]}, but this release "
                    f"reads format {FORMAT_VERSION} and canvas {CANVAS_VERSION}: upgrade spanfill"
                )
            adapter = cls(tensors, header["card"], header["calibration"])
        except FileNotFoundError:
            raise ModelError(f"there is no adapter at {path}") from None
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is not an adapter that `spanfill train` wrote: {error}") from error
        expected = {f"{name}.{factor}" for name in shape.linear_names for factor in ("up", "down")}
        if set(tensors) != {*expected, END_WEIGHT} or len(tensors[END_WEIGHT]) != shape.hidden_size + 1:
            model = adapter.card.get("model", "another model")
            raise ModelError(f"the adapter {path} does not fit this model: it was trained for {model}")
        return adapter


def trained_for(path: Path) -> str:
    """The model that an adapter's card names. A bad file gives "", and gets its message when it is read."""
    try:
        with safe_open(path, "pt") as file:
            return str(json.loads(file.metadata()[_METADATA_KEY])["card"]["model"])
    except (OSError, SafetensorError, LookupError, TypeError, ValueError):
        return ""

"""Every setting, and how the layers that set them are read and combined."""

import dataclasses
import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import platformdirs

from spanfill.engine.diffusion.interface import Effort, ModelChoice
from spanfill.engine.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "spanfill.toml"


@dataclass(frozen=True)
class Settings:
    model: str = "auto"
    adapter: str = ""
    device: str = "auto"
    threads: int = 0
    context_cache: bool = True
    resident: bool = True
    idle_minutes: float = 30
    endpoint: str = ""
    endpoint_model: str = ""
    effort: Effort = "normal"
    time_limit_ms: int = 1500
    context_tokens: int = 384
    enabled: bool = True
    disabled_languages: tuple[str, ...] = ()
    trigger: Literal["automatic", "manual"] = "automatic"
    in_comments: bool = True
    in_strings: bool = True
    exclude: tuple[str, ...] = ()
    diagnostics: bool = True
    index: bool = True
    index_memory_mb: int = 64

    @property
    def model_choice(self) -> ModelChoice:
        return ModelChoice(self.model, self.adapter, self.device, self.threads, self.context_cache)


# A cloned repository must not choose what runs on this machine, or where its code is sent.
MACHINE_ONLY = frozenset(
    {"model", "adapter", "device", "threads", "resident", "idle_minutes", "endpoint", "endpoint_model"}
)
_RANGES = {"context_tokens": (64, 4096), "threads": (0, 1024), "index_memory_mb": (1, 4096)}
_TYPES: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(Settings)}


def user_settings_file() -> Path:
    return platformdirs.user_config_path("spanfill") / FILE_NAME


def load_settings(folder: Path | None = None, *overrides: Mapping[str, object]) -> tuple[Settings, list[str]]:
    """The user's file, then the project file nearest to `folder`, then each override (editor, flags).

    A bad value is left out and described in the returned list. Names may be snake_case, kebab-case or
    camelCase. `exclude` adds up across layers, so that no layer can expose what another one hides.
    """
    problems: list[str] = []
    values: dict[str, Any] = {}
    layers = [*_file_layers(folder, problems), *(("settings", table, True) for table in overrides)]
    for origin, table, trusted in layers:
        for key, value in table.items():
            name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()
            if value is None or name == "version":
                continue
            try:
                if name in MACHINE_ONLY and not trusted:
                    raise InputError(f"a project cannot set it; put it in {user_settings_file()}")
                checked = _checked(name, value)
                values[name] = values.get(name, ()) + checked if name == "exclude" else checked
            except (InputError, ValueError) as error:  # a number can be too long to print
                problems.append(f"{origin}: `{key}` is ignored: {error}")
    return Settings(**values), problems


def _file_layers(
    folder: Path | None, problems: list[str]
) -> Iterator[tuple[str, Mapping[str, object], bool]]:
    if table := _read_table(user_settings_file(), problems):
        yield str(user_settings_file()), table, True
    for parent in (folder.absolute(), *folder.absolute().parents) if folder else ():
        for path in (parent / FILE_NAME, parent / "pyproject.toml"):
            if path != user_settings_file() and (table := _read_table(path, problems)) is not None:
                yield str(path), table, False
                return


def _read_table(path: Path, problems: list[str]) -> Mapping[str, object] | None:
    try:
        if not path.is_file():
            return None
        text = _decoded(path.read_bytes())
        if path.name != FILE_NAME and "spanfill" not in text:
            return None
        table = tomllib.loads(text)
        if path.name != FILE_NAME:
            table = table.get("tool", {}).get("spanfill")
        version = FORMAT_VERSION if table is None else table.get("version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            problems.append(f"{path} has version {version!r}, and is read as version {FORMAT_VERSION}")
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        problems.append(f"{path} is ignored: {error}")
        return None
    return table


def _decoded(content: bytes) -> str:
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def _checked(name: str, value: object) -> Any:
    if name not in _TYPES:
        close = difflib.get_close_matches(name, _TYPES, n=1)
        raise InputError("there is no such setting" + (f"; did you mean `{close[0]}`?" if close else ""))
    kind = _TYPES[name]
    if get_origin(kind) is Literal:
        wanted, fits = "one of " + ", ".join(get_args(kind)), value in get_args(kind)
    elif get_origin(kind) is tuple:
        value = () if value == {} else tuple(value) if isinstance(value, list) else value  # Lua's empty list
        wanted, fits = (
            "a list of strings",
            isinstance(value, tuple) and all(isinstance(v, str) for v in value),
        )
    elif kind in (int, float):
        low, high = _RANGES.get(name, (0, 10**9))
        wanted = f"a {'whole ' if kind is int else ''}number from {low} to {high}"
        fits = isinstance(value, int | float) and type(value) in (int, kind) and low <= value <= high
    else:
        wanted, fits = "true or false" if kind is bool else "a string", isinstance(value, kind)
    if not fits:
        raise InputError(f"it must be {wanted}, not {value!r}")
    return value

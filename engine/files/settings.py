"""Every setting, and how the layers that set them are read and combined."""

import dataclasses
import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import platformdirs
import tomli

from spanfill.engine.errors import InputError
from spanfill.engine.files.source import UNICODE, UnusableFile, decode, read_bytes
from spanfill.engine.models.interface import Effort, ModelChoice
from spanfill.engine.repairs.result import FixKind

FORMAT_VERSION = 1
FILE_NAME = "spanfill.toml"
PROJECT_FILES = (FILE_NAME, "pyproject.toml")


@dataclass(frozen=True)
class Settings:
    model: str = "auto"
    adapter: str = ""
    partner: str = "auto"
    partner_model: str = ""
    device: str = "auto"
    threads: int = 0
    context_cache: bool = True
    resident: bool = True
    idle_minutes: float = 30
    endpoint: str = ""
    endpoint_model: str = ""
    effort: Effort = "normal"
    time_limit_ms: int = 1500
    context_tokens: int = 0
    enabled: bool = True
    disabled_languages: tuple[str, ...] = ()
    trigger: Literal["automatic", "manual"] = "automatic"
    partial: bool = True
    next_edit: bool = True
    in_comments: bool = True
    in_strings: bool = True
    exclude: tuple[str, ...] = ()
    diagnostics: bool = True
    extend_safe_fixes: tuple[FixKind, ...] = ()
    index: bool = True
    index_memory_mb: int = 64

    @property
    def partner_is_server(self) -> bool:
        return "://" in self.partner

    @property
    def model_choice(self) -> ModelChoice:
        return ModelChoice(
            self.model, self.adapter, self.device, self.threads, self.context_cache, self.partner
        )


# A cloned repository must not choose what runs on this machine, or where its code is sent.
MACHINE_ONLY = frozenset(
    {
        "model",
        "adapter",
        "partner",
        "partner_model",
        "device",
        "threads",
        "resident",
        "idle_minutes",
        "endpoint",
        "endpoint_model",
    }
)
_RANGES = {"context_tokens": (64, 4096), "threads": (0, 1024), "index_memory_mb": (1, 4096)}
_TYPES: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(Settings)}
# Finds `[tool.spanfill]`, however it is spelt, in a file that does not parse. A dependency does not match.
_OUR_TABLE = re.compile(r"""tool\W*spanfill|^\W*spanfill["' \t]*(?:[.\]]|=\s*\{)""", re.MULTILINE)
_LIKE_EXCLUDE = 0.8  # difflib's ratio is 0.86 for `exculde`, and 0.71 for `include`

Table = Mapping[str, object]


@dataclass(frozen=True)
class SettingsProblem:
    file: Path | None  # None for the editor's settings, flags and keywords
    cause: str
    key: str = ""  # the setting that is left out, if the problem is with one
    loses_excludes: bool = False  # what is left out may have been meant to hide files

    def __str__(self) -> str:
        origin = self.file or "settings"
        verdict = "is wrong" if self.loses_excludes else "is ignored"
        return f"{origin}: `{self.key}` {verdict}: {self.cause}" if self.key else f"{origin} {self.cause}"


@dataclass(frozen=True)
class SettingsLayer:
    """The good values of one file or table, and what is wrong with the others."""

    values: Mapping[str, Any]
    problems: tuple[SettingsProblem, ...] = ()

    @property
    def exclude(self) -> tuple[str, ...]:
        return tuple(self.values.get("exclude", ()))


def user_settings_file() -> Path:
    return platformdirs.user_config_path("spanfill") / FILE_NAME


def load_settings(folder: Path | None = None, *overrides: Table) -> tuple[Settings, list[SettingsProblem]]:
    """The user's file, then the project file nearest to `folder`, then each override (editor, flags).

    A bad value is left out and described in the returned list. Names may be snake_case, kebab-case or
    camelCase. To know whether a file is hidden, ask a `PrivacyGate`, which reads every project file above it.
    """
    above = (folder.absolute(), *folder.absolute().parents) if folder else ()
    project: list[SettingsLayer] = []
    for layer in (layer for parent in above for layer in project_layers(parent)):
        project.append(layer)
        if not any(problem.loses_excludes and not problem.key for problem in layer.problems):  # it parsed
            break
    layers = [user_layer(), *project, *map(layer_of, overrides)]
    values = {name: value for layer in layers for name, value in layer.values.items()}
    values["exclude"] = tuple(glob for layer in layers for glob in layer.exclude)
    kinds = (FixKind(kind) for layer in layers for kind in layer.values.get("extend_safe_fixes", ()))
    values["extend_safe_fixes"] = tuple(dict.fromkeys(kinds))
    return Settings(**values), [problem for layer in layers for problem in layer.problems]


def user_layer() -> SettingsLayer:
    return _file_layer(user_settings_file(), trusted=True) or SettingsLayer({})


def project_layers(folder: Path | str) -> list[SettingsLayer]:
    """The layers of the settings files in this folder, without those above it."""
    paths = (Path(folder, name) for name in PROJECT_FILES if os.path.lexists(os.path.join(folder, name)))
    layers = (_file_layer(path, trusted=False) for path in paths if path != user_settings_file())
    return [layer for layer in layers if layer]


def layer_of(table: Table, file: Path | None = None, trusted: bool = True) -> SettingsLayer:
    values: dict[str, Any] = {}
    problems = []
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
            problems.append(SettingsProblem(file, str(error), key, _means_exclude(name, value)))
    return SettingsLayer(values, tuple(problems))


def _means_exclude(name: str, value: object) -> bool:
    """Whether a wrong key was meant to hide files: `exculde`, or an `exclude` inside another table."""
    if "exclude" in name or difflib.get_close_matches(name, ["exclude"], cutoff=_LIKE_EXCLUDE):
        return True
    tables = [value]
    for table in tables:
        tables += table.values() if isinstance(table, dict) else ()
    return any(isinstance(table, dict) and "exclude" in table for table in tables)


def _file_layer(path: Path, trusted: bool) -> SettingsLayer | None:
    """None if there is no such file, or it is a pyproject.toml without our table."""
    if not os.path.lexists(path) or (os.path.exists(path) and not os.path.isfile(path)):
        return None
    try:
        table = _read_table(path)
        if table is None:
            return None
        layer, version = layer_of(table, path, trusted), table.get("version", FORMAT_VERSION)
    except (UnusableFile, ValueError, RecursionError) as error:
        cause = error.cause if isinstance(error, UnusableFile) else error
        return SettingsLayer({}, (SettingsProblem(path, f"cannot be read: {cause}", loses_excludes=True),))
    if version == FORMAT_VERSION:
        return layer
    other = SettingsProblem(path, f"has an unknown `version`, and is read as version {FORMAT_VERSION}")
    return SettingsLayer(layer.values, (other, *layer.problems))


def _read_table(path: Path) -> Table | None:
    text = decode(read_bytes(path), str(path), (*UNICODE, "iso8859-1")).text
    if path.name == FILE_NAME:
        return tomli.loads(text)
    try:
        tools = tomli.loads(text).get("tool") if "spanfill" in text else None
    except (ValueError, RecursionError):
        if _OUR_TABLE.search(text):
            raise
        return None
    table = tools.get("spanfill") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise ValueError("`tool.spanfill` must be a table")
    return table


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
        if get_args(kind)[0] is FixKind:
            wanted = "a list of some of " + ", ".join(FixKind)
            fits = fits and isinstance(value, tuple) and set(value) <= set(FixKind)
    elif kind in (int, float):
        low, high = _RANGES.get(name, (0, 10**9))
        wanted = f"a {'whole ' if kind is int else ''}number from {low} to {high}"
        fits = isinstance(value, int | float) and type(value) in (int, kind) and low <= value <= high
        fits |= type(value) is int and value == getattr(Settings, name) == 0  # 0 means automatic
    else:
        wanted, fits = "true or false" if kind is bool else "a string", isinstance(value, kind)
    if not fits:
        raise InputError(f"it must be {wanted}, not {value!r}")
    return value

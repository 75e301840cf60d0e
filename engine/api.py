"""The public Python API. Import it from `spanfill.engine`."""

import functools
import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.errors import InputError, SpanfillError
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import Settings, load_settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.repairs.embedded.containers import examine
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.result import Repair
from spanfill.engine.syntax.languages import language_for_id

__all__ = ["Completion", "Repair", "SpanfillError", "fill", "repair"]

_denoiser_for = functools.lru_cache(maxsize=2)(open_denoiser)
_indexes: dict[tuple[Path, Settings], WorkspaceIndex] = {}
_index_lock = threading.Lock()


def fill(
    prefix: str,
    suffix: str,
    language: str,
    *,
    max_lines: int | None = None,
    workspace: str | os.PathLike[str] | None = None,
    path: str | os.PathLike[str] | None = None,
    **settings: object,
) -> Completion:
    """Fills the hole between `prefix` and `suffix`. `language` is an LSP language id.

    `workspace` is the project's folder, and `path` the hole's file, relative to it. Other keywords are
    settings, such as `model` or `effort`, and override the settings files.
    """
    root = None if workspace is None else Path(os.path.realpath(workspace))
    if root and not root.is_dir():
        raise InputError(f"workspace: {workspace} is not a folder")
    chosen = _settings(settings, root)
    file = None if path is None else (root or Path.cwd()) / path
    if file and (reason := PrivacyGate([root or Path.cwd()]).hides(file)):
        raise InputError(f"{path} is not read: {reason}")
    hole = Hole(prefix, suffix, language, max_lines, explicit=True, path=file)
    if root:
        # The index reads each settings file's `exclude` itself, from that file's own folder.
        index = _index_for(root, replace(chosen, exclude=chosen.exclude if "exclude" in settings else ()))
        index.wait()
        hole = replace(hole, elsewhere=index.elsewhere(file, language_for_id(language)), path=file)
    return Completer(_denoiser_for(chosen), chosen).complete(hole)


def repair(
    text: str,
    language: str,
    *,
    filename: str = "",
    unsafe_fixes: bool = False,
    schema: Any = None,
    use_model: bool = True,
    **settings: object,
) -> Repair:
    """Finds and fixes syntax errors in `text`. The model is loaded only if there is something to fix."""
    chosen = _settings(settings)
    repairer = Repairer(
        (lambda: _denoiser_for(replace(chosen, partner="none"))) if use_model else None, chosen
    )
    judge = functools.partial(repairer.repair, unsafe=unsafe_fixes, schema=schema)
    return examine(text, language_for_id(language), filename, judge, unsafe_fixes)


def _index_for(root: Path, settings: Settings) -> WorkspaceIndex:
    """Only the last workspace's index is kept."""
    with _index_lock:
        if (root, settings) not in _indexes:
            while _indexes:
                _indexes.popitem()[1].close()
            _indexes[root, settings] = WorkspaceIndex([root], settings)
            _indexes[root, settings].start()
        return _indexes[root, settings]


def _settings(overrides: dict[str, object], folder: Path | None = None) -> Settings:
    settings, problems = load_settings(folder, overrides)
    if own := next((problem for problem in problems if problem.file is None), None):
        raise InputError(f"settings: `{own.key}` is wrong: {own.cause}")
    return settings

"""The public Python API. Import it from `spanfill.engine`."""

import functools
from dataclasses import replace
from typing import Any

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.errors import InputError, SpanfillError
from spanfill.engine.files.settings import Settings, load_settings
from spanfill.engine.repairs.embedded.containers import examine
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.result import Repair
from spanfill.engine.syntax.languages import language_for_id

__all__ = ["Completion", "Repair", "SpanfillError", "fill", "repair"]

_denoiser_for = functools.lru_cache(maxsize=2)(open_denoiser)


def fill(
    prefix: str, suffix: str, language: str, *, max_lines: int | None = None, **settings: object
) -> Completion:
    """Fills the hole between `prefix` and `suffix`. `language` is an LSP language id.

    Other keywords are settings, such as `model` or `effort`, and override the user's settings file.
    """
    chosen = _settings(settings)
    hole = Hole(prefix, suffix, language, max_lines, explicit=True)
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


def _settings(overrides: dict[str, object]) -> Settings:
    settings, problems = load_settings(None, overrides)
    if own := next((problem for problem in problems if problem.file is None), None):
        raise InputError(f"settings: `{own.key}` is wrong: {own.cause}")
    return settings

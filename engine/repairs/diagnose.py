"""Finds the syntax problems of a text, without a model and without proposing anything."""

import functools
from dataclasses import replace
from typing import Any

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.diagnosis.source import read_code
from spanfill.engine.repairs.documents import DataFile
from spanfill.engine.repairs.pasted.paste import find_paste
from spanfill.engine.repairs.result import Repair
from spanfill.engine.repairs.view import PlainText
from spanfill.engine.syntax.languages import Language


def diagnose(text: str, language: Language, *, filename: str = "", schema: Any = None) -> Repair:
    """`schema` is a parsed JSON Schema, for a data file."""
    bare = functools.partial(diagnose_bare, language=language, filename=filename, schema=schema)
    found = bare(text)
    if not (found.problems or found.skipped or "```" in text):
        return found
    if (paste := find_paste(text, language, lambda one: found if one is text else bare(one))) is None:
        return found
    inside = Repair("")
    if paste.inside:
        is_stricter = paste.is_answer and language.is_data
        inside = bare(paste.removal.text, from_model=True) if is_stricter else paste.inside.verdict
    if inside.skipped and not may_unwrap(inside.skip_cause, language):
        return replace(inside, text=text)
    return Repair.unfixed(text, paste.problems_with(inside.problems))


def is_pasted(text: str, language: Language) -> bool:
    return find_paste(text, language, functools.partial(diagnose_bare, language=language)) is not None


def may_unwrap(cause: SkipCause | None, language: Language) -> bool:
    """Whether a pasted form comes off though the code in it is skipped, as fenced C with macros is."""
    return cause is SkipCause.FOREIGN and not language.is_data


def diagnose_bare(text: str, language: Language, filename: str = "", **data_options: Any) -> Repair:
    """Looks for no pasted form. The options are those of `DataFile`."""
    try:
        if language.is_data:
            return Repair.unfixed(text, DataFile(language, filename, **data_options).problems(text))
        plain = PlainText(text, language)
        reading = read_code(plain, language, filename)
        return Repair.unfixed(text, tuple(map(plain.outer_problem, reading.problems if reading else ())))
    except Unchecked as error:
        return Repair.unchecked(text, error)

"""Finds the syntax problems of source code, with the parser that its language has."""

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.diagnosis.checker import Reading
from spanfill.engine.repairs.diagnosis.dialects import refuse_conflict
from spanfill.engine.repairs.diagnosis.grammars import read_with_grammar
from spanfill.engine.repairs.diagnosis.python import read_python
from spanfill.engine.repairs.view import PlainText
from spanfill.engine.syntax.grammars import load_grammar
from spanfill.engine.syntax.languages import Language

MAX_CHARACTERS = 4_000_000
# Conflict markers never parse in these, so markers in a valid file are inside a string or a comment.
_STRICT_ABOUT_MARKERS = ("javascript", "typescript", "go", "rust", "java", "c", "cpp", "csharp")


def read_code(plain: PlainText, language: Language, filename: str) -> Reading | None:
    """None if the code is valid. Raises Unchecked, with the reason, if it cannot be judged."""
    if len(plain.text) > MAX_CHARACTERS:
        raise Unchecked(SkipCause.OVER_LIMIT, f"too large: more than {MAX_CHARACTERS:,} characters")
    if "\0" in plain.outer:
        raise Unchecked(SkipCause.NOT_TEXT, "it holds NUL characters, so it is probably binary")
    if language.is_python:
        return read_python(plain.text, language, filename)
    if language.grammar is None:
        raise Unchecked(SkipCause.NO_PARSER, f"there is no grammar for {language.id}")
    if load_grammar(language) is None:
        raise Unchecked(SkipCause.PARSER_FAILED, f"the {language.id} grammar did not load")
    if language.id not in _STRICT_ABOUT_MARKERS:
        refuse_conflict(plain.text)
    return read_with_grammar(plain.text, language, filename)

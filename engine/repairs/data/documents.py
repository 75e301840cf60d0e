"""Diagnoses and repairs JSON, JSON Lines, YAML and TOML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from spanfill.engine.errors import InputError
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.repairs.data.dialects import json_dialect, refusal
from spanfill.engine.repairs.data.json_syntax import JsonSyntax, looks_like_lines, record_starts
from spanfill.engine.repairs.data.line_search import LineSyntax
from spanfill.engine.repairs.data.toml_syntax import TomlSyntax
from spanfill.engine.repairs.data.wrapper import unwrapped
from spanfill.engine.repairs.data.yaml_syntax import YamlSyntax
from spanfill.engine.repairs.part import Mending
from spanfill.engine.repairs.result import Fix, Problem, Repair
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.syntax.languages import Language

if TYPE_CHECKING:
    from spanfill.engine.repairs.schema.conformer import Conformer


def is_data(language: Language) -> bool:
    return language.id in ("json", "jsonl", "yaml", "toml")


def diagnose_data(
    text: str, language: Language, *, filename: str = "", schema: Any = None, strict: bool = False
) -> Repair:
    """With `strict`, JSON has to be one RFC 8259 value: comments, NaN and templates are faults too."""
    parts, skipped = _DataReader(language, filename, schema, strict, wants_fixes=False).run(text)
    problems = tuple(problem for part in parts for problem in part.problems)
    return Repair(text, problems, remaining=problems, skipped=skipped)


def mend_data(
    text: str,
    language: Language,
    filename: str,
    schema: Any,
    strict: bool,
    unsafe: bool,
    infiller: Infiller | None,
    cancelled: IsCancelled,
) -> tuple[list[Mending], str]:
    """The parts that can be mended apart, or else why the text was skipped. Their fixes are unguarded.

    The model is asked for nothing but values that a schema wants. Raises InputError for a bad schema.
    """
    return _DataReader(language, filename, schema, strict, True, unsafe, infiller, cancelled).run(text)


class _Skip(Exception):
    pass


@dataclass
class _DataReader:
    language: Language
    filename: str
    schema: Any
    strict: bool
    wants_fixes: bool
    unsafe: bool = False
    infiller: Infiller | None = None
    cancelled: IsCancelled = never

    def run(self, text: str) -> tuple[list[Mending], str]:
        mark = int(text.startswith("\ufeff"))
        try:
            return [part.moved(mark) for part in self._parts(text[mark:])], ""
        except _Skip as reason:
            return [], str(reason)
        except RecursionError:
            return [], "it is nested too deeply"

    def _parts(self, text: str) -> Iterator[Mending]:
        """One for each document that can be mended without the others, and one for a wrapper."""
        syntax = self._syntax(is_record=self.language.id == "jsonl")
        if not text.strip() and not self.strict and self.schema is None:
            if self.language.id == "json":
                raise _Skip("it is empty")
            return
        try:
            valid = syntax.is_valid(text)
        except InputError as error:
            raise _Skip(error) from None
        if valid and self.schema is None:
            return
        if valid and self.language.id == "yaml" and re.search(r"(?m)(?::|^ *-) +\{\{", text):
            raise _Skip("it is a template")
        body = None if valid else unwrapped(text, self.language.id)
        if not valid and not self.strict:
            if reason := refusal(text[body.start : body.stop] if body else text, self.language.id):
                raise _Skip(reason)
            if isinstance(syntax, YamlSyntax) and syntax.trips_on_placeholder(
                text[body.start : body.stop] if body else text
            ):
                raise _Skip("it is a template")
            if self.language.id == "json" and json_dialect(self.filename) == "json5":
                raise _Skip("its reader takes JSON5, which is not checked")
        if body is None:
            yield from self._documents(text, from_model=False)
            return
        inner = [part.moved(body.start) for part in self._documents(text[body.start : body.stop], True)]
        problems = (*body.removal.problems, *(problem for part in inner for problem in part.problems))
        broken = [part for part in inner if any(problem.code == "syntax" for problem in part.problems)]
        fixes = (*body.removal.fixes, *(fix for part in inner for fix in part.fixes))
        if any(not part.fixes for part in broken):
            yield Mending(problems)
        elif body.removal.fixes[0].safe and all(fix.safe for part in broken for fix in part.fixes):
            yield Mending(problems, fixes)
        else:
            yield Mending(problems, fixes).all_or_nothing()

    def _documents(self, text: str, from_model: bool) -> Iterator[Mending]:
        may_be_lines = self.language.id == "json" and not self.strict
        is_lines = self.language.id == "jsonl" or (may_be_lines and looks_like_lines(text))
        syntax = self._syntax(is_lines, from_model)
        conformer = self._conformer(syntax)
        starts = record_starts(text) if is_lines else [0]
        for start, stop in zip(starts, [*starts[1:], len(text)], strict=True):
            stop_if(self.cancelled)
            if text[start:stop].strip() or not is_lines:
                mending = self._document(text[start:stop], syntax, conformer)
                yield replace(mending, stop=stop - start).moved(start)

    def _document(self, text: str, syntax: JsonSyntax | LineSyntax, conformer: "Conformer | None") -> Mending:
        mending = syntax.mend(text, self.cancelled, fixes=self.wants_fixes)
        if conformer is None or (mending.problems and not mending.fixes):
            return mending
        from spanfill.engine.repairs.schema.validator import SchemaError

        parsing = Revision.of(text, mending.fixes)
        try:
            breaches = [_in_original(problem, parsing) for problem in conformer.problems(parsing.text)]
            valid = conformer.conform(parsing) if breaches and self.wants_fixes else None
        except SchemaError:
            raise
        except (InputError, ValueError) as error:
            raise _Skip(f"it cannot be checked against the schema: {error}") from None
        fixes = mending.fixes if valid is None else self._graded(mending.fixes, valid.fixes)
        return Mending((*mending.problems, *breaches), fixes)

    def _graded(self, syntax_fixes: tuple[Fix, ...], all_fixes: tuple[Fix, ...]) -> tuple[Fix, ...]:
        """No fix for the schema is safe unless the document parses by safe fixes alone."""
        if all(fix.safe for fix in all_fixes) or all(fix.safe and fix in all_fixes for fix in syntax_fixes):
            return all_fixes
        if not self.unsafe and all(
            fix.safe for fix in syntax_fixes
        ):  # an unsafe fix has absorbed one of them
            return syntax_fixes
        return Mending((), all_fixes).all_or_nothing().fixes

    def _syntax(self, is_record: bool, from_model: bool = False) -> JsonSyntax | LineSyntax:
        if self.language.id in ("yaml", "toml"):
            return YamlSyntax() if self.language.id == "yaml" else TomlSyntax()
        dialect = json_dialect(self.filename)
        strict = self.strict or (from_model and dialect == "open")
        return JsonSyntax("strict" if strict else dialect, is_record)

    def _conformer(self, syntax: JsonSyntax | LineSyntax) -> "Conformer | None":
        if self.schema is None:
            return None
        # jsonschema is slow to import, and most runs have no schema.
        from spanfill.engine.repairs.schema.conformer import Conformer
        from spanfill.engine.repairs.schema.validator import checked_validator

        plain = syntax.plain if isinstance(syntax, JsonSyntax) else str
        validator = checked_validator(self.schema)
        return Conformer(
            validator, self.language, syntax.is_valid, plain, self.infiller, self.cancelled, self.strict
        )


def _in_original(problem: Problem, revision: Revision) -> Problem:
    start = revision.original_offset(problem.start)
    return replace(problem, start=start, stop=max(start, revision.original_offset(problem.stop)))

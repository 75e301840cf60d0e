"""Diagnoses and repairs JSON, JSON Lines, YAML and TOML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.repairs.data.dialects import json_dialect
from spanfill.engine.repairs.data.json_syntax import JsonSyntax, looks_like_lines, records
from spanfill.engine.repairs.data.line_search import LineSyntax
from spanfill.engine.repairs.data.rules import RULES
from spanfill.engine.repairs.data.toml_syntax import TomlSyntax
from spanfill.engine.repairs.data.yaml_syntax import YamlSyntax
from spanfill.engine.repairs.diagnosis.dialects import refuse_foreign_data
from spanfill.engine.repairs.part import PartialRepair
from spanfill.engine.repairs.result import Fix, Problem, all_or_nothing
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.syntax.languages import Language

_TAG_AS_VALUE = re.compile(r"(?m)(?::|^ *-) +\{\{")  # `a: {{ b }}` parses, as a mapping in a mapping


@dataclass(frozen=True)
class DataFile:
    """How one data file is read. Its methods raise Unchecked and SchemaError."""

    language: Language
    filename: str = ""
    schema: Any = None
    strict: bool = False  # JSON has to be one RFC 8259 value, so comments, NaN and templates are faults
    from_model: bool = False  # JSON has no comments and no NaN, unless the file's name says that it may
    wants_guesses: bool = False  # for the schema
    infiller: Infiller | None = None  # it is asked only for values that the schema wants
    cancelled: IsCancelled = never

    def parses(self, text: str) -> bool:
        return self._syntax(is_record=self.language.id == "jsonl").is_valid(text)

    def problems(self, text: str) -> tuple[Problem, ...]:
        return tuple(problem for part in self.mend(text, wants_fixes=False) for problem in part.problems)

    def mend(self, text: str, wants_fixes: bool = True) -> list[PartialRepair]:
        """One part for each document that can be mended without the others. Its fixes are unguarded."""
        mark = int(text.startswith("\ufeff"))
        try:
            parts = self._parts(text[mark:], wants_fixes) if self._needs_work(text[mark:]) else ()
            return [part.moved(mark) for part in parts]
        except RecursionError:
            raise Unchecked(SkipCause.OVER_LIMIT, "it is nested too deeply") from None

    def _needs_work(self, text: str) -> bool:
        """Whether it has a fault, or a schema to match. Raises Unchecked if it is for another reader."""
        if not text.strip() and not self.strict and self.schema is None:
            if self.language.id == "json":
                raise Unchecked(SkipCause.FOREIGN, "it is empty")
            return False
        if self.parses(text):
            if self.schema is not None and self.language.id == "yaml" and _TAG_AS_VALUE.search(text):
                raise Unchecked(SkipCause.FOREIGN, "it is a template")
            return self.schema is not None
        if not self.strict:
            refuse_foreign_data(text, self.language, YamlSyntax().first_fault)
            if self.language.id == "json" and json_dialect(self.filename) == "json5":
                raise Unchecked(SkipCause.FOREIGN, "its reader takes JSON5, which is not checked")
        return True

    def _parts(self, text: str, wants_fixes: bool) -> Iterator[PartialRepair]:
        may_be_lines = self.language.id == "json" and not self.strict
        is_lines = self.language.id == "jsonl" or (may_be_lines and looks_like_lines(text))
        syntax, conformer = self._syntax(is_lines), None
        if self.schema is not None:
            from spanfill.engine.repairs.schema.conformer import Conformer  # jsonschema is slow to import

            conformer = Conformer(
                self.schema, self.language, syntax, self.infiller, self.cancelled, self.strict
            )
        for start, stop in records(text) if is_lines else [(0, len(text))]:
            stop_if(self.cancelled)
            if (document := text[start:stop]).strip() or not is_lines:
                part = syntax.mend(document, self.cancelled, fixes=wants_fixes)
                if conformer and (part.fixes or not part.problems):
                    breaches, fixes = conformer.mend(Revision.of(document, part.fixes), wants_fixes)
                    part = PartialRepair((*part.problems, *breaches), self._graded(part.fixes, fixes))
                yield replace(part, stop=stop - start).moved(start)

    def _graded(self, syntax_fixes: tuple[Fix, ...], all_fixes: tuple[Fix, ...]) -> tuple[Fix, ...]:
        """No fix for the schema is safe unless the document parses by safe fixes alone."""
        if all(fix.safe for fix in all_fixes) or all(fix.safe and fix in all_fixes for fix in syntax_fixes):
            return all_fixes
        if not self.wants_guesses and all(fix.safe for fix in syntax_fixes):
            return syntax_fixes  # the schema's guess overlaps a safe syntax fix, and would withhold it
        return all_or_nothing(all_fixes)

    def _syntax(self, is_record: bool) -> JsonSyntax | LineSyntax:
        if self.language.id in ("yaml", "toml"):
            return YamlSyntax(RULES) if self.language.id == "yaml" else TomlSyntax(RULES)
        dialect = json_dialect(self.filename)
        strict = self.strict or (self.from_model and dialect == "open")
        return JsonSyntax("strict" if strict else dialect, is_record)

"""Diagnoses and repairs JSON, JSON Lines, YAML and TOML, also inside a fence or prose that a model wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.repairs.data.dialects import json_dialect, refuse_other_readers
from spanfill.engine.repairs.data.json_scalars import STRING
from spanfill.engine.repairs.data.json_syntax import JsonSyntax, looks_like_lines, records
from spanfill.engine.repairs.data.line_search import LineSyntax
from spanfill.engine.repairs.data.toml_syntax import TomlSyntax
from spanfill.engine.repairs.data.yaml_syntax import YamlSyntax
from spanfill.engine.repairs.part import Mending, graded, problem_at
from spanfill.engine.repairs.result import Fix, Repair
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import Edit

_FENCE = re.compile(r"(?<![^\r\n])(?P<mark>`{3,}|~{3,})[ \t]*(?P<tag>[\w-]*)[ \t]*(?:\r\n?|\n|\Z)")
_ONE_LINE_FENCE = re.compile(r"\s*(`{1,3})(?:json)?[ \t]*([\[{].*?)[ \t]*\1\s*", re.DOTALL | re.IGNORECASE)
_DATA_IN_PROSE = re.compile(
    r"\"\"\"|'''|[\"']\s*:|^[ \t]*(?:[\[{]|[\w.\"-]+\s*=|(?:- )?[a-z_][\w.-]*:\s)", re.MULTILINE
)
_LEAD_IN = re.compile(r"\s*+[^\W\d_][^\[\]{}=]*+(?=[\[{])")
_SIGN_OFF = re.compile(r"\s+[^\W\d_][^\s\[\]{}]* [^\[\]{}]+")


def is_data(language: Language) -> bool:
    return language.id in ("json", "jsonl", "yaml", "toml")


def diagnose_data(
    text: str, language: Language, *, filename: str = "", schema: Any = None, strict: bool = False
) -> Repair:
    """With `strict`, JSON has to be one RFC 8259 value: comments, NaN and templates are faults too."""
    try:
        parts = _DataReader(language, filename, schema, strict, wants_fixes=False).run(text)
    except Unchecked as error:
        return Repair.unchecked(text, error)
    problems = tuple(problem for part in parts for problem in part.problems)
    return Repair(text, problems, remaining=problems)


def mend_data(
    text: str,
    language: Language,
    filename: str,
    schema: Any,
    strict: bool,
    unsafe: bool,
    infiller: Infiller | None,
    cancelled: IsCancelled,
) -> list[Mending]:
    """The parts that can be mended apart. Their fixes are unguarded.

    The model is asked for nothing but values that a schema wants. Raises Unchecked and SchemaError.
    """
    return _DataReader(language, filename, schema, strict, True, unsafe, infiller, cancelled).run(text)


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

    def run(self, text: str) -> list[Mending]:
        mark = int(text.startswith("\ufeff"))
        try:
            return [part.moved(mark) for part in self._parts(text[mark:])]
        except RecursionError:
            raise Unchecked(SkipCause.OVER_LIMIT, "it is nested too deeply") from None

    def _parts(self, text: str) -> list[Mending]:
        """One for each document that can be mended without the others, or one for all in a wrapper."""
        syntax = self._syntax(is_record=self.language.id == "jsonl")
        if not text.strip() and not self.strict and self.schema is None:
            if self.language.id == "json":
                raise Unchecked(SkipCause.FOREIGN, "it is empty")
            return []
        if syntax.is_valid(text):
            if self.schema is None:
                return []
            if self.language.id == "yaml" and re.search(r"(?m)(?::|^ *-) +\{\{", text):
                raise Unchecked(SkipCause.FOREIGN, "it is a template")
            return list(self._documents(text, from_model=False))
        start, stop, removal = unwrapped(text, self.language.id) or (0, len(text), None)
        body = text[start:stop]
        if not self.strict:
            refuse_other_readers(body, self.language.id)
            if isinstance(syntax, YamlSyntax) and syntax.trips_on_placeholder(body):
                raise Unchecked(SkipCause.FOREIGN, "it is a template")
            if self.language.id == "json" and json_dialect(self.filename) == "json5":
                raise Unchecked(SkipCause.FOREIGN, "its reader takes JSON5, which is not checked")
        parts = list(self._documents(body, from_model=removal is not None))
        return [_as_one([removal, *(part.moved(start) for part in parts)])] if removal else parts

    def _documents(self, text: str, from_model: bool) -> Iterator[Mending]:
        may_be_lines = self.language.id == "json" and not self.strict
        is_lines = self.language.id == "jsonl" or (may_be_lines and looks_like_lines(text))
        syntax, conformer = self._syntax(is_lines, from_model), None
        if self.schema is not None:
            from spanfill.engine.repairs.schema.conformer import Conformer  # jsonschema is slow to import

            conformer = Conformer(
                self.schema, self.language, syntax, self.infiller, self.cancelled, self.strict
            )
        for start, stop in records(text) if is_lines else [(0, len(text))]:
            stop_if(self.cancelled)
            if (document := text[start:stop]).strip() or not is_lines:
                part = syntax.mend(document, self.cancelled, fixes=self.wants_fixes)
                if conformer and (part.fixes or not part.problems):
                    breaches, fixes = conformer.mend(Revision.of(document, part.fixes), self.wants_fixes)
                    part = Mending((*part.problems, *breaches), self._graded(part.fixes, fixes))
                yield replace(part, stop=stop - start).moved(start)

    def _graded(self, syntax_fixes: tuple[Fix, ...], all_fixes: tuple[Fix, ...]) -> tuple[Fix, ...]:
        """No fix for the schema is safe unless the document parses by safe fixes alone."""
        if all(fix.safe for fix in all_fixes) or all(fix.safe and fix in all_fixes for fix in syntax_fixes):
            return all_fixes
        if not self.unsafe and all(fix.safe for fix in syntax_fixes):
            return syntax_fixes  # an unsafe fix has absorbed one of them
        return Mending((), all_fixes).all_or_nothing().fixes

    def _syntax(self, is_record: bool, from_model: bool = False) -> JsonSyntax | LineSyntax:
        if self.language.id in ("yaml", "toml"):
            return YamlSyntax() if self.language.id == "yaml" else TomlSyntax()
        dialect = json_dialect(self.filename)
        strict = self.strict or (from_model and dialect == "open")
        return JsonSyntax("strict" if strict else dialect, is_record)


def _as_one(parts: list[Mending]) -> Mending:
    """The syntax of what is in a wrapper is mended wholly or not at all."""
    whole = Mending(
        tuple(p for part in parts for p in part.problems), tuple(f for part in parts for f in part.fixes)
    )
    broken = [part for part in parts if any(problem.code == "syntax" for problem in part.problems)]
    if not all(part.fixes for part in broken):
        return Mending(whole.problems)
    return whole if all(fix.safe for part in broken for fix in part.fixes) else whole.all_or_nothing()


def unwrapped(text: str, language_id: str) -> tuple[int, int, Mending] | None:
    """Where the document is, and the removal of all else. None unless it is one, with a wrapper round it."""
    bounds = _fenced(text)
    if bounds is None and language_id == "json":
        bounds = _in_prose(text)
    if bounds is None:
        return None
    start, stop = bounds
    before, after = text[:start], text[stop:]
    prose = _FENCE.sub("", before) + "\n" + _FENCE.sub("", after.lstrip())
    if not text[start:stop].strip() or _DATA_IN_PROSE.search(prose):
        return None
    only_fence = prose.strip().strip("`").strip().lower() in ("", "json")
    what = "the Markdown fence" if only_fence else "the text round the document"
    edits = [Edit(0, start, ""), Edit(stop, len(text), "")]
    if not text[start:stop].endswith(("\n", "\r")):  # the final line break stays
        edits[1] = Edit(stop, max(stop, len(text.removesuffix("\n").removesuffix("\r"))), "")
    edits = [edit for edit in edits if edit.start < edit.stop]
    problem = problem_at(text, edits[0].start, edits[0].stop, f"{what} is not part of the data")
    fix = replace(graded(f"Remove {what}", tuple(edits), only_fence), unwraps=True)
    return start, stop, Mending((problem,), (fix,))


def _fenced(text: str) -> tuple[int, int] | None:
    fences = list(_FENCE.finditer(text))
    if not fences:
        inline = _ONE_LINE_FENCE.fullmatch(text)
        return inline.span(2) if inline else None
    first, last = fences[0], fences[-1]
    if len(fences) == 1:
        if not first["tag"] and not text[first.end() :].strip():  # the prompt held the opening fence
            return 0, first.start()
        end = len(text.rstrip())
        glued = text.endswith(first["mark"], first.end(), end)
        return first.end(), end - len(first["mark"]) if glued else len(text)
    # With a second block, nothing says which of them is meant.
    return (first.end(), last.start()) if len(fences) == 2 and not last["tag"] else None


def _in_prose(text: str) -> tuple[int, int] | None:
    lead_in = _LEAD_IN.match(text)
    start = lead_in.end() if lead_in and lead_in[0].rstrip(" \t\r").endswith(tuple(":.!\n")) else 0
    end = max(text.rfind("}"), text.rfind("]")) + 1
    bare = re.sub(STRING, "", text[start:end])
    closed = bare.count("{") == bare.count("}") and bare.count("[") == bare.count("]")
    signed_off = closed and end > start and _SIGN_OFF.fullmatch(text, end) and '"' not in text[end:]
    if not text[start:].lstrip().startswith(("{", "[")) or not (start or signed_off):
        return None
    return start, end if signed_off else len(text)

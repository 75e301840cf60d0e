"""Tells a block of docs that is incomplete on purpose from one that is broken."""

import re
from collections.abc import Sequence

from spanfill.engine.errors import Unchecked
from spanfill.engine.repairs.diagnose import diagnose_bare
from spanfill.engine.repairs.diagnosis.python_parsers import meaning
from spanfill.engine.repairs.diagnosis.tree_checker import TreeChecker
from spanfill.engine.repairs.result import Fix, UnsafeReason, apply_all
from spanfill.engine.syntax.languages import Language, language_for_id
from spanfill.engine.syntax.lexer import delimiter_pattern
from spanfill.engine.text.whitespace import to_plain

_HOLE = "\0"  # where a frame takes the block
_MEMBERS = ("class A {\n\0}", "class A { void f() {\n\0}}", "class A { void f() {\n\0;}}", "class A {\n\0{}}")
_C = ("void f() {\n\0}", "void f() {\n\0;}", "\0;")
_SCRIPT = (
    "x = {\n\0}",
    "x = [\n\0]",
    "class A {\n\0}",
    "interface A {\n\0}",
    "\0{}",
    "type A =\n\0",
    "x\n\0",
)
# Language id: what docs leave out around a body, some members, a signature or a chain of calls.
_FRAMES = {
    "python": ("f(\n\0)", "{\n\0}", "(x\n\0)", "\0def f(): pass", "def f(\n\0): pass", "if x: pass\n\0"),
    **dict.fromkeys(("javascript", "typescript", "typescriptreact"), _SCRIPT),
    "json": ("{\n\0}", '{\n\0"": 0}', "[\n\0 0]"),
    "go": ("func f() {\n\0}", "type A struct {\n\0}", "type A interface {\n\0}", "var a = A{\n\0}"),
    "rust": ("fn f() {\n\0}", "\0;", "\0 fn f() {}", "struct A {\n\0}", "fn f() { match x {\n\0}}"),
    "java": _MEMBERS,
    "csharp": _MEMBERS,
    "c": _C,
    "cpp": _C,
    "css": ("a {\n\0}",),
}
_TRANSCRIPT = re.compile(r"^[ \t]*(?:>>>|In \[\d*\]:|\$ |> |❯ |\w+@[\w.-]+[: ].*[$#] )", re.MULTILINE)
_DIFF = re.compile(r"^\+(?!\+)|^-(?!-)", re.MULTILINE)
# An ellipsis that is no spread, and `<a name>` in place of a value.
_LEFT_OUT = re.compile(r"(?<![\w\])])\.{3,}(?![\w\[({$])|…|(?<![\w>:.])(?<!include )<[A-Za-z][\w .|/:-]*>")
_COMMENT_FOR_A_VALUE = re.compile(r"(?:[=:]|=>) */\*[^*\n]*\*/ *(?:[,;)]|$)", re.MULTILINE)
_REMOVED_LINE = "[!code --"  # in a diff that Shiki highlights
_HIDDEN = re.compile(r"^[ \t]*#(?: |$)", re.MULTILINE)  # a line that rustdoc compiles and does not show
_WORD = re.compile(r"\w+")
_HEADER = re.compile(r"\s*(?:@.*\n\s*)*(?:async +)?(?:def|class) ")


def is_transcript(code: str) -> bool:
    return _TRANSCRIPT.match(code.lstrip()) is not None


def is_fragment(code: str, language: Language) -> bool:
    """Whether code from docs, valid or not, is to be left as it is."""
    code = to_plain(code)
    bare = delimiter_pattern(language).sub(lambda found: found["mark"] or "0" * bool(found["string"]), code)
    if _TRANSCRIPT.search(bare) or _is_elided(bare, language) or _REMOVED_LINE in code:
        return True
    if _COMMENT_FOR_A_VALUE.search(code):
        return True
    if (_DIFF.search(bare) and language.id != "yaml") or (language.id == "rust" and _HIDDEN.search(bare)):
        return True
    frames = [code, *(frame.replace(_HOLE, code) for frame in _FRAMES.get(language.id, ()))]
    if language.is_python:
        frames += _with_bodies(code)
    # Docs often put TypeScript or JSX in a block that is tagged `js`.
    reader = language_for_id("tsx") if language.is_script else language
    return any(_parses(frame, reader) for frame in frames)


def suggests_a_fragment(code: str, language: Language, fixes: Sequence[Fix]) -> bool:
    """Whether code from docs that needs these fixes was more likely left incomplete than broken."""
    doubts = {fix.doubt for fix in fixes}
    if doubts & {UnsafeReason.CUT_OFF, UnsafeReason.LOSES_CONTENT, UnsafeReason.DROPS_TEXT}:
        return True
    if UnsafeReason.GUESS not in doubts:
        return False
    fixed = apply_all(code, fixes)
    adds_words = len(_WORD.findall(fixed)) > len(_WORD.findall(code))
    return adds_words or len(fixes) > 1 or language.is_data


def _is_elided(bare: str, language: Language) -> bool:
    if language.is_data and "..." in bare:
        return True
    if language.is_python:  # where `...` is a fine body or value
        bare = re.sub(r"(?m)(?:^|[:=])[ \t]*\.\.\.[ \t]*$(?!\s*[\]})])", "", bare)
    if "</" in bare or "/>" in bare:  # JSX
        bare = bare.replace("<", "")
    return _LEFT_OUT.search(bare) is not None


def _with_bodies(code: str) -> list[str]:
    """Python's signatures, as a reference lists them, and a block's first line."""
    header = code.rstrip().removesuffix(":")
    if _HEADER.match(code) or code.rstrip().endswith(":"):
        return [f"{header}: pass"]
    return [f"def {re.sub(r'^[A-Za-z_.]+', 'f', header.lstrip())}: pass"]


def _parses(text: str, language: Language) -> bool:
    if language.is_python:
        return meaning(text) is not None
    if language.is_data:
        found = diagnose_bare(text, language)
        return not found.problems and not found.skipped
    try:
        return not TreeChecker(language).faults(text)
    except Unchecked:
        return False

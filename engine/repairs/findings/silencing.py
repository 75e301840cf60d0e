"""Tells a change that only quiets a tool. Such a change passes a rerun, so it is refused beforehand."""

import re
from collections import Counter
from collections.abc import Sequence

from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.complaint import Complaint
from spanfill.engine.repairs.findings.names import NAME, slips_between
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, delimiter_pattern, keywords, lex
from spanfill.engine.syntax.outline import ancestors, is_function
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_bounds
from spanfill.engine.text.whitespace import to_canvas_whitespace

_WAIVER = re.compile(
    r"\b(?:allow|expect|SuppressWarnings|no_type_check|__attribute__|maybe_unused|_Pragma)\b"
)
_CAST = r"\b(?:\w*cast|[aA]ny|transmute|getattr|todo|unimplemented|unreachable|unsafe)\b"
_CASTS = {
    "python": rf"{_CAST}|: *object\b",
    **dict.fromkeys(
        ("typescript", "typescriptreact"),
        rf"{_CAST}|\b(?:as|unknown|never|declare)\b|(?<=[\w)\]])!(?!=)|(?<![\w>])<[\w\[\]]+>(?= *[\w(])",
    ),
    **dict.fromkeys(
        ("c", "cpp", "objective-c", "java", "csharp"), rf"{_CAST}|(?<![\w)])\(\w[\w *]*\) *(?=[\w(&*\"])"
    ),
    "go": rf"{_CAST}|\.\(|\binterface\{{\}}",
    "rust": rf"{_CAST}|\bas\b",
}
# What a guess may add without making up a name or a value.
_JOINING_WORDS = frozenset(
    {"await", "async", "new", "mut", "const", "let", "not", "is", "in", "self", "this"}
)
_IN_QUOTES = re.compile(r"`[^`\n]+`|\"[^\"\n]+\"|(?<!\w)'[^'\n]+'|‘[^’\n]+’")
_SELF_ASSIGNMENT = re.compile(r"^ *([\w.]+) = \1;?$", re.MULTILINE)
_TYPE_PLACE = re.compile(r"type|annotation")


def silences(source: Source, edits: Sequence[Edit]) -> bool:
    """By a comment, a cast or a deletion. This holds for a tool's own suggestion too."""
    old, new = _lines_changed(source, edits)
    language = source.language
    if _comment_words(new, language) != _comment_words(old, language):
        return True
    before, after = lex(old, language), lex(new, language)
    for pattern in (_WAIVER.pattern, _CASTS.get(language.id, _CAST)):
        if len(re.findall(pattern, _code(new, language))) > len(re.findall(pattern, _code(old, language))):
            return True
    lost, gained = _content(before) - _content(after), _content(after) - _content(before)
    # `_` and `_name` throw a value away, as deleting it would.
    gained_names = {word for word in gained if word != "_" and not (word[0] == "_" and word[1:] in lost)}
    is_rewritten = bool(_marks(after) - _marks(before))  # as `Optional[A]` is by `A | None`
    return bool(lost.keys() - keywords(language)) and not (gained_names - {"pass"} or is_rewritten)


def calls_itself(source: Source, edits: Sequence[Edit]) -> bool:
    """Whether a function gains a call of itself, which satisfies any tool that asks for a name or a type."""
    old, new = _lines_changed(source, edits)
    functions = {
        node for edit in edits for node in ancestors(source.node_at(edit.start)) if is_function(node)
    }
    for function in functions:
        holder = function.parent if function.parent and "declarator" in function.parent.type else function
        named = holder.child_by_field_name("name") or holder.child_by_field_name("declarator")
        for name in NAME.findall(source.text_of(named).partition("(")[0])[-1:] if named else ():
            owner = next((node for node in ancestors(function.parent) if "block" not in node.type), function)
            is_method = source.language.id == "python" and owner.type == "class_definition"
            bare = "" if is_method else r"|(?<![\w.>:])"
            call = re.compile(rf"(?:\b(?:self|this|cls|Self)(?:\.|->|::){bare}){re.escape(name)}\s*\(")
            if len(call.findall(new)) > len(call.findall(old)):
                return True
    return False


def assigns_to_itself(source: Source, edits: Sequence[Edit]) -> bool:
    old, new = (len(_SELF_ASSIGNMENT.findall(lines)) for lines in _lines_changed(source, edits))
    return new > old


def makes_up(source: Source, complaint: Complaint, edits: Sequence[Edit]) -> bool:
    """Whether a guess drops a name or a value, or brings one that neither the code nor the tool hints at."""
    before, after = (lex(lines, source.language) for lines in _lines_changed(source, edits))
    lost, gained = _content(before) - _content(after), _content(after) - _content(before)
    said = set(NAME.findall(" ".join(_IN_QUOTES.findall(f"{complaint.message}\n{complaint.notes}"))))
    is_a_type = any(_TYPE_PLACE.search(node.type) for node in ancestors(source.node_at(edits[0].start)))

    def is_heir(word: str, old: str) -> bool:
        are_names = NAME.fullmatch(word) and NAME.fullmatch(old)
        return bool(are_names and slips_between(old, word)) or (is_a_type and word in said and old in said)

    if not all(old in _JOINING_WORDS or any(is_heir(word, old) for word in gained) for old in lost):
        return True
    return not all(
        word in _JOINING_WORDS or word in said or any(is_heir(word, old) for old in lost) for word in gained
    )


def _lines_changed(source: Source, edits: Sequence[Edit]) -> tuple[str, str]:
    start, stop = line_bounds(source.text, edits[0].start)[0], line_bounds(source.text, edits[-1].stop)[1]
    old = source.text[start:stop]
    return to_canvas_whitespace(old), to_canvas_whitespace(apply_edits(old, (e.moved(-start) for e in edits)))


def _content(tokens: list[Token]) -> Counter[str]:
    """Words, numbers and strings. `5` and `"5"` are one value, but `name` and `"name"` are not."""

    def value(string: str) -> str:
        inner = string.lstrip("bfruBFRU").strip("\"'`")
        return inner if inner.replace(".", "", 1).isdigit() else f'"{inner}'

    return Counter(value(t.text) if t.kind == "string" else t.text for t in tokens if t.kind != "mark")


def _marks(tokens: list[Token]) -> Counter[str]:
    return Counter(token.text for token in tokens if token.kind == "mark")


def _comment_words(text: str, language: Language) -> Counter[str]:
    comments = (
        found[0] for found in delimiter_pattern(language).finditer(text) if found.lastgroup == "comment"
    )
    return Counter(word for comment in comments for word in ("", *re.findall(r"\w+", comment)))


def _code(text: str, language: Language) -> str:
    return delimiter_pattern(language).sub(
        lambda found: '""' if found.lastgroup == "string" else found[0], text
    )

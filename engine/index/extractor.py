"""Finds the definitions in source. Grammars name their nodes alike, so one walk serves all.

A file is cut into pieces first, so that no parse is long and an edit reparses only one.
"""

import functools
import re
from collections.abc import Iterator

from tree_sitter import Node

from spanfill.engine.index.definition import NAME, Definition, DefinitionKind, one_line
from spanfill.engine.syntax.grammars import parse, to_source
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import LINE_BREAK
from spanfill.engine.text.whitespace import indent_of, to_canvas_whitespace

# The first pattern that matches a node's type gives its role. Nodes with no role are looked into.
_ROLES = {
    "function": r"(generator_|singleton_|abstract_|arrow_)?(function|method|constructor|macro|subroutine)"
    r"(_definition|_declaration|_item|_signature|_signature_item|_elem|_expression|_declarator)?"
    r"|preproc_function_def|lambda|signature",
    "type": r"(abstract_)?(class|struct|union|impl|trait|interface|enum|record|module|type|type_alias)"
    r"(_definition|_declaration|_item|_specifier|_spec)?|object_(definition|declaration)",
    "binding": r"variable_declarator|(left_)?assignment(_expression|_statement)?|pair"
    r"|(public_)?field_definition|const_(spec|item)|preproc_def",
    "opaque": r".*(comment|string|import|include|identifier|literal|decorator|modifier|attribute|argument).*"
    r"|array|list|dictionary|(initializer|parameter)_list",
}
_CONSTRUCTORS = ("__init__", "constructor", "initialize")
_CONSTANT = re.compile(r"_?[A-Z][A-Z\d_]{2,}")
_NUMBER = re.compile(r"-?[\d._]{1,12}")
_STATEMENT_END = re.compile(rb"[{};=()\"']|,\s*$")
_PROTOTYPE = re.compile(r"signature|declarator|elem|(?:method|function)_declaration")
_GENERICS = re.compile(r"<.*>|\[.*\]")
_NO_OWNER = ("exports", "module", "prototype", "self")
_MAX_NAME, _MAX_SIGNATURE = 100, 2_000  # bounds on the work for generated code; chosen, not fitted
# The sizes here are chosen, not fitted.
_PIECE = 12_000  # characters; a piece ends at the first good place after this many
_REACH = 24_000  # how far that place is looked for
_OPENERS = (
    r"(?:def|class|async|function|func|fn|fun|pub|impl|export|const|local|static|public|private|protected"
    r"|void|int)\b|@\w|/\*\*|//"
)
_BREAK = f"(?>{LINE_BREAK.pattern})"
# From best to worst: an outermost definition, a member, any line after a blank one, any line.
_BOUNDARIES = (
    re.compile(rf"\n\r?\n(?={_OPENERS})"),
    re.compile(rf"{_BREAK}[ \t]*{_BREAK}(?=(?: {{0,4}}|\t)(?:{_OPENERS}))"),
    re.compile(rf"{_BREAK}[ \t]*{_BREAK}"),
    re.compile(_BREAK),
)
_CONTAINER = re.compile(
    r"^([ \t]*)(?:[a-z]+ ){0,4}(class|interface|impl|trait|struct|module|object)\b"
    r"(?:<.{0,80}?>)? (?:.{1,80} for )?(\w+)",
    re.MULTILINE,
)
_MAX_LINE = 2_000  # longer lines are minified code or data


def extract(text: str, language: Language) -> Iterator[Definition]:
    """Each definition that is not local to a function.

    `text` has LF line ends. Raises InputError if it is nested too deeply to parse safely.
    """
    source = to_source(text)
    tree = parse(source, language)
    if tree is None:
        return
    pending = [(node, "") for node in reversed(tree.root_node.named_children)]
    while pending:
        node, owner = pending.pop()
        role, inside = _role(node.type), node
        if role == "opaque":
            continue
        if node.type == "parenthesized_expression" and node.named_child_count:
            inside = node.named_children[0].child_by_field_name("body") or node  # `(function () {...})()`
        if role and (named := _name_node(node)):
            *qualifiers, name = NAME.findall(_GENERICS.sub("", _text(named))) or [""]
            value = _value(node) if role == "binding" else node
            inside = value or node
            if len(name) <= _MAX_NAME and (kind := _kind(node, role, name, inside)):
                within = _owner(node, qualifiers) or owner
                signature = _signature(source, node, named, value, kind, language)
                if name in _CONSTRUCTORS and within:
                    name, signature = within, f"{_class_line(within, language)}\n{signature}"
                yield Definition(name, "" if name == within else within, kind, signature)
            owner = owner if name in _NO_OWNER else name
        if _role(inside.type) not in ("function", "opaque"):
            pending += [(child, owner) for child in reversed(inside.named_children)]


@functools.cache
def _role(node_type: str) -> str:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, node_type)), "")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _name_node(node: Node) -> Node | None:
    if node.type == "impl_item":
        return _field(node, "type")
    if node.type == "assignment_statement":
        return node.named_child(0)
    found = _field(node, "name", "declarator", "left", "key", "property")
    while found and found.type.endswith("declarator") and found.named_child_count:
        found = _field(found, "declarator") or found.named_children[-1]
    return found


def _value(binding: Node) -> Node | None:
    value = binding.named_children[-1] if binding.type == "assignment_statement" else None
    value = value or _field(binding, "value", "right")
    return value.named_child(0) if value and value.type == "expression_list" else value


def _kind(node: Node, role: str, name: str, value: Node) -> DefinitionKind | None:
    if not name or node.type == "impl_item":
        return None
    if _role(value.type) == "function":
        return None if name == "exports" else "function"
    if role == "type":
        return None if node.type.endswith("_specifier") and not _field(node, "body") else "type"
    return "constant" if _CONSTANT.fullmatch(name) or node.type == "const_spec" else None


def _owner(node: Node, qualifiers: list[str]) -> str:
    if receiver := _field(node, "receiver"):
        qualifiers = NAME.findall(_GENERICS.sub("", _text(receiver)))
    return next((name for name in reversed(qualifiers) if name not in _NO_OWNER), "")


def _class_line(name: str, language: Language) -> str:
    return f"class {name}" + {"python": ":", "ruby": ""}.get(language.id, " {")


def _signature(
    source: bytes, node: Node, named: Node, value: Node | None, kind: DefinitionKind, language: Language
) -> str:
    """From the start of the name's line to the start of the body."""
    start = named.start_byte - named.start_point.column
    if start < node.start_byte:  # the line may hold other code before the definition's modifiers
        start = node.start_byte - len(_STATEMENT_END.split(source[start : node.start_byte])[-1])
    ending = ""
    if kind == "constant":  # any value but a short number could be a key or a password
        stop = named.end_byte
        number = value and _NUMBER.fullmatch(_text(value).strip())
        ending = f"{' ' if node.type == 'preproc_def' else ' = '}{number[0]}" if number else ""
    elif body := _field(value or node, "body"):
        before = (child for child in (value or node).children if not child.is_extra)
        stop = max((child.end_byte for child in before if child.end_byte <= body.start_byte), default=start)
        ending = " {" if source.startswith(b"{", body.start_byte) else ""
    else:
        parameters = _field(value or node, "parameters")
        stop = source.find(b"\n", (parameters or named).end_byte)
        stop = min(node.end_byte, len(source) if stop < 0 else stop)
        if parameters and not _PROTOTYPE.search(node.type):
            stop = parameters.end_byte
        ending = ";" if source.startswith(b";", stop) else ""
    return (
        one_line(source[start : min(stop, start + _MAX_SIGNATURE)].decode(errors="replace"), language)
        + ending
    )


def pieces(text: str, language: Language) -> Iterator[str]:
    """Each parses alone: one that starts inside a class gets that class's first line."""
    start, container = 0, ""
    while start < len(text):
        stop = _end_of_piece(text, start)
        piece = text[start:stop]
        opening = container if piece[:1] in " \t" else ""
        yield opening + piece
        start = stop
        if text[start : start + 1] in (" ", "\t"):
            container = _opening(opening + piece, text[start : start + 80], language) or opening


def parsable(piece: str, language: Language) -> str:
    """With LF line ends, without overlong lines, and with the braces closed that the cut left open."""
    piece = "\n".join(line for line in to_canvas_whitespace(piece).split("\n") if len(line) < _MAX_LINE)
    left_open = piece.count("{") - piece.count("}") if "}" in language.block_ends else 0
    return piece + "\n}" * min(left_open, 4)


def _end_of_piece(text: str, start: int) -> int:
    stop = start + _PIECE + _REACH
    if stop - _PIECE >= len(text):
        return len(text)
    found = next(
        filter(None, (boundary.search(text, start + _PIECE, stop) for boundary in _BOUNDARIES)), None
    )
    return found.end() if found else min(stop, len(text))


def _opening(piece: str, following: str, language: Language) -> str:
    depth = len(indent_of(following))
    outer = [found for found in _CONTAINER.finditer(piece) if len(found[1]) < depth]
    if not outer:
        return ""
    ending = ":" if language.id == "python" else " {" if "}" in language.block_ends else ""
    return f"{outer[-1][2]} {outer[-1][3]}{ending}\n"

"""The name that a tool does not know, and the known names that are near it."""

import builtins
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rapidfuzz.distance import OSA
from tree_sitter import Node

from spanfill.engine.index.definition import folded
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.complaint import ADVICE, Complaint
from spanfill.engine.syntax.outline import ancestors, is_function

NAME = re.compile(r"(?<![\w$])(?:[^\W\d]|\$)[\w$]*")
QUOTED = re.compile(r"[`'\"‘](?:[\w$]+(?:\.|::))*((?:[^\W\d]|\$)[\w$]*)(?:\(\))?[`'\"’]")
_UNKNOWN = re.compile(
    r"undefined|undeclared|unknown|unresolved|not (?:defined|declared|found|a known)|not been declared"
    r"|(?:cannot|could not) find|does not (?:exist|name)|implicit(?:ly)? declar|is not a member"
    r"|\bno (?:\w+ ){0,4}(?:named|attribute|member|field|method|key|name)\b"
    r"|\bno(?= `)|unexpected keyword argument",
    re.IGNORECASE,
)
# Elsewhere `->` leads to a return type or a lambda's body, and `::` is part of a slice.
_DOT = re.compile(r"(?<!\.)\.\s*\Z")
_ACCESS = {
    **dict.fromkeys(
        ("c", "cpp", "objective-c", "php", "perl", "hack"), re.compile(r"(?:(?<!\.)\.|(?<!\) )->|::)\s*\Z")
    ),
    **dict.fromkeys(("rust", "java", "kotlin", "csharp", "ruby"), re.compile(r"(?:(?<!\.)\.|::)\s*\Z")),
}
_PYTHON_NAMES = frozenset({*dir(builtins), "self", "cls", "__file__"}) - {
    "exit",
    "quit",
    "copyright",
    "credits",
}
# Chosen, not fitted. A tool may report a call at its first line, and so above the name.
_ROWS_BELOW = 12
_SLIPS_BY_LENGTH = ((12, 3), (7, 2), (3, 1))  # a name of so many letters may be so many slips from another
_BINDING_ROLES = ("left", "name", "declarator", "pattern", "parameter")
_RECASED = 0.8  # as a slip: another case, or other underscores
_IMPORTS_EACH_NAME = ("python", "javascript", "typescript", "typescriptreact", "rust")


@dataclass(frozen=True)
class UnknownName:
    name: str
    start: int
    is_member: bool

    @property
    def stop(self) -> int:
        return self.start + len(self.name)


def unknown_name(source: Source, complaint: Complaint) -> UnknownName | None:
    """None unless the message says that the tool does not know a name, and the name is there."""
    message = ADVICE.split(complaint.message)[0]
    phrase = _UNKNOWN.search(message)
    if not (phrase or QUOTED.search(complaint.message, len(message))):
        return None
    low, high = phrase.span() if phrase else (len(message), len(message))
    lines, row = source.lines, min(complaint.row, len(source.lines) - 1)
    nearby = list(NAME.finditer(source.text, lines.starts[row], lines.offset(row + _ROWS_BELOW, 0)))
    quoted = sorted(QUOTED.finditer(message), key=lambda found: max(found.start() - high, low - found.end()))
    if quoted:
        found = [name for name in nearby if name[0] == quoted[0][1]]
    else:  # Go quotes nothing
        said = set(NAME.findall(message))
        found = [name for name in nearby if name[0] in said and lines.row(name.start()) == row]
    if not found:
        return None

    def distance(name: re.Match[str]) -> tuple[bool, int, int]:
        node = source.node_at(name.start())
        is_text = node is not None and re.search("comment|string", node.type) is not None
        is_there = name.start() <= complaint.start < name.end()
        return (
            is_text and not is_there,
            lines.row(name.start()),
            max(name.start() - complaint.start, complaint.start - name.end() + 1, 0),
        )

    best = min(found, key=distance)
    return UnknownName(best[0], best.start(), is_member(source, best.start()))


def is_member(source: Source, offset: int) -> bool:
    access = _ACCESS.get(source.language.id, _DOT).search(source.text, max(0, offset - 3), offset)
    return access is not None and not is_prose(source, access.start(), access.start() + 1)


def slips_between(typed: str, name: str) -> float | None:
    """Lost, added, wrong or swapped letters. None if there are so many that the names are unrelated."""
    if typed == name:
        return None
    if folded(typed) == folded(name):
        return _RECASED
    longer = max(len(typed), len(name))
    most = next((slips for length, slips in _SLIPS_BY_LENGTH if longer >= length), 0)
    if longer == 2 and typed == name[::-1]:
        return 1
    slips = min(OSA.distance(typed, name), OSA.distance(folded(typed), folded(name)) + _RECASED)
    return slips if slips <= most else None


def advised_names(complaint: Complaint) -> list[str]:
    """Those that the tool itself thinks were meant."""
    names = []
    for line in (complaint.message, *complaint.notes.split("\n")):
        if advice := ADVICE.search(line):
            rest = line[advice.end() :]
            names += QUOTED.findall(rest) or QUOTED.findall(line)[-1:] or NAME.findall(rest)[-1:]
    return names


def places_of(source: Source, name: str) -> list[Node]:
    """Where the name is code, and not part of a string or a comment."""
    nodes = (source.node_at(found.start()) for found in re.finditer(re.escape(name), source.text))
    return [node for node in nodes if node and "identifier" in node.type and source.text_of(node) == name]


def function_at(source: Source, offset: int) -> Node | None:
    """The outermost one."""
    return next(filter(is_function, reversed(list(ancestors(source.node_at(offset))))), None)


def in_scope(source: Source, unknown: UnknownName, name: str) -> bool:
    """Whether the file has the name in the same role, and not only within other functions."""
    own = function_at(source, unknown.start)
    for node in places_of(source, name):
        start = source.span(node)[0]
        holder = function_at(source, start)
        is_shared = holder is None or holder.child_by_field_name("name") == node
        is_shared |= (
            holder is not None
            and source.language.id in ("c", "cpp")
            and source.text.startswith("(", start + len(name))
        )
        if is_member(source, start):
            if unknown.is_member:
                return True
        elif is_shared or (holder == own and not unknown.is_member):
            return True
    return name in known_everywhere(source) and not unknown.is_member


def known_everywhere(source: Source) -> frozenset[str]:
    return _PYTHON_NAMES if source.language.id == "python" else frozenset()


def could_stand_for(source: Source, unknown: UnknownName, name: str) -> bool:
    """Many words are a letter from a built-in function, so `pool.get()` must not become `bool.get()`."""
    if unknown.is_member or not name.islower() or name not in known_everywhere(source):
        return True
    if (thing := getattr(builtins, name, None)) is None or any(map(is_defining, places_of(source, name))):
        return True
    if member := re.compile(r"\.(\w+)").match(source.text, unknown.stop):
        return hasattr(thing, member[1])
    around = [
        source.text_of(node) if node.type == "call" else node.type
        for node in ancestors(source.node_at(unknown.start))
    ]
    is_a_type = isinstance(thing, type) and any(
        part == "type" or part.startswith("isinstance(") for part in around
    )
    return (
        is_a_type or source.text.startswith("(", unknown.stop) or source.text.endswith("@", 0, unknown.start)
    )


def near(typed: str, names: Iterable[str]) -> Iterator[tuple[str, float]]:
    for name in sorted(set(names)):
        if (slips := slips_between(typed, name)) is not None:
            yield name, slips


def may_be_foreign(source: Source, unknown: UnknownName) -> bool:
    """Whether another file's name could stand there with no import of its own."""
    is_imported = is_in_import(source.node_at(unknown.start))
    return unknown.is_member or is_imported or source.language.id not in _IMPORTS_EACH_NAME


def is_in_import(node: Node | None) -> bool:
    return any(re.match("import|use_", outer.type) for outer in ancestors(node))


def is_defining(node: Node) -> bool:
    """Whether a name is being bound: as a variable, a parameter, a function, a class or an import."""
    parent = node.parent
    if parent is None or re.search("argument|call|attribute|member|binary|operator|augmented", parent.type):
        return False
    is_target = any(parent.child_by_field_name(role) == node for role in _BINDING_ROLES)
    return (
        is_target
        or is_in_import(node)
        or re.search("parameters|pattern|typed_parameter", parent.type) is not None
    )


def is_prose(source: Source, start: int, stop: int) -> bool:
    """Whether the range lies within a comment or the text of a string, as a spelling checker's does."""
    node = source.node_at(start)
    is_text = node is not None and re.search("comment|string_(?:content|fragment)", node.type) is not None
    return is_text and node is not None and stop <= source.span(node)[1]

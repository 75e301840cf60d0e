"""The names in a text: what each is, which scope holds it, and which definition it refers to.

Offsets count characters. Broken code gives what the parser could make of it.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from tree_sitter import Node

from spanfill.engine.errors import Unchecked
from spanfill.engine.syntax.captures import Captures, captures_in
from spanfill.engine.syntax.grammars import parse, to_source
from spanfill.engine.syntax.imports import ImportedName, imports_in
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.nodes import ancestors, text_of

# "member" is `a.x`, "key" is `{x: 1}` and "keyword" is `f(x=1)`. A "shorthand", `{x}`, is both a key and a
# variable. A "foreign" name is another module's, as in `import x as y`. Of two roles, the later one holds.
Role = Literal["member", "key", "keyword", "shorthand", "foreign", "label", "variable"]
SymbolKind = Literal["variable", "parameter", "field", "type", "function", "import"]  # again, the later holds
ScopeKind = Literal["file", "block", "class", "function"]

_IN_STRINGS = {
    "quoted": re.compile(rb""""[^"]*"|'[^']*'|(?<![\w.])(?<!->)([A-Za-z_]\w*)"""),
    "format": re.compile(rb"\{\{|\{([A-Za-z_]\w*)[:}]"),
    "documentation": re.compile(rb"@param +(?:\{[^{}\n]*\} +)?\[?([A-Za-z_]\w*)"),
}
_TYPE_NAME = re.compile(r"(\w+)\W*(?:[<\[].*)?$", re.DOTALL)  # `Stack` in `*util.Stack[T]`


@dataclass(eq=False)
class LexicalScope:
    kind: ScopeKind
    start: int
    stop: int
    node: Node | None  # None for a text that was not parsed
    parent: "LexicalScope | None" = field(default=None, repr=False)
    name: str = ""  # of the function or class
    owner: str = ""  # the type whose members `self` has here, if the scope itself says so
    hides_names: bool = False  # from the scopes inside it, as a Python class does
    definitions: "dict[str, list[Occurrence]]" = field(default_factory=dict, repr=False)

    def outwards(self) -> "Iterator[LexicalScope]":
        scope: LexicalScope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


@dataclass(eq=False, slots=True)
class Occurrence:
    """One name at one place."""

    name: str
    start: int
    role: Role
    node: Node  # for a name inside a string or a comment, that one's
    scope: LexicalScope  # for a definition, the scope that has it
    kind: SymbolKind | None = None  # None unless it is a definition
    opens: LexicalScope | None = None  # the function or class that it names
    visible_from: int = 0
    shadows: bool = False  # it is another variable than an earlier one of this name in its scope

    @property
    def stop(self) -> int:
        return self.start + len(self.name)

    @property
    def is_variable(self) -> bool:
        """Whether scopes give it its meaning. That is so for functions and types too."""
        return self.role in ("variable", "shorthand")

    @property
    def receiver(self) -> Node | None:
        """`a.b` for the member `c` of `a.b.c`."""
        dot = self.node.prev_sibling if self.role == "member" else None
        return (
            dot.prev_sibling if dot and dot.type in (".", "?.", "optional_chain", "->", "::", ":") else None
        )

    @property
    def owner(self) -> str:
        """The class that a definition is a member of, or ""."""
        if self.opens and self.opens.kind == "function" and self.opens.owner:
            return self.opens.owner
        if self.kind == "field":
            return next((scope.owner for scope in self.scope.outwards() if scope.owner), "")
        return self.scope.owner if self.scope.kind == "class" and self.kind else ""


class Symbols:
    """Use `read_symbols`. A language without a grammar, or a text nested too deeply, has no names."""

    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language = text, language
        self._source = to_source(text)
        try:
            tree = parse(self._source, language)
        except Unchecked:
            tree = None
        self.root = tree.root_node if tree else None
        self._captures = captures_in(self.root, language) if self.root else Captures(list)
        self.file = LexicalScope("file", 0, len(text), self.root)
        self.scopes = [self.file]  # in file order, like `occurrences`
        self.occurrences: list[Occurrence] = []
        self._outer: dict[tuple[LexicalScope, str], LexicalScope] = {}  # by `global` and `nonlocal`
        self._place_names()
        self._define_names()

    @functools.cached_property
    def definitions(self) -> list[Occurrence]:
        return [each for each in self.occurrences if each.kind]

    @functools.cached_property
    def imports(self) -> list[ImportedName]:
        return imports_in(self._captures, self.language.path_separator)

    @functools.cached_property
    def bases(self) -> dict[str, list[str]]:
        """By the name of a class, those of the classes that it extends."""
        bases: dict[str, list[str]] = {}
        for node in self._captures["base"]:
            scopes = self.scope_at(self.span(node)[0]).outwards()
            bases.setdefault(next((s.owner for s in scopes if s.owner), ""), []).append(text_of(node))
        return bases

    def named(self, name: str) -> list[Occurrence]:
        """In any role and any scope."""
        return self._by_name.get(name, [])

    def at(self, offset: int) -> Occurrence | None:
        """None in a comment, in the text of a string, and on anything else that is no name."""
        index = bisect.bisect(self.occurrences, offset, key=lambda each: each.start) - 1
        return self.occurrences[index] if index >= 0 and offset < self.occurrences[index].stop else None

    def scope_at(self, offset: int) -> LexicalScope:
        last = self.scopes[max(bisect.bisect(self.scopes, offset, key=lambda scope: scope.start) - 1, 0)]
        return next((scope for scope in last.outwards() if offset < scope.stop), self.file)

    def binding(self, use: Occurrence) -> Occurrence | None:
        """The first definition of a variable. None if the file has none, or if `use` is no variable."""
        if not use.is_variable:
            return None
        return self.lookup(use.name, use.scope, max(use.start, use.visible_from))

    def lookup(self, name: str, scope: LexicalScope, offset: int) -> Occurrence | None:
        """The definition that a variable of this name would have there."""
        for outer in scope.outwards():
            if target := self._outer.get((outer, name)):
                return self.lookup(name, target, offset)
            if outer is scope or not outer.hides_names:
                known = [
                    d for d in outer.definitions.get(name, ()) if d.is_variable and d.visible_from <= offset
                ]
                if known:
                    return next((each for each in reversed(known) if each.shadows), known[0])
        return None

    def visible_at(self, offset: int) -> set[str]:
        """The variables that the file defines, and that code at this offset can use."""
        scope = self.scope_at(offset)
        names = {name for outer in scope.outwards() for name in outer.definitions}
        return {name for name in names if self.lookup(name, scope, offset)} | {
            entry.bound for entry in self.imports if entry.bound and entry.statement.parent == self.root
        }

    def span(self, node: Node) -> tuple[int, int]:
        return self._offset(node.start_byte), self._offset(node.end_byte)

    def _offset(self, byte: int) -> int:
        return byte - bisect.bisect_left(self._continuation_bytes, byte)

    @functools.cached_property
    def _continuation_bytes(self) -> list[int]:
        return (
            [] if self._source.isascii() else [m.start() for m in re.finditer(rb"[\x80-\xbf]", self._source)]
        )

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Occurrence]]:
        found: dict[str, list[Occurrence]] = {}
        for each in self.occurrences:
            found.setdefault(each.name, []).append(each)
        return found

    def _names(self) -> dict[int, tuple[int, Role, Node]]:
        """By its first byte, each name's last byte, role and node."""
        names: dict[int, tuple[int, Role, Node]] = {}
        for capture in ("name", *get_args(Role)):
            role: Role = "variable" if capture == "name" else capture  # type: ignore[assignment]
            names.update((node.start_byte, (node.end_byte, role, node)) for node in self._captures[capture])
        for capture, pattern in _IN_STRINGS.items():
            role = "keyword" if capture == "documentation" else "variable"
            for node in set(self._captures[capture]) - set(self._captures["text"]):
                found = pattern.finditer(self._source, node.start_byte, node.end_byte)
                names.update((word.start(1), (word.end(1), role, node)) for word in found if word[1])
        return names

    def _place_names(self) -> None:
        """One sweep from the top, with a stack of the scopes that are open."""
        order = ("scope.block", "scope.namespace", "scope.class", "scope.function", "outside")
        openings = {
            (node.start_byte, -node.end_byte, rank): node
            for rank, capture in enumerate(order)
            for node in self._captures[capture]
        }
        waiting, names = sorted(openings, reverse=True), self._names()
        # The end of each in bytes, its scope, and for an `@outside` the scope that it is a part of.
        stack: list[tuple[float, LexicalScope, LexicalScope | None]] = [(float("inf"), self.file, None)]
        for start in (*sorted(names), len(self._source)):
            while waiting and waiting[-1][0] <= start:
                node, capture = openings[waiting[-1]], order[waiting.pop()[2]]
                while stack[-1][0] <= node.start_byte:
                    stack.pop()
                current = stack[-1][1]
                if capture == "outside":
                    stack.append((node.end_byte, current.parent or current, current))
                else:
                    kind: ScopeKind = capture[6:].replace("namespace", "class")  # type: ignore[assignment]
                    scope = LexicalScope(kind, *self.span(node), node, current)
                    scope.hides_names = capture == "scope.namespace"
                    self.scopes.append(scope)
                    stack.append((node.end_byte, scope, None))
            while stack[-1][0] <= start:
                stack.pop()
            if start in names and names[start][0] > start:  # the parser makes up empty names in broken code
                stop, role, node = names[start]
                offset, (_, scope, left) = self._offset(start), stack[-1]
                name = self.text[offset : self._offset(stop)]
                self.occurrences.append(Occurrence(name, offset, role, node, scope, opens=left))

    def _define_names(self) -> None:
        captures, by_node = self._captures, {each.node: each for each in self.occurrences}
        parts, hoisted, shadows = (set(captures[name]) for name in ("part", "hoisted", "shadows"))
        sequential = shadows.union(captures["after"])
        for capture in ("global", "nonlocal"):
            for each in filter(None, map(by_node.get, captures[capture])):
                if each.scope.parent:
                    self._outer[each.scope, each.name] = (
                        self.file if capture == "global" else each.scope.parent
                    )
        for kind in get_args(SymbolKind):
            for target in captures[f"define.{kind}"]:
                declaration = next(
                    (n for n in itertools.islice(ancestors(target), 3) if n in sequential), None
                )
                for each in filter(None, map(by_node.get, _leaves(target, parts))):
                    each.kind = kind
                    if target in hoisted:
                        each.scope = next(scope for scope in each.scope.outwards() if scope.kind != "block")
                    if declaration and (each.scope is not self.file or declaration in shadows):
                        each.visible_from, each.shadows = self.span(declaration)[1], declaration in shadows
        for each in self.occurrences:
            if each.kind not in ("function", "type") or (each.opens and each.opens.name):
                each.opens = None
            if each.opens:
                each.opens.name = each.name
                each.opens.owner = each.name if each.opens.kind == "class" else ""
            if each.kind:
                home = self.file if self._outer.get((each.scope, each.name)) is self.file else each.scope
                if each.kind == "field" and not each.is_variable:
                    home = next((scope for scope in home.outwards() if scope.kind == "class"), home)
                home.definitions.setdefault(each.name, []).append(each)
        for node in captures["owner"]:
            if named := _TYPE_NAME.search(text_of(node)):
                self.scope_at(self.span(node)[0]).owner = named[1]


def _leaves(target: Node, parts: set[Node]) -> Iterator[Node]:
    """The pattern, and whatever its parts lead to."""
    pending = [target]
    while pending:
        yield (node := pending.pop())
        pending += (child for child in node.named_children if child in parts)


@functools.lru_cache(maxsize=16)
def read_symbols(text: str, language: Language) -> Symbols:
    return Symbols(text, language)

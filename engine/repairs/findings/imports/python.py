"""Python's imports."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.imports import python_library
from spanfill.engine.repairs.findings.imports.placing import ImportLine, NewImport, as_line, into_list
from spanfill.engine.repairs.findings.neighbours import Neighbours

_STATEMENT = re.compile(
    r"^([ \t]*)(?:from +([\w.]+) +)?import\b *(\((?:#.*|[^()#]){0,9000}+\)|(?:\\\r?\n|[^\n#;])*)",
    re.MULTILINE,
)
_ENTRY = re.compile(r"#.*|([\w.]+|\*)(?: +as +(\w+))?")
_DOCSTRING = re.compile(r"""("{3}|'{3})[\s\S]*?\1""")  # its examples define and import nothing
_IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
# Chosen, not fitted.
_DEFINED, _ALREADY_USED = 0.5, 4  # a definition beside an import; a module that the file has others from
_QUALIFIED = 0.05  # another file writes `module.name`
_MAX_FOLLOWED = 200  # files, in looking for a circle


class _Binding(NamedTuple):
    module: str  # absolute
    name: str = ""  # empty for `import module`
    alias: str = ""

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]


def python_imports(source: Source, name: str, neighbours: Neighbours) -> Iterator[NewImport]:
    file = _PythonFile(source, neighbours)
    if _definition_of(name).search(
        _DOCSTRING.sub("", source.text)
    ):  # an import would stand for another thing
        if _usage(source, name).is_type and "__future__" not in file.spellings:
            yield from file.written(_Binding("__future__", "annotations"), _DEFINED)
        return
    for binding, weight in file.evidence(name).items():
        if binding.module in file.spellings and binding.name:
            yield from file.written(binding, weight * _ALREADY_USED)
        elif binding.module != file.module and not (binding.name and file.closes_a_circle(binding)):
            yield from file.written(binding, weight)


class _PythonFile:
    def __init__(self, source: Source, neighbours: Neighbours) -> None:
        self._source, self._neighbours = source, neighbours
        self._path = neighbours.real(source)
        self._package = _package_of(self._path.parent)
        self.module = _module_of(self._path)
        self._files = {_module_of(path): path for path in reversed(neighbours.defined(source))}
        self._nodes = []
        for node in source.root.named_children:
            if node.type in _IMPORTS:
                self._nodes.append(node)
            elif node.type.endswith("definition") or (self._nodes and node.type != "comment"):
                break
        spelt = (_STATEMENT.match(source.text_of(node)) for node in self._nodes)
        self.spellings = {_absolute(found[2], self._path): found[2] for found in spelt if found and found[2]}

    def evidence(self, name: str) -> dict[_Binding, float]:
        usage, source = _usage(self._source, name), self._source
        weights: defaultdict[_Binding, float] = defaultdict(float)
        definition = _definition_of(name)
        for path, text in self._neighbours.mentioning(source, name):
            closeness, text = self._neighbours.closeness(source, path), _DOCSTRING.sub("", text)
            for binding in dict.fromkeys(binding for binding, _ in _bindings(text, path)):
                inner = binding.module.split(".")[1:2]
                if binding.bound == name and (
                    binding.name or binding.alias or set(inner) <= usage.attributes
                ):
                    weights[binding] += closeness
                elif binding.module.partition(".")[0] == name and usage.attributes:
                    weights[_Binding(name)] += closeness * _DEFINED / 10
            modules = {found.bound: found for found, _ in _bindings(text, path) if not found.name}
            for holder in set(re.findall(rf"(?<![\w.])(\w+)\.{name}\b", text)) & modules.keys():
                module = modules[holder].module if modules[holder].alias else holder
                weights[_Binding(module, name)] += 0 if usage.is_a_variable else closeness * _QUALIFIED
            if (
                path.stem == "__init__"
                and _module_of(path) in self.spellings
                and name in _bound_in(text, path)
            ):
                weights[_Binding(_module_of(path), name)] += _DEFINED
            if (defined := definition.search(text)) and self._can_reach(path):
                # A script's variables are seldom meant for others.
                is_variable = defined[0].endswith("=") and name.islower()
                weights[_Binding(_module_of(path), name)] += closeness * _DEFINED / (10 if is_variable else 1)
        for module, path in self._files.items():
            parent, _, last = module.rpartition(".")
            if last == name and usage.attributes and self._can_reach(path):
                members = set(re.findall(r"\w+", self._neighbours.text_of(path)))
                binding = _Binding(parent, name) if parent else _Binding(name)
                if usage.attributes & members or path.stem == "__init__":
                    weights[binding] += self._neighbours.closeness(source, path) * _DEFINED
        for module, member, weight in python_library.offers(usage):
            weights[_Binding(module, member)] += weight
        return {
            b: weight
            for b, weight in weights.items()
            if weight and python_library.suits(b.module, b.name, usage)
        }

    def closes_a_circle(self, binding: _Binding) -> bool:
        """Whether the module imports this file as it loads. A linter passes that, and Python does not."""
        inner = f"{binding.module}.{binding.name}"
        waiting = [inner if inner in self._files else binding.module]
        seen: set[str] = set()
        while waiting and len(seen) < _MAX_FOLLOWED:
            if (module := waiting.pop()) == self.module:
                return True
            if module not in seen and (path := self._files.get(module)):
                seen.add(module)
                for other, is_indented in _bindings(self._neighbours.text_of(path), path):
                    inner = f"{other.module}.{other.name}"
                    if other.name and not is_indented:
                        waiting.append(
                            inner if inner in self._files or inner == self.module else other.module
                        )
        return False

    def written(self, binding: _Binding, weight: float) -> Iterator[NewImport]:
        source, alias = self._source, f" as {binding.alias}" if binding.alias else ""
        module = self._spelt(binding.module) if binding.name else binding.module
        statement = (
            f"from {module} import {binding.name}{alias}" if binding.name else f"import {module}{alias}"
        )
        for node in self._nodes if binding.name else ():
            named, entries = node.child_by_field_name("module_name"), node.children_by_field_name("name")
            if named and entries and source.text_of(named) == module:
                yield NewImport(statement, into_list(source, binding.name + alias, entries, _by_type), weight)
                weight /= 2  # on a line of its own, in case the list gets too long
                break
        lines = [ImportLine(node, self._order(source.text_of(node))) for node in self._nodes]
        yield NewImport(statement, as_line(source, statement, self._order(statement), lines), weight)

    def _can_reach(self, path: Path) -> bool:
        return bool(_package_of(path.parent)) or path.parent in self._path.parents

    def _spelt(self, module: str) -> str:
        """Relative, if that is how the file imports from its own package."""
        parts, package = module.split("."), self._package
        if module in self.spellings or not package or parts[0] != package[0]:
            return self.spellings.get(module, module)
        own = [
            spelt for absolute, spelt in self.spellings.items() if absolute.partition(".")[0] == package[0]
        ]
        siblings = (
            self._neighbours.text_of(p) for p in self._files.values() if p.parent == self._path.parent
        )
        if not (
            any(spelt[0] == "." for spelt in own) if own else any("\nfrom ." in f"\n{t}" for t in siblings)
        ):
            return module
        shared = len(os.path.commonprefix([parts, list(package)]))  # noqa: RUF071 (of lists)
        return "." * (1 + len(package) - shared) + ".".join(parts[shared:])

    def _order(self, statement: str) -> tuple[int, bool, int, str]:
        """As isort has it."""
        keyword, module = [*re.findall(r"[\w.]+", statement), ""][:2]
        top, dots = module.partition(".")[0], len(module) - len(module.lstrip("."))
        groups = (
            top == "__future__",
            top in sys.stdlib_module_names,
            not dots and top not in self._files,
            not dots,
            True,
        )
        return groups.index(True), keyword == "from", -dots, module.lower()


def _definition_of(name: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:(?:async +def|def|class) +{name}\b|{name} *(?::[^=\n]+)?=(?!=))", re.MULTILINE)


def _by_type(entry: str) -> tuple[bool, bool, str]:
    return not (entry.split()[0].isupper() and len(entry) > 1), not entry[0].isupper(), entry.lower()


def _usage(source: Source, name: str) -> python_library.Usage:
    use, text = rf"(?<![\w.]){name}\b", source.text
    return python_library.Usage(
        name,
        set(re.findall(rf"{use}\.(\w+)", text)),
        re.search(rf"{use}\(|@{use}(?!\.)", text) is not None,
        re.search(rf"(?:\w: |-> |\| |\w\[){use}(?![.(])", text) is not None,
    )


def _bindings(text: str, path: Path) -> Iterator[tuple[_Binding, bool]]:
    """Each with whether it is indented."""
    for indent, module, entries in _STATEMENT.findall(text):
        for name, alias in _ENTRY.findall(entries):
            if name and not module:
                yield _Binding(name, "", alias), bool(indent)
            elif name:
                yield _Binding(_absolute(module, path), name, alias), bool(indent)


def _bound_in(text: str, path: Path) -> set[str]:
    return {binding.bound for binding, _ in _bindings(text, path)}


def _absolute(module: str, path: Path) -> str:
    """Outside a package, it stays as it is."""
    dots, package = len(module) - len(module.lstrip(".")), _package_of(path.parent)
    if not 0 < dots <= len(package):
        return module
    return ".".join(filter(None, (*package[: len(package) - dots + 1], module[dots:])))


def _module_of(path: Path) -> str:
    return ".".join((*_package_of(path.parent), *([] if path.stem == "__init__" else [path.stem])))


def _package_of(folder: Path) -> tuple[str, ...]:
    is_package = folder.name.isidentifier() and os.path.exists(folder / "__init__.py")
    return (*_package_of(folder.parent), folder.name) if is_package else ()

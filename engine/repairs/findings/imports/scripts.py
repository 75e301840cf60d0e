"""JavaScript's and TypeScript's imports, as modules or by `require`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.imports.placing import ImportLine, NewImport, as_line, into_list
from spanfill.engine.repairs.findings.names import places_of
from spanfill.engine.repairs.findings.neighbours import Neighbours

_STATEMENT = re.compile(
    r"""^(?:import\s+(?P<type>type\s+)?|(?:const|let|var)\s+)(?P<clause>[\w$\s,*]{0,200}?(?:\{[^{}]{0,4000}\})?)\s*"""
    r"""(?:from\s*|(?P<require>=\s*require\())(?P<quote>['"])(?P<module>[^'"\n]+)['"](?(require)\))(?![.(])(?P<end>;?)""",
    re.MULTILINE,
)
_EXTENSION = re.compile(r"(?:\.d)?\.[mc]?[jt]sx?$")
_NODE = """
assert child_process cluster crypto dns events fs http http2 https net os path querystring readline stream tls
url util vm worker_threads zlib
"""
_DEFINED, _ALREADY_USED, _STANDARD = 0.5, 4, 0.3  # weights; chosen, not fitted


class _Binding(NamedTuple):
    module: Path | str  # a file without its extension, or a package
    entry: str  # such as `a`, `a as b` or `* as c`
    in_braces: bool


def script_imports(source: Source, name: str, neighbours: Neighbours) -> Iterator[NewImport]:
    path = neighbours.real(source)
    weights: defaultdict[_Binding, float] = defaultdict(float)
    endings: dict[Path | str, str] = {}  # the extension with which others import each module
    own = list(_STATEMENT.finditer(source.text))
    models = own.copy()
    export = re.compile(
        r"^export\s+(default\s+)?(?:(?:declare|abstract|async|const|let|var|function\*?|class|interface|type|enum)\s+)*"
        rf"{re.escape(name)}(?![\w$])",
        re.MULTILINE,
    )
    for other, text in neighbours.mentioning(source, name):
        closeness = neighbours.closeness(source, other)
        for statement in _STATEMENT.finditer(text):
            models.append(statement)
            for binding in _bindings(statement, other):
                if re.split(r"[\s:]+", binding.entry)[-1] == name:
                    weights[binding] += closeness
                    endings.setdefault(binding.module, _extension(statement["module"]))
        if found := export.search(text):
            weights[_Binding(_module(f"./{other.name}", other), name, not found[1])] += closeness * _DEFINED
    if name in _NODE.split() and not weights and re.search(rf"(?<![\w.]){name}[.(]", source.text):
        weights[_Binding(f"node:{name}", name, False)] = _STANDARD
    usual = next((_extension(model["module"]) for model in models if model["module"][0] == "."), None)
    for binding, weight in weights.items():
        if binding.module != _module(f"./{path.name}", path):
            known = [s["module"] for s in own if _module(s["module"], path) == binding.module]
            for ending in (
                [usual] if usual is not None else dict.fromkeys([endings.get(binding.module, ""), ".js"])
            ):
                module = known[0] if known else _spelt(binding.module, path, ending)
                yield _written(
                    source, name, binding, module, models, weight * (_ALREADY_USED if known else 1)
                )
                weight /= 2


def _written(
    source: Source, name: str, binding: _Binding, module: str, models: list[re.Match[str]], weight: float
) -> NewImport:
    """In the manner of `models`, of which the first is the file's own if it has any."""
    quote, end = (models[0]["quote"], models[0]["end"]) if models else ('"', ";")
    is_required = (
        bool(models[0]["require"]) if models else source.path.suffix == ".cjs" or "exports" in source.text
    )
    places = places_of(source, name)
    is_type = bool(places) and all(node.type == "type_identifier" for node in places)
    mark = "type " if is_type and any(m["type"] or "type " in m["clause"] for m in models) else ""
    clause = f"{{ {binding.entry} }}" if binding.in_braces else binding.entry
    if is_required:
        clause = clause.removeprefix("* as ").replace(" as ", ": ")
        statement = f"const {clause} = require({quote}{module}{quote}){end}"
    else:
        statement = f"import {mark}{clause.replace(': ', ' as ')} from {quote}{module}{quote}{end}"
    lines, lists = [], []
    for node in source.root.named_children:
        found = _STATEMENT.match(source.text_of(node))
        if found:
            lines.append(ImportLine(node, _order(found["module"])))
            if found["module"] == module and binding.in_braces and (is_type or not found["type"]):
                braces = (
                    source.node_at(source.text.find("{", *source.span(node))) if "{" in found[0] else None
                )
                entries = (
                    [e for e in braces.parent.named_children if e.type != "comment"]
                    if braces and braces.parent
                    else []
                )
                lists += [(bool(found["type"]), entries)] if entries else []
        elif lines and node.type not in ("comment", "import_statement"):
            break
    if lists:
        only_types, entries = max(lists, key=lambda pair: pair[0])
        entry = ("" if only_types else mark) + binding.entry
        edit = into_list(source, entry, entries, lambda text: text.removeprefix("type ").lower())
    else:
        edit = as_line(source, statement, _order(module), lines)
    return NewImport(statement, edit, weight)


def _order(module: str) -> tuple[int, bool, bool, str]:
    return 0, module.startswith("."), module.startswith("./"), module.lower()


def _bindings(statement: re.Match[str], path: Path) -> Iterator[_Binding]:
    module = _module(statement["module"], path)
    bare, _, listed = re.sub(r"//.*", "", statement["clause"]).rstrip().removesuffix("}").partition("{")
    for part, in_braces in ((bare, False), (listed, True)):
        entries = (" ".join(entry.split()).removeprefix("type ") for entry in part.split(","))
        yield from (_Binding(module, entry, in_braces) for entry in entries if entry)


def _extension(module: str) -> str:
    found = _EXTENSION.search(module)
    return found[0] if found else ""


def _module(spelt: str, path: Path) -> Path | str:
    if not spelt.startswith("."):
        return spelt
    module = Path(os.path.normpath(path.parent / _EXTENSION.sub("", spelt)))
    is_folder = (
        not _extension(spelt) and module.is_dir() and not any(module.parent.glob(f"{module.name}.[jt]s*"))
    )
    return module / "index" if is_folder else module


def _spelt(module: Path | str, path: Path, extension: str) -> str:
    if isinstance(module, str):
        return module
    relative = Path(os.path.relpath(module, path.parent)).as_posix()
    relative = relative if relative.startswith("../") else f"./{relative}"
    return relative + extension if extension and not _is_asset(module) else relative.removesuffix("/index")


def _is_asset(module: Path) -> bool:
    return bool(module.suffix) and module.is_file()

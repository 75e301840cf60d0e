"""The includes of C and C++, and the imports of Go, Rust, Java and Kotlin."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from spanfill.engine.index.cues import read_imports
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.imports.placing import ImportLine, NewImport, as_line
from spanfill.engine.repairs.findings.neighbours import Neighbours

# The commonest names only. A compiler that knows the header says so, and is believed.
_C = {
    "stdio": "FILE EOF std(?:in|out|err) v?(?:f|s|sn)?printf [fs]?scanf f?puts fgets f?(?:get|put)c(?:har)?"
    " f(?:open|close|read|write|flush|seek|tell) perror",
    "stdlib": "(?:m|c|re)alloc free exit abort ato[ifl] strto(?:u?l|d) qsort s?rand getenv l?abs EXIT_[A-Z]+",
    "string": "strn?(?:len|cpy|cat|cmp|dup) strr?chr strstr strtok strerror mem(?:cpy|move|set|cmp|chr)",
    "math": "sqrt pow exp log(?:2|10)? a?(?:sin|cos|tan) atan2 floor ceil round fabs fmod hypot",
    "stdint": r"u?int(?:\d+|ptr|max)_t U?INT\d+_M(?:AX|IN) SIZE_MAX",
    "stddef": "NULL size_t ptrdiff_t offsetof",
    "ctype": "is(?:alpha|digit|alnum|space|upper|lower|punct|xdigit) to(?:upper|lower)",
    "limits": "U?(?:INT|LONG|LLONG|CHAR)_M(?:AX|IN)",
    "time": "time time_t clock clock_t strftime localtime",
    "assert": "assert",
    "errno": "errno",
    "stdbool": "bool true false",
}
_OWN_HEADER = """
vector map set unordered_map unordered_set array deque list queue stack optional variant tuple string_view
thread mutex atomic
"""
_CPP = {
    **{header: header for header in _OWN_HEADER.split()},
    "string": "string to_string sto[ild]",
    "iostream": "cout cin cerr endl",
    "sstream": "[io]?stringstream",
    "fstream": "[io]?fstream",
    "memory": "(?:unique|shared|weak)_ptr make_(?:unique|shared)",
    "algorithm": "sort (?:find|count)(?:_if)? reverse transform m(?:in|ax)(?:_element)? (?:all|any)_of",
    "numeric": "accumulate iota",
    "utility": "move pair make_pair swap",
    "functional": "function",
    "stdexcept": "runtime_error logic_error invalid_argument out_of_range",
}
_GO = """
bufio bytes cmp context errors flag fmt io log maps math net os path reflect regexp runtime slices sort
strconv strings sync testing time unicode crypto/sha256 encoding/base64 encoding/hex encoding/json io/fs
log/slog math/rand net/http net/url os/exec os/signal path/filepath sync/atomic unicode/utf8
"""
_JAVA = {
    "java.util": "List ArrayList Map HashMap Set HashSet Arrays Collections Collection Optional Objects",
    "java.io": "File IOException InputStream OutputStream Reader Writer",
    "java.nio.file": "Files Path Paths",
}
_STANDARD = {
    "rust": {
        "std": "env fmt fs io mem process thread",
        "std::collections": "HashMap HashSet BTreeMap BTreeSet VecDeque BinaryHeap",
        "std::fs": "File",
        "std::path": "Path PathBuf",
        "std::rc": "Rc",
        "std::sync": "Arc Mutex RwLock",
        "std::time": "Duration Instant",
    },
    "java": _JAVA,
}
_ADVISED_HEADER = re.compile(r"<[\w./]+>(?=['’] or provide| or explicitly|['’]\?)")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"]([^>"\n]+)[>"])', re.MULTILINE)
_GO_IMPORT = re.compile(r'^(?:import |\t)((?:(\w+) )?"([^"\s]+)")[ \t]*(?://.*)?$', re.MULTILINE)
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_ADVISED, _DEFINED, _LIBRARY = 2.0, 0.5, 0.3  # weights; chosen, not fitted


def includes(source: Source, name: str, neighbours: Neighbours, remarks: str) -> Iterator[NewImport]:
    is_cpp = source.language.id == "cpp"
    weights: defaultdict[str, float] = defaultdict(float)
    for header in _ADVISED_HEADER.findall(remarks)[:1]:
        weights[header] += _ADVISED
    library = {f"<c{stem}>" if is_cpp else f"<{stem}.h>": names for stem, names in _C.items()}
    for header, names in (library | {f"<{stem}>": names for stem, names in _CPP.items() if is_cpp}).items():
        if re.fullmatch(names.replace(" ", "|"), name):
            weights[header] += _LIBRARY
    for path, text in neighbours.mentioning(source, name):
        is_defined = any(found.name == name for found in neighbours.defined(source)[path])
        if path.suffix in _HEADERS and (
            is_defined or re.search(rf"^(?:extern\b.*|\}} *|\s*){name}\b.*[;,]", text, re.M)
        ):
            for rank, header in enumerate(_spellings(source, path, neighbours)):
                weights[header] += _DEFINED * neighbours.closeness(source, path) / (1 + rank)
    top = source.root.named_children
    nodes = [inner for node in top for inner in (node.named_children if node == _guard(source) else [node])]
    found = ((node, _INCLUDE.match(source.text_of(node))) for node in nodes if node.type == "preproc_include")
    lines = [ImportLine(node, (include[1][0] == '"', include[2])) for node, include in found if include]
    for header, weight in weights.items():
        statement = f"#include {header}"
        if statement not in source.text:
            yield NewImport(
                statement, as_line(source, statement, (header[0] == '"', header[1:-1]), lines), weight
            )


def _guard(source: Source) -> object:
    code = [node for node in source.root.named_children if node.type != "comment"]
    return code[0] if len(code) == 1 and code[0].type == "preproc_ifdef" else None


def _spellings(source: Source, header: Path, neighbours: Neighbours) -> list[str]:
    """As other files include the header, and then by its path from this file."""
    texts = (text for _, text in neighbours.mentioning(source, header.name))
    written = [spelt for text in texts for spelt, path in _INCLUDE.findall(text) if header.match(path)]
    relative = Path(os.path.relpath(header, neighbours.real(source).parent)).as_posix()
    return list(dict.fromkeys([*written, f'"{relative}"']))


def go_imports(source: Source, name: str, neighbours: Neighbours) -> Iterator[NewImport]:
    if not re.search(rf"(?<![\w.]){name}\.", source.text):
        return
    weights = defaultdict(float, {f'"{path}"': _LIBRARY for path in _GO.split() if Path(path).name == name})
    for other, text in neighbours.mentioning(source, name):
        for spelt, alias, path in _GO_IMPORT.findall(text):
            if name == (alias or Path(re.sub(r"[/.]v\d+$", "", path)).name):
                weights[spelt] += neighbours.closeness(source, other)
    declarations = [node for node in source.root.named_children if node.type == "import_declaration"]
    listed = [
        spec
        for node in declarations
        for spec in node.named_children[0].named_children
        if spec.type == "import_spec"
    ]

    def order(spelt: str) -> tuple[bool, str]:
        path = spelt.partition('"')[2]
        return "." in path.partition("/")[0], path

    lines = [ImportLine(node, order(source.text_of(node))) for node in listed or declarations]
    for spelt, weight in weights.items():
        edit = as_line(source, spelt if listed else f"import {spelt}", order(spelt), lines)
        yield NewImport(f"import {spelt}", edit, weight)


def path_imports(source: Source, name: str, neighbours: Neighbours) -> Iterator[NewImport]:
    """For the languages that import a name by its full path."""
    language = source.language
    form, joint = {"rust": ("use {};", "::"), "java": ("import {};", ".")}.get(
        language.id, ("import {}", ".")
    )
    standard = _STANDARD.get(language.id, {}).items()
    weights = defaultdict(
        float, {f"{path}{joint}{name}": _LIBRARY for path, names in standard if name in names.split()}
    )
    for other, text in neighbours.mentioning(source, name):
        for found in read_imports(text, language)[0]:
            if found.alias == found.name == name and found.path:
                static = (
                    "static "
                    if language.id == "java" and found.path[-1][0].isupper() and not name.istitle()
                    else ""
                )
                weights[static + joint.join((*found.path, name))] += neighbours.closeness(source, other)
    nodes = [
        node for node in source.root.named_children if re.fullmatch(r"use_declaration|import_\w+", node.type)
    ]
    lines = [ImportLine(node, (0, source.text_of(node))) for node in nodes]
    for path, weight in weights.items():
        yield NewImport(
            form.format(path), as_line(source, form.format(path), (0, form.format(path)), lines), weight
        )

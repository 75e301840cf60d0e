"""The includes of C and C++, and the imports of Go, Rust, Java and Kotlin."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from spanfill.engine.repairs.findings.imports.importer import DEFINED, STANDARD, Evidence, Importer
from spanfill.engine.repairs.findings.neighbours import Binding, Neighbour
from spanfill.engine.text.edits import Edit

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
_RUST = {
    "std": "env fmt fs io mem process thread",
    "std::collections": "HashMap HashSet BTreeMap BTreeSet VecDeque BinaryHeap",
    "std::fs": "File",
    "std::path": "Path PathBuf",
    "std::rc": "Rc",
    "std::sync": "Arc Mutex RwLock",
    "std::time": "Duration Instant",
}
_ADVISED_HEADER = re.compile(r"<[\w./]+>(?=['’] or provide| or explicitly|['’]\?)")
_ADVISED = 2.0  # a weight; chosen, not fitted


class CImporter(Importer):
    """A module is a header, with its quotes or angle brackets."""

    library: ClassVar = {f"<{stem}.h>": names for stem, names in _C.items()}

    def from_library(self) -> Evidence:
        yield from ((Binding(header), _ADVISED) for header in _ADVISED_HEADER.findall(self.remarks)[:1])
        for header, names in self.library.items():
            if re.fullmatch(names.replace(" ", "|"), self.name):
                yield Binding(header), STANDARD

    def from_file(self, other: Neighbour) -> Evidence:
        """A header that defines the name: as other files include it, and then by its path from this file."""
        if other.path.suffix.startswith(".h") and self.name in other.defined:
            including = (one for one in self.neighbours.files(self.source) if other.path.name in one.text)
            uses = (use for one in including for use in one.imports)
            headers = [_header(use.statement) for use in uses if other.path.match(use.binding.module or "?")]
            headers.append(f'"{Path(os.path.relpath(other.path, self.path.parent)).as_posix()}"')
            yield from (
                (Binding(one), DEFINED / (1 + rank)) for rank, one in enumerate(dict.fromkeys(headers))
            )

    def written(self, binding: Binding) -> Iterator[tuple[str, Edit]]:
        if (statement := f"#include {binding.module}") not in self.source.text:
            yield statement, self.block.as_line(statement, lambda line: ('"' in line, _header(line)[1:-1]))


class CppImporter(CImporter):
    library: ClassVar = {f"<c{stem}>": _C[stem] for stem in _C} | {f"<{stem}>": _CPP[stem] for stem in _CPP}


def _header(statement: str) -> str:
    return found[0] if (found := re.search(r'[<"][^>"]*[>"]', statement)) else statement


class GoImporter(Importer):
    def from_library(self) -> Evidence:
        return ((Binding(path), STANDARD) for path in _GO.split() if Path(path).name == self.name)

    def written(self, binding: Binding) -> Iterator[tuple[str, Edit]]:
        def order(text: str) -> tuple[bool, str]:
            path = text.partition('"')[2]
            return "." in path.partition("/")[0], path  # the standard library's paths name no host

        spec = f'{binding.alias} "{binding.module}"'.lstrip()
        specs = (entry.node.parent for entry in self.source.symbols.imports)
        listed = [node for node in specs if node and node.parent and node.parent.type == "import_spec_list"]
        if self.attributes:
            yield f"import {spec}", self.block.as_line(spec if listed else f"import {spec}", order, listed)


class JavaImporter(Importer):
    """Its subclasses too import a name by its full path."""

    library, form = _JAVA, "import {};"

    def from_library(self) -> Evidence:
        modules = (module for module, names in self.library.items() if self.name in names.split())
        return ((Binding(module, self.name), STANDARD) for module in modules)

    def written(self, binding: Binding) -> Iterator[tuple[str, Edit]]:
        path = self.source.language.path_separator.join(filter(None, binding[:2]))
        is_static = self.form == JavaImporter.form and re.search(r"\.[A-Z]\w*\.(?![A-Z]\w*[a-z])", path)
        statement = self.form.format(
            "static " * bool(is_static) + path + f" as {binding.alias}" * bool(binding.alias)
        )
        yield statement, self.block.as_line(statement, lambda line: (0, line))


class RustImporter(JavaImporter):
    library, form = _RUST, "use {};"


class KotlinImporter(JavaImporter):
    library, form = {}, "import {}"

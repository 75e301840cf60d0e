import ast
import dataclasses
import re
import tomllib
from pathlib import Path

import pytest

from spanfill.engine.files.settings import Settings

ROOT = Path(__file__).parents[2]
FOLDERS = ("cli", "engine", "http_server", "lsp_server", "training")
_BELOW_INFILL = {"text", "syntax", "files", "models", "resident", "index"}
_ENGINE = {*_BELOW_INFILL, "infill", "completion", "replay", "edits", "repairs", "denoisers", "api"}
# What each room may import of ours, besides itself, `errors` and `libraries`.
MAY_IMPORT = {
    "errors": set(),
    "libraries": set(),
    "text": set(),
    "syntax": {"text"},
    "files": {"text", "syntax", "models.interface", "repairs.result"},  # for the types of settings
    "models": {"text", "syntax"},
    "resident": {"models"},
    "denoisers": {"files", "models", "resident"},
    "index": {"text", "syntax", "files"},
    "infill": _BELOW_INFILL,
    "completion": {"infill", *_BELOW_INFILL},
    "replay": {"completion", *_BELOW_INFILL},
    "edits": {"infill", "repairs.result", *_BELOW_INFILL},  # a refill is offered as a Fix
    "repairs": {"infill", *_BELOW_INFILL},
    "api": _ENGINE,
    "lsp_server": _ENGINE,
    "http_server": _ENGINE,
    "training": _ENGINE,
    "cli": {*_ENGINE, "lsp_server", "http_server", "training"},
}
# The only rooms that may import each library.
CONFINED = {
    "torch": {"models", "training"},
    "onnxruntime": {"models"},
    "pygls": {"lsp_server"},
    "lsprotocol": {"lsp_server"},
    "fastapi": {"http_server"},
    "transformers": {"models"},
}
# Imports that break the rules above. The list may only get shorter.
EXCEPTIONS = {
    "cli/doctor.py": "torch",
    "cli/train.py": "torch",
}
SOURCES = sorted(path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))


def imports_of(path):
    for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def room_of(path):
    room = path.with_suffix("").parts[path.parts[0] == "engine"]
    return "api" if room == "__init__" else room


def is_allowed(room, name):
    top, _, inner = name.partition(".")
    if top != "spanfill":
        return room in CONFINED.get(top, {room})
    inner = inner.removeprefix("engine.") + "."
    return any(inner.startswith(f"{other}.") for other in (room, "errors", "libraries", *MAY_IMPORT[room]))


def test_the_table_has_every_room():
    assert {room_of(path) for path in SOURCES} == set(MAY_IMPORT)


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_imports_point_one_way(room):
    found = [
        (path.as_posix(), name) for path in SOURCES if room_of(path) == room for name in imports_of(path)
    ]
    wrong = [(path, name) for path, name in found if not is_allowed(room, name)]
    assert [(path, name) for path, name in wrong if not name.startswith(EXCEPTIONS.get(path, ()))] == []


@pytest.mark.parametrize(("folder", "inner"), [("lsp_server", "features"), ("http_server", "routes")])
def test_one_module_puts_a_server_together(folder, inner):
    plumbing = [path for path in SOURCES if path.parent == Path(folder)]
    users = {path for path in plumbing for name in imports_of(path) if f".{inner}." in name}
    assert len(users) == 1


def test_the_settings_table_matches_the_code():
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    documented = tomllib.loads("\n".join(f"{name} = {default}" for name, default in rows))
    defaults = dataclasses.asdict(Settings())
    assert documented == {name: list(v) if isinstance(v, tuple) else v for name, v in defaults.items()}


def test_links_in_the_docs_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_private_name_of_a_library_is_used(folder):
    """Such as `torch._dynamo` or `super()._send`. Any release may remove them."""
    public = {"_replace", "_asdict", "_fields", "_exit"}  # of named tuples and of `os`
    sources = [path for path in SOURCES if path.parts[0] == folder]
    names = [name for path in sources for name in imports_of(path) if not name.startswith("spanfill.")]
    for path in sources:
        own = re.findall(r"self\.(_\w+)[^=\n(]* = ", text := (ROOT / path).read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Attribute) and node.attr not in {*public, *own}:
                names += [f"{path.stem}.{node.attr}"] * (ast.unparse(node.value) not in ("self", "cls"))
    assert [name for name in names if re.search(r"\._[a-zA-Z]", name)] == []


# What lies in engine/repairs. Each imports only from those before it.
REPAIRS = """
    result revision rule search part view run_ons runaways guard diagnosis data schema documents losses
    pasted diagnose code repairer embedded findings check
""".split()  # noqa: SIM905


def test_no_import_inside_repairs_runs_back_up():
    paths = [path for path in SOURCES if room_of(path) == "repairs" and path.name != "__init__.py"]
    assert {path.with_suffix("").parts[2] for path in paths} == set(REPAIRS)
    for path in paths:
        used = {
            name.split(".")[3] for name in imports_of(path) if name.startswith("spanfill.engine.repairs.")
        }
        assert used <= set(REPAIRS[: REPAIRS.index(path.with_suffix("").parts[2]) + 1]), path

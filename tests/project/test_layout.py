import ast
import dataclasses
import re
import tomllib
from pathlib import Path

import pytest

from spanfill.engine.files.settings import Settings

ROOT = Path(__file__).parents[2]
FOLDERS = ("cli", "engine", "http_server", "lsp_server", "training")
NEVER_IMPORTS = {
    "engine": ("pygls", "lsprotocol", "spanfill.lsp_server", "spanfill.cli", "spanfill.training"),
    "lsp_server": ("spanfill.cli", "spanfill.training", "torch", "transformers"),
    "training": ("spanfill.cli", "spanfill.lsp_server"),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", NEVER_IMPORTS)
def test_imports_point_one_way(folder):
    found = [(path.name, name) for path in (ROOT / folder).rglob("*.py") for name in imports_of(path)]
    assert [pair for pair in found if pair[1].startswith(NEVER_IMPORTS[folder])] == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}
    assert set(listed) == {".".join(("spanfill", *folder.parts)) for folder in folders}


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


def test_the_product_never_imports_transformers():
    """It would add seconds to every start. The tests use it, as the reference for our forward passes."""
    sources = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    assert [path for path in sources if any(n.startswith("transformers") for n in imports_of(path))] == []

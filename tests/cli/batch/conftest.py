import io
import json
import os
import sys
from dataclasses import dataclass

import pytest

from spanfill.cli.main import main


@dataclass
class Run:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def files(self):
        return {entry["path"]: entry for entry in json.loads(self.out)["files"]}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """An empty project, which is the working directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def write(tree):
    def write(name, content):
        path = tree / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def repair(tree, capfdbinary, monkeypatch):
    """Runs the command in this process, on the parsers alone unless `model` is set."""

    def repair(*arguments, stdin=b"", model=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capfdbinary.readouterr()
        code = main(["repair", *map(str, arguments), *([] if model else ["--no-model"])])
        out, err = capfdbinary.readouterr()
        return Run(code, out, err.decode())

    return repair

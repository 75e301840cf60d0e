"""The product as a user gets it: built, installed outside the checkout, and run from their own project."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.model
ROOT = Path(__file__).parents[2]
PREFIX = "class Point:\n    def __init__(self, x, y):\n        self.x = x\n        "


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree without its ignored files, as a git repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_fills_a_hole_from_a_project_with_an_engine_of_its_own(source, repository, tmp_path):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-P", "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env")
    python, spanfill = tmp_path / "env/bin/python", tmp_path / "env/bin/spanfill"
    run(sys.executable, "-P", "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # Lends it our dependencies. A folder named in a .pth file has its own .pth files ignored, so the
    # editable install of the checkout does not come along.
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    project = tmp_path / "project"
    for name in ("engine", "cli", "torch"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise SystemExit('the project was imported')\n")
    options = {"cwd": project, "env": {name: v for name, v in os.environ.items() if name != "PYTHONPATH"}}
    hole = json.dumps({"id": 1, "prefix": PREFIX, "suffix": "\n", "language": "python"})
    script = (
        "import spanfill.engine as e; print(e.__file__); "
        f"print(e.fill({PREFIX!r}, '\\n', 'python', model='modernbert-base').text); "
        "print(e.repair('x = (1\\n', 'python', use_model=False, unsafe_fixes=True).text, end='')"
    )
    try:
        answer = json.loads(
            run(spanfill, "fill", "--jsonl", "--model", "modernbert-base", input=hole, **options)
        )
        location, *results = run(python, "-P", "-c", script, **options).splitlines()
    finally:
        run(spanfill, "stop", **options)
    assert answer["text"] == "self.y = y"
    assert Path(location).is_relative_to(site)
    assert results == ["self.y = y", "x = (1)"]

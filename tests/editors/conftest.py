import subprocess

import pytest

from tests.editors.driving import SPANFILL
from tests.editors.vscode import build_vsix

collect_ignore = ["test_first_contact.py"]  # it installs 1.5 GB: `make test-first-contact` runs it


@pytest.fixture(scope="module")
def engine():
    """Stops the resident engine that an editor's server started."""
    yield
    subprocess.run([SPANFILL, "stop"], capture_output=True)


@pytest.fixture(scope="session")
def vsix(tmp_path_factory):
    return build_vsix(tmp_path_factory.mktemp("package") / "spanfill.vsix")


@pytest.fixture
def code(window, tmp_path):
    """The module's VS Code window."""
    yield window
    window.page.screenshot(path=tmp_path / "last.png")  # for whoever has to explain a failure
    window.press("Escape")

import subprocess

import pytest

from tests.editors.driving import SPANFILL


@pytest.fixture(scope="module")
def engine():
    """Stops the resident engine that an editor's server started."""
    yield
    subprocess.run([SPANFILL, "stop"], capture_output=True)

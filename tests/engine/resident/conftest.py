import tempfile

import pytest

from spanfill.engine.resident.process import running_engines, stop_engine


@pytest.fixture(autouse=True)
def own_engines(monkeypatch):
    """Each test starts with no engine and no counts, and leaves no engine behind."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_STATE_HOME", folder)
        yield
        for address, engine in running_engines().items():
            assert stop_engine(address, engine)

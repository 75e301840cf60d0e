"""Keeps a benchmark away from the user's resident engine, settings and counts."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from spanfill.engine.resident.process import running_engines, stop_engine


@contextlib.contextmanager
def own_engine() -> Iterator[None]:
    """Applies to this process and its children. An engine that they start is stopped at the end."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(dict.fromkeys(("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"), folder))
        try:
            yield
        finally:
            for address, engine in running_engines().items():
                stop_engine(address, engine)

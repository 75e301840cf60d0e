import pytest


@pytest.fixture
def write(tmp_path):
    """Writes files below `tmp_path`, given as a table from name to text or bytes."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write

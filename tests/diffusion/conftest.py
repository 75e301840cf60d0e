import pytest

from spanfill.engine.diffusion.checkpoint import Checkpoint
from spanfill.engine.diffusion.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def checkpoint():
    return Checkpoint("modernbert-base")


@pytest.fixture(scope="module")
def vocabulary(checkpoint):
    return Vocabulary(checkpoint.folder / "tokenizer.json")

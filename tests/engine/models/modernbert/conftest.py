import pytest

from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def checkpoint():
    return Checkpoint("modernbert-base")


@pytest.fixture(scope="module")
def vocabulary(checkpoint):
    return Vocabulary(checkpoint.folder / "tokenizer.json")

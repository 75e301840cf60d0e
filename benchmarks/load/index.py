"""The processor time and the memory that indexing takes, with the folders as one workspace."""

import argparse
import time
from pathlib import Path

import psutil

from spanfill.engine.files.settings import Settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.catalog import BASE
from spanfill.engine.models.supply.checkpoint import Checkpoint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, help="clones of repositories")


def run(arguments: argparse.Namespace) -> None:
    settings, process = Settings(), psutil.Process()
    index = WorkspaceIndex(arguments.folders, settings)
    started, before = time.process_time(), process.memory_info().rss
    index.start()
    index.wait()
    seconds, growth = time.process_time() - started, process.memory_info().rss - before
    store = index._store
    assert store
    vocabulary = Vocabulary(Checkpoint(BASE.name).folder / "tokenizer.json")
    tokens = sum(len(vocabulary.encode(path.read_text("utf-8", "replace"))) for path in store.files)
    print(f"{len(store.files)} files, {tokens / 1e6:.1f}M tokens, in {seconds:.1f} s of processor time")
    print(f"stored: {store.size / 2**20:.0f} of {settings.index_memory_mb} MB")
    print(f"the process grew by {growth / 2**20:.0f} MB, grammars included")

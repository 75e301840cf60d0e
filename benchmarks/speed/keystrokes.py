"""A key's latency and processor time, while replayed commits are typed into the real language server.

The typist waits for each answer, so that it can be timed, and never presses more than five keys a second.
As in our editors, a suggestion that the server announces before the next key replaces the first.
Every setup has a server and an engine of its own, and they take each hunk in turn.
"""

import argparse
import contextlib
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from benchmarks.harness import print_table
from benchmarks.window import Window, add_model_argument, engine_process, own_engine, window
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.indexer import is_source_name
from spanfill.engine.replay.blocks import AddedBlock
from spanfill.engine.replay.figures import FIGURES, estimate
from spanfill.engine.replay.git import Repository
from spanfill.engine.replay.replayer import KEY_SECONDS, LINE_SECONDS, Replayer
from spanfill.engine.replay.typist import TypingCounts, type_block
from spanfill.lsp_server.features.suggester import READY
from tests.lsp_client import Json

_QUIET_SECONDS = 0.5
_FILE_SIZES = range(20_000, 40_000)  # characters


class TimedTypist:
    def __init__(self, editor: Window, engine: psutil.Process) -> None:
        self._editor, self._processes = editor, (editor.process, engine)
        self.ms: list[float] = []
        self.tallies: list[TypingCounts] = []
        self.seconds = [0.0, 0.0]  # of processor time, in the server and in the engine

    def type(self, block: AddedBlock, root: Path) -> None:
        editor, typed = self._editor, 0
        editor.open(block.above, block.below, (root / block.path).as_uri(), block.language.id)
        self._wait_until_idle()
        before = self._cpu_seconds()

        def suggest(offset: int) -> Sequence[str]:
            nonlocal typed
            pressed, seen = time.perf_counter(), len(editor.client.received)
            editor.type(block.text[typed:offset])
            shown, typed = editor.ask()[:1], offset
            self.ms.append(1000 * (time.perf_counter() - pressed))
            starts_line = not block.text[:offset].rpartition("\n")[2].strip()
            time.sleep(max(0, pressed + (LINE_SECONDS if starts_line else KEY_SECONDS) - time.perf_counter()))
            news = (one["params"] for one in editor.client.received[seen:] if one.get("method") == READY)
            return editor.ask()[:1] if any(one["position"] == editor.cursor for one in news) else shown

        self.tallies.append(type_block(block, suggest))
        self._wait_until_idle()
        spent = zip(self.seconds, before, self._cpu_seconds(), strict=True)
        self.seconds = [total + stop - start for total, start, stop in spent]

    def row(self) -> list[object]:
        deciles = statistics.quantiles(self.ms, n=10)
        costs = (1000 * seconds / len(self.ms) for seconds in self.seconds)
        quality = (estimate(figure, self.tallies) for figure in FIGURES[:2])
        return [len(self.ms), *map(round, (deciles[4], deciles[8], *costs, sum(self.seconds))), *quality]

    def _cpu_seconds(self) -> list[float]:
        return [sum(process.cpu_times()[:4]) for process in self._processes]

    def _wait_until_idle(self) -> None:
        while True:
            before = sum(self._cpu_seconds())
            time.sleep(_QUIET_SECONDS)
            if sum(self._cpu_seconds()) - before < _QUIET_SECONDS / 10:
                return


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("repositories", nargs="+", type=Path, help="clones, with their history")
    parser.add_argument("--partner", default="smollm2-360m", help="default: %(default)s")
    parser.add_argument("--blocks", type=int, default=2, help="of each repository, in files of 20 to 40 KB")
    parser.add_argument("--against", type=Path, metavar="DIR", help="also the `spanfill` package in DIR")


def run(arguments: argparse.Namespace) -> None:
    setups: dict[str, Json] = {"this tree": {}}
    if arguments.against:
        if not (arguments.against / "spanfill").is_dir():
            raise SystemExit(f"{arguments.against} holds no folder named spanfill")
        setups["the other tree"] = {"PYTHONPATH": str(arguments.against.resolve())}
    settings, typists = {"model": arguments.model, "partner": arguments.partner}, {}
    with contextlib.ExitStack() as stack:
        editors = {}
        for name, variables in setups.items():
            stack.enter_context(own_engine())
            editors[name] = stack.enter_context(window(settings, None, variables))
            typists[name] = TimedTypist(editors[name], engine_process())
        for block in _blocks(arguments.repositories, arguments.blocks):
            with _checked_out(block) as root:
                for name, typist in typists.items():
                    with editors[name].in_folder(root):
                        typist.type(block, root)
                    print(f"{block.path}, {name}:", *typist.row(), file=sys.stderr)
    header = ["", "Requests", "Median (ms)", "90th percentile", "Server (processor ms a request)", "Engine"]
    header += ["Processor seconds", *(figure.label for figure in FIGURES[:2])]
    print_table(header, ([name, *typist.row()] for name, typist in typists.items()))


def _blocks(folders: Sequence[Path], count: int) -> Iterator[AddedBlock]:
    for folder in folders:
        with contextlib.closing(Replayer(folder, Settings())) as replayer:
            fitting = (one for one in replayer.blocks() if len(one.above + one.below) in _FILE_SIZES)
            yield from itertools.islice(fitting, count)


@contextlib.contextmanager
def _checked_out(block: AddedBlock) -> Iterator[Path]:
    """The source files of the block's parent commit."""
    repository = Repository(block.root)
    files = {path: blob for path, blob in repository.files(block.parent).items() if is_source_name(path)}
    with tempfile.TemporaryDirectory() as folder:
        for path, content in zip(files, repository.contents(list(files.values())), strict=True):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content or b"")
        yield Path(folder)

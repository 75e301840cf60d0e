"""What the resident process saves a second editor window, in time and in memory."""

import argparse
import os
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.lsp_client import INVOKED, at, start_server
from benchmarks.own_engine import own_engine
from benchmarks.window import window
from spanfill.engine.resident.process import running_engines

_URI = "untitled:window"
_IDLE_SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="modernbert-base")
    parser.add_argument("--sample", type=int, default=5, help="how many later windows, or pairs, to open")
    parser.add_argument("--data", help="not needed")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="time only first windows, taking turns with the `spanfill` package that is in DIR",
    )
    arguments = parser.parse_args()
    if arguments.against:
        _compare_first_windows(arguments.against.resolve(), arguments.model, arguments.sample)
        return
    with own_engine():
        first, *later = (_window(number, arguments.model, {}) for number in range(1 + arguments.sample))
        (engine,) = running_engines().values()
        engine_mb = engine.process.memory_info().rss / 2**20
        with window({"model": arguments.model}) as idle:
            processes = [psutil.Process(idle.process.pid), engine.process]
            server_cpu, engine_cpu = (process.cpu_percent(_IDLE_SECONDS) for process in processes)
    print(f"{'':24}{'initialized':>12}{'completed':>12}{'server RSS':>12}")
    medians = [statistics.median(column) for column in zip(*later, strict=True)]
    for name, (ready, done, megabytes) in (
        ("first window", first),
        (f"later (median of {len(later)})", medians),
    ):
        print(f"{name:24}{ready:10.2f} s{done:10.2f} s{megabytes:9.0f} MB")
    print(f"first / later: {first[1] / medians[1]:.1f}; the engine holds {engine_mb:.0f} MB")
    print(f"share of a core while idle: server {server_cpu:.1f}%, engine {engine_cpu:.1f}%")


def _compare_first_windows(other: Path, model: str, pairs: int) -> None:
    if not (other / "spanfill").is_dir():
        raise SystemExit(f"{other} holds no folder named spanfill")
    trees = {"this tree": {}, str(other): {"PYTHONPATH": str(other)}}
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in trees}
    for _ in range(1 + pairs):  # the first pair only brings the files into memory
        for name, variables in trees.items():
            with own_engine():
                _, seconds, _ = _window(0, model, variables)
                (engine,) = (running.process for running in running_engines().values())
                runs[name].append((seconds, sum(engine.cpu_times()[:2]), engine.memory_info().rss / 2**20))
    print(f"{f'median of {pairs}':24}{'completed':>12}{'engine CPU':>12}{'engine RSS':>12}")
    ours, theirs = ([statistics.median(column) for column in zip(*runs[n][1:], strict=True)] for n in trees)
    for name, (seconds, processor, megabytes) in zip(trees, (ours, theirs), strict=True):
        print(f"{name:24}{seconds:10.2f} s{processor:10.2f} s{megabytes:9.0f} MB")
    print(f"{'share':24}" + "".join(f"{one / base:12.0%}" for one, base in zip(ours, theirs, strict=True)))


def _window(number: int, model: str, variables: dict[str, str]) -> list[float]:
    """Seconds from launch to `initialize`'s reply and to the first suggestion, and the server's megabytes."""
    started = time.perf_counter()
    editor, server = start_server(seconds=240, env={**os.environ, **variables})
    editor.initialize(initializationOptions={"model": model})
    ready = time.perf_counter() - started
    line = "    return a + "
    editor.open(_URI, f"def add{number}(a, b):\n{line}\n")  # new for each window, so that no cache answers
    suggestions = editor.result(editor.ask_inline(_URI, at(1, len(line)), INVOKED))["items"]
    done = time.perf_counter() - started
    megabytes = psutil.Process(server.pid).memory_info().rss / 2**20
    editor.hang_up()
    server.wait()
    if not suggestions:
        raise SystemExit(f"window {number} got no suggestion, so its time would mean nothing")
    return [ready, done, megabytes]


if __name__ == "__main__":
    main()

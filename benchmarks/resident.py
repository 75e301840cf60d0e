"""What the resident process saves a second editor window, in time and in memory."""

import argparse
import statistics
import time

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
    parser.add_argument("--sample", type=int, default=5, help="how many later windows to open")
    parser.add_argument("--data", help="not needed")
    arguments = parser.parse_args()
    with own_engine():
        first, *later = (_window(number, arguments.model) for number in range(1 + arguments.sample))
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


def _window(number: int, model: str) -> list[float]:
    """Seconds from launch to `initialize`'s reply and to the first suggestion, and the server's megabytes."""
    started = time.perf_counter()
    editor, server = start_server(seconds=240)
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

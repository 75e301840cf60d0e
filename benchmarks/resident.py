"""What the resident process saves a second editor window, in time and in memory."""

import contextlib
import statistics
import time
from pathlib import Path

from benchmarks.timing import speed_parser
from benchmarks.window import Window, engine_process, megabytes, own_engine, window

_IDLE_SECONDS = 5


def main() -> None:
    parser = speed_parser(__doc__, sample=5, needs_data=False)  # later windows, or pairs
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
        engine_mb = megabytes(engine := engine_process())
        with window({"model": arguments.model}) as idle:
            server_cpu, engine_cpu = (each.cpu_percent(_IDLE_SECONDS) for each in (idle.process, engine))
    print(f"{'':24}{'initialized':>12}{'completed':>12}{'server RSS':>12}")
    medians = [statistics.median(column) for column in zip(*later, strict=True)]
    for name, (ready, done, size) in {
        "first window": first,
        f"later (median of {len(later)})": medians,
    }.items():
        print(f"{name:24}{ready:10.2f} s{done:10.2f} s{size:9.0f} MB")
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
                engine = engine_process()
                runs[name].append((seconds, sum(engine.cpu_times()[:2]), megabytes(engine)))
    print(f"{f'median of {pairs}':24}{'completed':>12}{'engine CPU':>12}{'engine RSS':>12}")
    ours, theirs = ([statistics.median(column) for column in zip(*runs[n][1:], strict=True)] for n in trees)
    for name, (seconds, processor, size) in zip(trees, (ours, theirs), strict=True):
        print(f"{name:24}{seconds:10.2f} s{processor:10.2f} s{size:9.0f} MB")
    print(f"{'share':24}" + "".join(f"{one / base:12.0%}" for one, base in zip(ours, theirs, strict=True)))


def _window(number: int, model: str, variables: dict[str, str]) -> list[float]:
    """Seconds from launch to `initialize`'s reply and to the first suggestion, and the server's megabytes."""
    started = time.perf_counter()
    with contextlib.closing(Window({"model": model}, variables=variables)) as editor:
        ready = time.perf_counter() - started
        editor.open(
            f"def add{number}(a, b):\n    return a + ", "\n"
        )  # new each time, so that no cache answers
        if not editor.ask(invoked=True):
            raise SystemExit(f"window {number} got no suggestion, so its time would mean nothing")
        return [ready, time.perf_counter() - started, megabytes(editor.process)]


if __name__ == "__main__":
    main()

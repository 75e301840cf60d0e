"""How long one request takes."""

from collections.abc import Sequence

from benchmarks.harness import run_suite
from benchmarks.speed import gpu, keystrokes, llama, start


def main(argv: Sequence[str]) -> int | None:
    return run_suite("speed", [keystrokes, llama, start, gpu], argv)

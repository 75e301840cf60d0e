"""Flags, clocks and summaries that the benchmarks of speed share."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def speed_parser(description: str | None, sample: int, needs_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=needs_data, help="the folder of evaluation sets")
    parser.add_argument("--sample", type=int, default=sample)
    parser.add_argument("--model", default="modernbert-base")
    return parser


def milliseconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def median_and_p95(times: Sequence[float]) -> str:
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1] if len(times) > 1 else times[0]
    return f"{statistics.median(times):7.0f}{slow:7.0f}"

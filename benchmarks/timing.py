"""Clocks and summaries that the benchmarks of speed share."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any


def milliseconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def median_and_p95(times: Sequence[float]) -> str:
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"{statistics.median(times):7.0f}{slow:7.0f}"

"""Where a hole's time goes, and how near each pass comes to what this hardware can do."""

import functools
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

import torch

from benchmarks.infilling_sets import Case, read_cases
from benchmarks.timing import milliseconds, speed_parser
from benchmarks.window import own_engine, window
from spanfill.engine.completion.completer import Completer
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.devices.hardware import choose_dtype, use_threads
from spanfill.engine.models.devices.linear import frozen_linear
from spanfill.engine.models.modernbert.denoiser import SpanDenoiser
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.modernbert.network import Shape
from spanfill.engine.models.supply.checkpoint import Checkpoint

_CPU = torch.device("cpu")
_BYTES = {"int8": 1, "bfloat16": 2, "float32": 4}
_SIDE = 2048
_AT_ONCE, _REPEATS = 4, 10
_WINDOWS, _CONTEXT_PASSES = (384, 1024), 5


def main() -> None:
    parser = speed_parser(__doc__, sample=24)
    parser.add_argument("--no-int8", action="store_true")
    arguments = parser.parse_args()
    use_threads()
    checkpoint = Checkpoint(arguments.model)
    cases = read_cases(arguments.data, "single-line", arguments.sample)
    denoiser = load_modernbert(checkpoint, "", _CPU, not arguments.no_int8)
    completer = Completer(denoiser, Settings())
    print(f"{checkpoint.name}, {denoiser.info.dtype}, {torch.get_num_threads()} threads, {len(cases)} holes")
    _throughput(denoiser, cases)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 1e9:.2f} GB")
    _against_limits(checkpoint, denoiser, cases)
    outputs = {
        tuple(completer.complete(case.hole).suggestions for case in cases[:3]) for _ in range(_REPEATS)
    }
    print(f"distinct outputs in {_REPEATS} repeats of 3 holes: {len(outputs)}")
    if not arguments.no_int8:
        _outside_the_model(arguments.model, denoiser, cases)


def _fresh(denoiser: SpanDenoiser, settings: Settings) -> Completer:
    """On the same weights, with no context kept."""
    return Completer(SpanDenoiser(denoiser._model, denoiser._vocabulary, denoiser.info), settings)


def _throughput(denoiser: SpanDenoiser, cases: list[Case]) -> None:
    _fresh(denoiser, Settings()).complete(cases[-1].hole)
    for size in (1, _AT_ONCE):
        completer, started = _fresh(denoiser, Settings()), time.perf_counter()
        groups = [[case.hole for case in cases[at : at + size]] for at in range(0, len(cases), size)]
        texts = [done.text for group in groups for done in completer.complete_many(group)]
        rate = sum(denoiser.count_tokens(texts)) / (time.perf_counter() - started)
        print(f"tokens a second, {size} at once, context passes included: {rate:.0f}")


def _against_limits(checkpoint: Checkpoint, denoiser: SpanDenoiser, cases: list[Case]) -> None:
    shape, dtype = Shape.of(checkpoint.description), denoiser.info.dtype
    completer = Completer(denoiser, Settings())
    layers = sum(checkpoint.read(f"{name}.weight").numel() for name in shape.linear_names)
    decoder = checkpoint.description["vocab_size"] * shape.hidden_size
    block = torch.ones(2**26)
    bandwidth, peak = block.nbytes / _least_ms(block.sum), _operations_per_ms(dtype)
    print(f"measured limits: {bandwidth / 1e6:.0f} GB/s, {peak / 1e6:.0f} GOP/s")
    model, ratios = denoiser._model, []
    for size in _WINDOWS:
        ms = statistics.median(milliseconds(model.base.cache, range(size)) for _ in range(_CONTEXT_PASSES))
        print(f"context pass of {size} tokens: {ms:.0f} ms, {2 * layers * size / ms / peak:.0%} of the peak")

    def span_pass(ms: float, _: object, work: Any) -> None:
        blocks = [block for _, blocks in work for block in blocks]
        slots = sum(len(block.slots) for block in blocks)
        rows = slots + sum(len(block.known) + len(block.closing) for block in blocks)
        reading = (layers + decoder) * _BYTES[dtype] / bandwidth
        ratios.append(ms / max(reading, 2 * (layers * rows + decoder * slots) / peak))

    with _watching(type(model), "logits", span_pass):
        for case in cases:
            completer.complete(case.hole)
    print(f"span pass, against its limit: {statistics.median(ratios):.1f} times")


def _outside_the_model(model: str, denoiser: SpanDenoiser, cases: list[Case]) -> None:
    """The same unasked request, whole through the server, and its passes alone in this process."""
    shares, passes = [], [0.0]

    def add(ms: float, *_: object) -> None:
        passes[0] += ms

    shared: dict[str, Any] = {"time_limit_ms": 0, "context_tokens": denoiser.info.context_tokens}
    completer = _fresh(denoiser, Settings(**shared))
    settings = {"model": model, "threads": torch.get_num_threads(), **shared}
    with own_engine(), window(settings) as editor, _watching(SpanDenoiser, "fill", add):
        for case in cases:
            passes[0] = 0.0
            completer.complete(replace(case.hole, explicit=False, max_lines=None))
            editor.open(case.hole.prefix, case.hole.suffix)
            time.sleep(0.05)
            shares.append(1 - passes[0] / milliseconds(editor.ask))
    print(f"outside the model, through the server: {statistics.median(shares):.0%} of a new hole")


def _operations_per_ms(dtype: str) -> float:
    """Of a bare product of large squares, with no conversion on either side."""
    if dtype != "int8":
        square = torch.randn(_SIDE, _SIDE).to(choose_dtype(_CPU))
        return 2 * _SIDE**3 / _least_ms(functools.partial(frozen_linear(square), square))
    rows = torch.randint(0, 127, (_SIDE, _SIDE), dtype=torch.uint8)
    packed = torch.ops.onednn.qlinear_prepack(rows.to(torch.int8), None)
    weights = (packed, torch.ones(_SIDE), torch.zeros(_SIDE, dtype=torch.long))
    operands: tuple[Any, ...] = (rows, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], "")
    return 2 * _SIDE**3 / _least_ms(lambda: torch.ops.onednn.qlinear_pointwise(*operands))


def _least_ms(work: Callable[[], object]) -> float:
    return min(milliseconds(work) for _ in range(_REPEATS))


def _watching(owner: type, name: str, record: Callable[..., None]) -> Any:
    """Calls `record` with the time and the first two arguments of each call of a method."""
    method = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        result = method(*arguments)
        record(1000 * (time.perf_counter() - started), *arguments[:2])
        return result

    return mock.patch.object(owner, name, timed)


if __name__ == "__main__":
    main()

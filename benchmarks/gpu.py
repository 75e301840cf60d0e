"""Times a cached step on random weights against the device's limit. With --data, also times real holes."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.infilling_sets import read_cases
from benchmarks.random_models import QWEN2_SHAPES, random_qwen2
from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.completion.completer import Completer
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.devices.graphs import CapturedStep, Signature, TensorStep, wait_until_warm
from spanfill.engine.models.devices.hardware import (
    choose_device,
    choose_dtype,
    release_memory,
)
from spanfill.engine.models.modernbert.captured_span import span_step, step_signature
from spanfill.engine.models.modernbert.span import SpanModel
from spanfill.engine.models.qwen2 import passes
from spanfill.engine.models.qwen2.network import Qwen2Shape
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.models.supply.probe import LARGE_MLP, LARGE_SHAPE, LARGE_VOCABULARY, random_large_model

_LARGE = "modernbert-large"
ROWS, CONTEXT_TOKENS = 32, 1024
_HOLES_AT_ONCE = 8


@dataclass(frozen=True)
class Subject:
    step: TensorStep
    signature: Callable[[int, int, int], Signature]  # from lanes, rows and the context's size
    weights: int  # that a step multiplies with


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=[*QWEN2_SHAPES, _LARGE], default="7b")
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument(
        "--data", type=Path, help="the folder of evaluation sets; runs --model on real weights"
    )
    parser.add_argument("--sample", type=int, default=100)
    add_model_arguments(parser)
    arguments = parser.parse_args()
    settings = settings_from(arguments)
    device = choose_device(settings.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"{name}, {choose_dtype(device)}, torch {torch.__version__}")
    with torch.inference_mode():
        _time_steps(arguments.shape, device, arguments.repeats)
    release_memory()
    if arguments.data:
        _time_holes(settings, arguments.data, arguments.sample)


def _time_steps(shape: str, device: torch.device, repeats: int) -> None:
    dtype = choose_dtype(device)
    bandwidth, peak = device_limits(device, repeats)
    print(f"measured limits: {bandwidth / 1e9:.0f} GB/s, {peak / 1e12:.2f} TFLOP/s")
    subject = _modernbert(device) if shape == _LARGE else _qwen2(shape, device)
    captured = CapturedStep(subject.step, device)
    print(f"{shape}, random weights, {ROWS} rows a hole, {CONTEXT_TOKENS} tokens of context")
    print(f"{'holes':>5} {'limit ms':>9} {'eager ms':>9} {'captured ms':>12} {'best / limit':>13}")
    for lanes in (1, 4):
        signature = subject.signature(lanes, ROWS, CONTEXT_TOKENS)
        inputs = random_inputs(signature, device)
        times = [median_seconds(functools.partial(captured.eagerly, *inputs), device, repeats)]
        graphs = captured.graph_count
        captured.warm([signature])
        wait_until_warm()
        if captured.graph_count > graphs:
            times.append(median_seconds(functools.partial(captured, *inputs), device, repeats))
        limit = max(subject.weights * dtype.itemsize / bandwidth, 2 * subject.weights * lanes * ROWS / peak)
        replayed = f"{1000 * times[1]:.2f}" if times[1:] else "no graph"
        print(
            f"{lanes:5} {1000 * limit:9.2f} {1000 * times[0]:9.2f} {replayed:>12} {min(times) / limit:13.2f}"
        )


def device_limits(device: torch.device, repeats: int) -> tuple[float, float]:
    """Bytes read a second and operations a second, each on an input too large for any cache."""
    side = 8192 if device.type == "cuda" else 1024
    square = torch.randn(side, side, device=device, dtype=choose_dtype(device))
    block = torch.ones(2**29 if device.type == "cuda" else 2**26, device=device)
    bandwidth = block.nbytes / median_seconds(block.sum, device, repeats)
    return bandwidth, 2 * side**3 / median_seconds(lambda: square @ square, device, repeats)


def random_inputs(signature: Signature, device: torch.device) -> list[Tensor]:
    """As in the engine, only the cache is on the device already. No mask hides anything."""

    def values(size: tuple[int, ...], kind: torch.dtype) -> Tensor:
        if kind == torch.long:  # tokens, positions and rows all come in range
            return torch.randint(1, ROWS, size)
        return (
            torch.ones(size, dtype=kind)
            if kind == torch.bool
            else torch.randn(size, dtype=kind, device=device)
        )

    wait_until_warm()  # the device's random numbers cannot be drawn during a recording
    return [values(*one) for one in signature]


def multiplied_weights(shape: Qwen2Shape) -> int:
    return shape.parameters - (0 if shape.tied_head else shape.vocabulary * shape.hidden_size)


def _qwen2(name: str, device: torch.device) -> Subject:
    model = random_qwen2(name, device)
    step = functools.partial(passes.cached_step, model)
    return Subject(step, functools.partial(passes.step_signature, model), multiplied_weights(model.shape))


def _modernbert(device: torch.device) -> Subject:
    hidden, layers = LARGE_SHAPE.hidden_size, len(LARGE_SHAPE.is_local)
    model = random_large_model(device, layers, int8=False)
    assert isinstance(model, SpanModel)
    weights = hidden * (layers * (4 * hidden + 3 * LARGE_MLP) + hidden + LARGE_VOCABULARY)
    return Subject(
        functools.partial(span_step, model), functools.partial(step_signature, model.base), weights
    )


def _time_holes(settings: Settings, data: Path, sample: int) -> None:
    denoiser = load_denoiser(settings.model_choice)
    completer = Completer(denoiser, settings)
    holes = [case.hole for case in read_cases(data, "single-line", sample)]
    print(f"{denoiser.info.name}, {len(holes)} single-line holes, from text to verified suggestion")
    print(f"{'at once':>7} {'median ms':>10} {'95th ms':>8} {'tokens a second':>16}")
    for size in (1, _HOLES_AT_ONCE):
        groups = [holes[at : at + size] for at in range(0, len(holes), size)]
        for group in groups if denoiser.info.device.startswith("cuda") else ():
            completer.complete_many(group)  # so that its shapes are recorded before the clock runs
        wait_until_warm()
        seconds, texts = [], []
        for group in groups:
            started = time.perf_counter()
            texts += [completion.text for completion in completer.complete_many(group)]
            seconds.append(time.perf_counter() - started)
        median, slow = statistics.median(seconds), sorted(seconds)[int(0.95 * len(seconds))]
        rate = sum(denoiser.count_tokens(texts)) / sum(seconds)
        print(f"{size:7} {1000 * median:10.1f} {1000 * slow:8.1f} {rate:16.1f}")


def median_seconds(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The median, after two runs that are not counted."""
    times = []
    for _ in range(repeats + 2):
        started = time.perf_counter()
        work()
        if device.type != "cpu":
            wait_until_warm()  # synchronizing would break a recording
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


if __name__ == "__main__":
    main()

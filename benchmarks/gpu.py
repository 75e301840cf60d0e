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
from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.completion.completer import Completer
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.devices.graphs import CapturedStep, Signature, TensorStep, wait_until_warm
from spanfill.engine.models.devices.hardware import (
    choose_device,
    choose_dtype,
    release_memory,
    require_memory,
)
from spanfill.engine.models.modernbert.captured_span import span_step, step_signature
from spanfill.engine.models.modernbert.span import SpanModel
from spanfill.engine.models.qwen2 import network, passes
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.models.supply.probe import LARGE_MLP, LARGE_SHAPE, LARGE_VOCABULARY, random_large_model

_QWEN2_SHAPES = {
    "7b": network.Qwen2Shape(152064, 3584, 18944, 28, 28, 4, 1e6, 1e-6, tied_head=False),
    "0.5b": network.Qwen2Shape(151936, 896, 4864, 24, 14, 2, 1e6, 1e-6, tied_head=True),
    "tiny": network.Qwen2Shape(512, 64, 128, 2, 4, 2, 1e6, 1e-6, tied_head=True),  # to try the command out
}
_LARGE = "modernbert-large"
_ROWS = 32
_HOLES_AT_ONCE = 8


@dataclass(frozen=True)
class Subject:
    step: TensorStep
    signature: Callable[[int, int], Signature]  # from lanes and rows
    weights: int  # that a step multiplies with


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=[*_QWEN2_SHAPES, _LARGE], default="7b")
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
    bandwidth, peak = _limits(device, dtype, repeats)
    print(f"measured limits: {bandwidth / 1e9:.0f} GB/s, {peak / 1e12:.2f} TFLOP/s")
    subject = _modernbert(device) if shape == _LARGE else _qwen2(shape, device, dtype)
    captured = CapturedStep(subject.step, device)
    print(f"{shape}, random weights, {_ROWS} rows a hole")
    print(f"{'holes':>5} {'limit ms':>9} {'eager ms':>9} {'captured ms':>12} {'best / limit':>13}")
    for lanes in (1, 4):
        signature = subject.signature(lanes, _ROWS)
        inputs = [torch.ones(size, dtype=kind) for size, kind in signature]
        inputs[-1] = inputs[-1].to(device)  # as in the engine, only the cache is there already
        times = [_seconds(functools.partial(captured.eagerly, *inputs), device, repeats)]
        graphs = captured.graph_count
        captured.warm([signature])
        wait_until_warm()
        if captured.graph_count > graphs:
            times.append(_seconds(functools.partial(captured, *inputs), device, repeats))
        limit = max(subject.weights * dtype.itemsize / bandwidth, 2 * subject.weights * lanes * _ROWS / peak)
        replayed = f"{1000 * times[1]:.2f}" if times[1:] else "no graph"
        print(
            f"{lanes:5} {1000 * limit:9.2f} {1000 * times[0]:9.2f} {replayed:>12} {min(times) / limit:13.2f}"
        )


def _limits(device: torch.device, dtype: torch.dtype, repeats: int) -> tuple[float, float]:
    """Bytes read a second and operations a second, each on an input too large for any cache."""
    side = 8192 if device.type == "cuda" else 1024
    square = torch.randn(side, side, device=device, dtype=dtype)
    block = torch.ones(2**29 if device.type == "cuda" else 2**26, device=device)
    bandwidth = block.nbytes / _seconds(block.sum, device, repeats)
    return bandwidth, 2 * side**3 / _seconds(lambda: square @ square, device, repeats)


def _qwen2(name: str, device: torch.device, dtype: torch.dtype) -> Subject:
    shape = _QWEN2_SHAPES[name]
    require_memory(name, shape.parameters * dtype.itemsize, device)
    sizes = shape.tensors
    model = network.Qwen2(shape, lambda tensor: _random(sizes[tensor], device, dtype), device, dtype)
    looked_up = 0 if shape.tied_head else shape.vocabulary * shape.hidden_size
    step = functools.partial(passes.cached_step, model)
    return Subject(step, functools.partial(passes.step_signature, model), shape.parameters - looked_up)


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


def _random(size: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.randn(size, device=device, dtype=dtype) * 0.02


def _seconds(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The median, after two runs that are not counted."""
    times = []
    for _ in range(repeats + 2):
        started = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


if __name__ == "__main__":
    main()

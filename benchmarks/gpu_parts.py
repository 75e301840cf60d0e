"""The parts of `benchmarks.gpu_check`. Each is timed with plain kernels first, since fusing takes a while."""

import functools
import logging
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from benchmarks import gpu, random_models
from benchmarks.side_by_side import Reporter
from spanfill.engine.models.causal.captured_network import CapturedNetwork
from spanfill.engine.models.causal.partner import Partner
from spanfill.engine.models.devices import graphs
from spanfill.engine.models.devices.graphs import CapturedStep, Signature, wait_until_warm
from spanfill.engine.models.devices.hardware import choose_device
from spanfill.engine.models.interface import Canvas, ConsultRequest, FillRequest, ModelInfo, OutOfMemory
from spanfill.engine.models.modernbert import captured_span
from spanfill.engine.models.modernbert.denoiser import SpanDenoiser
from spanfill.engine.models.modernbert.span import SpanModel
from spanfill.engine.models.qwen2 import passes
from spanfill.engine.models.supply.probe import LARGE_SHAPE, random_large_model

_LINE_PASSES = 5  # as the probe's typical line
_SURE = 30.0  # added to one token's logit, so that every guess is right
_MOST_DEVIATION = 0.5  # of the outputs' spread; unrelated outputs deviate by more than 1
_TEXTS = ("return self._values[index]", "self._values.append(value)", "return None")


@dataclass(frozen=True)
class Bench:
    device_name: str
    tiny: bool

    @property
    def device(self) -> torch.device:
        return choose_device(self.device_name)

    @property
    def context(self) -> int:
        return 64 if self.tiny else gpu.CONTEXT_TOKENS

    def ms(self, work: Callable[[], object], repeats: int = 15) -> float:
        return 1000 * gpu.median_seconds(work, self.device, 1 if self.tiny else repeats)


Figure = Callable[[], str]


def run(part: Callable[[Bench, Reporter], None], bench: Bench, reporter: Reporter) -> None:
    class Failures(logging.Handler):
        """A step that cannot be recorded or fused still runs, so only the log tells."""

        def emit(self, record: logging.LogRecord) -> None:
            reporter.fail(self.format(record))

    level, fuses, CapturedStep.fuses = graphs.log.level, CapturedStep.fuses, False
    graphs.log.setLevel(logging.DEBUG)
    graphs.log.addHandler(handler := Failures())
    try:
        with torch.inference_mode():
            part(bench, reporter)
    except OutOfMemory as error:
        reporter.say(f"left out: {error}")
    finally:
        graphs.log.removeHandler(handler)
        graphs.log.setLevel(level)
        CapturedStep.fuses = fuses


def modernbert(bench: Bench, reporter: Reporter) -> None:
    network = random_large_model(bench.device, 1 if bench.tiny else len(LARGE_SHAPE.is_local), int8=False)
    assert isinstance(network, SpanModel)
    vocabulary = random_models.modernbert_vocabulary(len(network.base.embeddings))
    model, canvases = captured_span.CapturedSpanModel(network), random_models.canvases()
    denoiser = SpanDenoiser(model, vocabulary, ModelInfo("random", bench.device_name, ""))
    same, size = next(canvases), 8 if bench.tiny else 48

    def fill(holes: Iterable[Canvas], tokens: int) -> float:
        """Returns the mean count of passes."""
        results = denoiser.fill(
            [FillRequest(c, max_tokens=tokens, context_tokens=bench.context) for c in holes]
        )
        return sum(result.steps for result in results) / len(results)

    def line() -> str:
        ms = bench.ms(lambda: fill([next(canvases)], _LINE_PASSES))
        steps = fill([same], _LINE_PASSES)
        return f"a line ({bench.context} tokens of new context, {steps:.0f} passes): {ms:.1f} ms"

    def next_key() -> str:
        keys = (replace(same, typed=f"x{count} = ") for count in range(100))
        return f"the next key on that line: {bench.ms(lambda: fill([next(keys)], _LINE_PASSES)):.1f} ms"

    def rate(holes: int, guesses_are_right: bool) -> str:
        """Random weights cannot say how many guesses real ones get right, so both ends are timed."""
        bias, token = network.base.decoder_bias, vocabulary.encode("x")[0]
        bias[token] += _SURE * guesses_are_right
        try:
            steps = fill([same], size)
            ms = bench.ms(lambda: fill([next(canvases) for _ in range(holes)], size), 3)
        finally:
            bias[token] -= _SURE * guesses_are_right
        case = f"{holes} at once, {size} tokens each in {steps:.0f} passes, context passes included"
        return f"tokens a second ({case}): {1000 * holes * size / ms:.0f}"

    figures: list[Figure] = [
        line,
        *(functools.partial(rate, holes, right) for holes in (4, 1) for right in (False, True)),
        next_key,
    ]
    steps = {
        "span": (model.step, captured_span.step_signature(model.base, 1, gpu.ROWS, gpu.CONTEXT_TOKENS)),
        "context": (model.base.step, captured_span.context_signature(bench.context)),
    }
    figures += [_step(bench, f"a {name} pass", *step) for name, step in steps.items()]
    _measure(bench, reporter, figures, [model.base.step, model.step])


def seven_billion(bench: Bench, reporter: Reporter) -> None:
    device = bench.device
    network = random_models.random_qwen2("tiny" if bench.tiny else "7b", device)
    step = CapturedStep(functools.partial(passes.cached_step, network), device)
    figures = [
        _step(
            bench,
            f"a cached step ({holes} at once, {gpu.ROWS} rows, {bench.context} tokens of context)",
            step,
            passes.step_signature(network, holes, gpu.ROWS, bench.context),
        )
        for holes in (1, 4)
    ]

    def whole_canvas() -> str:
        tokens = torch.arange(bench.context + 128, device=device)[None] % network.shape.vocabulary
        ms = bench.ms(lambda: network.transform(tokens, tokens), 5)
        return f"a pass over the whole canvas, which is always eager: {ms:.1f} ms"

    def limit() -> str:
        bandwidth, peak = gpu.device_limits(device, 1 if bench.tiny else 10)
        ms = 1000 * gpu.multiplied_weights(network.shape) * network.dtype.itemsize / bandwidth
        return (
            f"{bandwidth / 1e9:.0f} GB/s and {peak / 1e12:.1f} TFLOP/s, so the weights alone take {ms:.2f} ms"
        )

    _measure(bench, reporter, figures, [step], once=[whole_canvas, limit])


def partner(bench: Bench, reporter: Reporter) -> None:
    weights = random_models.random_qwen2("tiny" if bench.tiny else "1.5b", bench.device)
    vocabulary, canvases = random_models.causal_vocabulary(weights.shape.vocabulary), random_models.canvases()
    network, same = CapturedNetwork(weights), next(canvases)
    model = Partner("random", network, vocabulary, bench.device, 32768)

    def consult(label: str, canvas: Callable[[], Canvas], tokens: int) -> str:
        ms = bench.ms(lambda: model.consult(ConsultRequest(canvas(), _TEXTS, 1, tokens, bench.context)), 7)
        return f"{label}: {ms:.1f} ms"

    cases = (
        (f"judging {len(_TEXTS)} lines ({bench.context} tokens of new context)", lambda: next(canvases), 0),
        ("judging them with the context kept", lambda: same, 0),
        ("and writing up to 10 tokens of its own", lambda: same, 10),
    )
    _measure(bench, reporter, [functools.partial(consult, *case) for case in cases], [network.step])


def tests(bench: Bench, reporter: Reporter) -> None:
    command = [sys.executable, "-m", "pytest", "-v", "--no-header", "-p", "no:cacheprovider", "--tb=short"]
    root, output = Path(__file__).parents[1], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    failed = False
    # pytest tells why a test failed only at the end, and the time may run out while the fused one compiles.
    for selection in ("not fused", "fused"):
        chosen = [*command, "tests/engine/models/test_cuda.py", "-k", selection]
        with subprocess.Popen(chosen, cwd=root, text=True, **output) as process:  # type: ignore[call-overload]
            for line in filter(str.strip, process.stdout):
                reporter.say(line.rstrip())
        failed |= bool(process.returncode)
    if failed:
        reporter.fail("not every test passed")


def _step(bench: Bench, label: str, step: CapturedStep, signature: Signature) -> Figure:
    inputs = gpu.random_inputs(signature, bench.device)

    def figure() -> str:
        pairs = zip(step(*inputs), step.eagerly(*inputs), strict=True)
        floats = [(ours.float(), eager.float()) for ours, eager in pairs if ours.is_floating_point()]
        deviations = torch.stack(
            [(ours - eager).norm() / (eager - eager.mean()).norm() for ours, eager in floats]
        )
        ms, eager_ms = bench.ms(lambda: step(*inputs)), bench.ms(lambda: step.eagerly(*inputs), 3)
        worst = float(deviations.max())
        found = f"{label}: {ms:.2f} ms; eagerly {eager_ms:.1f} ms, from which it deviates by {worst:.1%}"
        if not worst < _MOST_DEVIATION:
            raise ArithmeticError(found)
        return found

    return figure


def _measure(
    bench: Bench,
    reporter: Reporter,
    figures: Sequence[Figure],
    steps: Sequence[CapturedStep],
    once: Sequence[Figure] = (),
) -> None:
    has_graphs, sound = bench.device.type == "cuda", []
    for figure in figures:
        with reporter.surviving():
            if not bench.tiny:
                figure()  # so that every shape that it needs is recorded
            sound.append(figure)
    for kernels in ("plain kernels", "fused kernels")[: 1 + has_graphs]:
        wait_until_warm()
        with reporter.alone():
            reporter.say(f"-- {sum(step.graph_count for step in steps)} CUDA graphs of {kernels}")
            for figure in (*sound, *once):
                with reporter.surviving():
                    reporter.say(figure())
        once, CapturedStep.fuses = (), True
        for step in steps:
            step.warm()


PARTS = {
    "ModernBERT-large": modernbert,
    "DreamOn 7B": seven_billion,
    "Partner 1.5B": partner,
    "Tests": tests,
}

"""The GPU path. All of it runs here on a CPU, except the recording of a CUDA graph."""

import functools
import threading

import pytest
import torch
from transformers import ModernBertConfig, ModernBertForMaskedLM

from spanfill.engine.models.causal.stock_network import StockNetwork, causal_step
from spanfill.engine.models.context import GAP_MASKS, ContextTokens
from spanfill.engine.models.devices import fusion, graphs
from spanfill.engine.models.devices.graphs import CapturedStep, wait_until_warm
from spanfill.engine.models.interface import FillRequest
from spanfill.engine.models.modernbert import captured_span
from spanfill.engine.models.modernbert import network as modernbert
from spanfill.engine.models.modernbert.captured_span import CapturedSpanModel
from spanfill.engine.models.modernbert.denoiser import SpanDenoiser
from spanfill.engine.models.modernbert.layout import Block, first_block
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.modernbert.span import Span, SpanModel
from spanfill.engine.models.qwen2 import network, passes
from spanfill.engine.models.qwen2.denoiser import Qwen2Denoiser
from spanfill.engine.models.supply import self_check
from spanfill.engine.models.supply.checkpoint import Checkpoint
from tests.engine.models import toy
from tests.engine.models.causal import toy as causal_toy

CPU, META = torch.device("cpu"), torch.device("meta")
MASK = 1


@pytest.fixture
def recorded(monkeypatch):
    """Stands in for CUDA: a replay reruns the step on the recorded tensors, and overwrites its outputs."""
    replays = []

    def recorder_for(step, device):
        def record(buffers, run_lock, fused):
            outputs = step(*buffers)

            def replay():
                replays.append(tuple(buffers[0].shape))
                return tuple(old.copy_(new) for old, new in zip(outputs, step(*buffers), strict=True))

            return replay

        return record

    monkeypatch.setattr(graphs, "recorder_for", recorder_for)
    return replays


def span_model(device, dtype=torch.float32):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 2}
    ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = ModernBertConfig(vocab_size=64, local_attention=16, initializer_range=0.3, **sizes, **ids)
    weights = ModernBertForMaskedLM(config).state_dict()
    base = modernbert.ModernBert(modernbert.Shape.of(config.to_dict()), weights.__getitem__, device, dtype)
    return SpanModel(base, base.linears, base.decoder, torch.randn(33).to(device), MASK, 2)


def span_logits(model, context_sizes=(30, 12, 600)):
    """Holes over passes that branch, move the suffix, and outgrow the columns kept for the span."""
    holes = []
    for size in context_sizes:
        tokens = [3 + at * 7 % 60 for at in range(size)]
        context = ContextTokens((*tokens[:7], *[MASK] * GAP_MASKS, *tokens[7:]), (7,))
        span = Span(model.base, context, 7, model.base.cache(context.tokens))
        holes.append((span, first_block(context, 7, [9, 10], (MASK,) * 4, [11])))
    results = [model.logits([(span, [root]) for span, root in holes])]
    for known in ((12, 13), tuple(range(20, 38)), tuple(range(5, 25)), *[tuple(range(5, 55))] * 4):
        holes = [(span, Block(known, (MASK,) * 4, parent)) for span, parent in holes]
        siblings = [Block((40,), (MASK,) * 4, block.parent) for _, block in holes]
        work = [(span, [block, sibling]) for (span, block), sibling in zip(holes, siblings, strict=True)]
        results.append(model.logits(work))
    return torch.cat(results)


def step_and_inputs(name):
    """On the meta device, where tensors have shapes and no values."""
    if name == "qwen2":
        shape = network.Qwen2Shape.of(toy.SIZES)
        model = network.Qwen2(shape, lambda name: torch.empty(shape.tensors[name]), META, torch.bfloat16)
        step, signature = passes.cached_step, passes.step_signature(model, 2, 32, 1024)
    elif name == "context":
        model = span_model(META, torch.bfloat16).base
        step, signature = captured_span.context_step, captured_span.context_signature(1024)
    else:
        model = span_model(META, torch.bfloat16)
        step, signature = captured_span.span_step, captured_span.step_signature(model.base, 2, 32, 1024)
    return functools.partial(step, model), [
        torch.zeros(size, dtype=kind, device=META) for size, kind in signature
    ]


@pytest.fixture
def traced(monkeypatch):
    """The graphs that the compiler is given. It runs them as they are."""
    seen = []

    def backend(graph, _):
        return seen.append(graph) or graph

    torch.compiler.reset()
    fusion._compiled.cache_clear()
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    yield seen
    fusion._compiled.cache_clear()


@pytest.mark.parametrize("name", ["span", "context", "qwen2"])
def test_a_step_reads_nothing_back_to_the_host_and_its_layers_share_three_fused_pieces(name, traced):
    step, inputs = step_and_inputs(name)
    with torch.inference_mode():
        step(*inputs)  # reading a value would raise
        assert not traced
        with fusion.fusing():
            step(*inputs)
    assert len(traced) == 3


@pytest.mark.parametrize("layout", ["llama", "qwen3", "gpt2"])
def test_the_partners_step_reads_nothing_back_to_the_host(layout):
    model = causal_toy.stock_model(layout)
    signature = StockNetwork(model, "toy", padded=False)._signature(32, 512)
    with torch.inference_mode():
        inputs = [torch.zeros(size, dtype=kind, device=META) for size, kind in signature]
        logits, _ = causal_step(model.to(META), *inputs)
    assert logits.shape == (32, toy.SIZES["vocab_size"])


def test_more_shapes_are_fused_than_torch_allows_by_itself(traced):
    doubled = fusion.fusable(lambda values: values * 2)
    with fusion.fusing():
        assert [doubled(torch.ones(size)).sum() for size in range(1, 13)] == list(range(2, 26, 2))
    assert len(traced) == 12


def test_contexts_of_any_usual_length_run_only_in_warmed_shapes(recorded, monkeypatch):
    with torch.inference_mode():
        captured = CapturedSpanModel(span_model(CPU))
        wait_until_warm()
        monkeypatch.setattr(CapturedStep, "eagerly", None)
        for size in (20, 512, 513, 1024):
            context = ContextTokens((*[5] * 7, *[MASK] * GAP_MASKS, *[6] * (size - 7 - GAP_MASKS)), (7,))
            span = Span(captured.base, context, 7, captured.base.cache(context.tokens))
            captured.logits([(span, [first_block(context, 7, [9], (MASK,) * 4, [])])])
    assert set(recorded) == {(512,), (1024,), (1, 32)}


@pytest.mark.parametrize("context_sizes", [(30,), (30, 12, 600)])
def test_modernberts_padded_pass_gives_the_logits_of_the_cpu_pass(recorded, context_sizes):
    model = span_model(CPU)
    with torch.inference_mode():
        expected, captured = span_logits(model, context_sizes), CapturedSpanModel(model)
        wait_until_warm()
        torch.testing.assert_close(span_logits(captured, context_sizes), expected, atol=2e-4, rtol=1e-4)
    assert recorded  # the shapes that are warmed are ones that occur


@pytest.mark.model
def test_the_real_model_passes_the_self_check_through_the_padded_pass(monkeypatch):
    monkeypatch.setattr("spanfill.engine.models.devices.padding._CONTEXT_STEP", 128)  # a CPU pays for padding
    loaded = load_modernbert(Checkpoint("modernbert-base"), "", torch.device("cpu"), allow_int8=False)
    padded = SpanDenoiser(CapturedSpanModel(loaded._model), loaded._vocabulary, loaded.info)
    assert self_check.check(padded).passed


def test_every_cached_qwen2_step_of_ordinary_holes_is_a_warmed_shape(trained, recorded, monkeypatch):
    monkeypatch.setattr(CapturedStep, "fuses", False)
    denoiser = Qwen2Denoiser(Checkpoint(str(trained("dreamon"))), CPU, caching=True, bucketed=True)
    wait_until_warm()
    monkeypatch.setattr(CapturedStep, "eagerly", None)
    results = denoiser.fill([FillRequest(toy.canvas_for(key)) for key in toy.LINES])
    assert [result.candidates[0].text for result in results] == list(toy.LINES.values())
    assert (4, 64) in recorded
    denoiser.fill([FillRequest(toy.canvas_for("a", header="#p\n" * 400), max_tokens=31, context_tokens=1024)])


def partner_network(device, padded):
    return StockNetwork(causal_toy.stock_model("qwen2").to(device), "toy", padded)


def partner_logits(model):
    """A prompt that outgrows a bucket, then a few rows that go on from its middle and from its end."""
    results = []
    for start, count in ((0, 64), (64, 440), (504, 40), (544, 3), (100, 5), (105, 1)):
        places = range(start, start + count)
        visible = torch.ones(count, start + count, dtype=torch.bool).tril(start)
        results.append(model.logits(model.run([at * 7 % 250 for at in places], places, visible)))
    return torch.cat(results).cpu()


def test_the_partners_padded_passes_give_the_logits_of_the_plain_ones(recorded, monkeypatch):
    monkeypatch.setattr(CapturedStep, "fuses", False)
    with torch.inference_mode():
        captured = partner_network(CPU, padded=True)
        wait_until_warm()
        monkeypatch.setattr(graphs, "recorder_for", lambda *_: None)
        recorded.clear()
        expected = partner_logits(partner_network(CPU, padded=False))
        torch.testing.assert_close(partner_logits(captured), expected, atol=1e-4, rtol=1e-4)
        wait_until_warm()
    assert len(recorded) == 5  # all but the 440 rows


def test_requests_go_on_while_a_shape_is_recorded(monkeypatch):
    may_finish = threading.Event()

    def record(buffers, run_lock, fused):
        assert may_finish.wait(30)
        output = torch.zeros(2)
        return lambda: (output.copy_(buffers[0] * 2),)

    monkeypatch.setattr(graphs, "recorder_for", lambda *_: record)
    step = CapturedStep(lambda values: (values * 2,), CPU)
    with torch.inference_mode():
        assert [step(torch.ones(2))[0].tolist() for _ in range(2)] == [[2, 2]] * 2 and step.graph_count == 0
        may_finish.set()
        wait_until_warm()
        first, second = step(torch.ones(2)), step(torch.zeros(2))
    assert (first[0].tolist(), second[0].tolist(), step.graph_count) == ([2, 2], [0, 0], 1)


def test_a_failed_recording_costs_one_warning_and_no_request(monkeypatch, caplog):
    def record(*_):
        raise RuntimeError("the driver refused\nat length")

    monkeypatch.setattr(graphs, "recorder_for", lambda *_: record)
    step = CapturedStep(lambda values: (values + 1,), CPU)
    for size in (1, 2, 3):
        assert step(torch.zeros(size))[0].tolist() == [1] * size
        wait_until_warm()
    assert caplog.messages == ["cannot record CUDA graphs, so new shapes run eagerly: the driver refused"]


def test_every_shape_has_a_plain_graph_before_any_is_fused_and_keeps_it_if_fusing_fails(monkeypatch, caplog):
    asked = []

    def record(buffers, run_lock, fused):
        asked.append((len(buffers[0]), fused))
        if fused:
            raise RuntimeError("no C compiler")
        return lambda: (buffers[0] - 1,)

    monkeypatch.setattr(graphs, "recorder_for", lambda *_: record)
    step = CapturedStep(None, CPU)
    step.warm((((size,), torch.float32),) for size in (1, 2))
    wait_until_warm()
    assert asked == [(1, False), (2, False), (1, True)]
    with torch.inference_mode():
        assert step(torch.ones(1))[0].tolist() == [0]
    assert caplog.messages == ["cannot fuse kernels, so CUDA graphs keep plain ones: no C compiler"]

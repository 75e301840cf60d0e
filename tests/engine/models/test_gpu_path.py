"""The GPU path. All of it runs here on a CPU, except the recording of a CUDA graph."""

import functools
import threading

import pytest
import torch
from transformers import ModernBertConfig, ModernBertForMaskedLM

from spanfill.engine.models.devices import graphs
from spanfill.engine.models.devices.graphs import CapturedStep, wait_until_warm
from spanfill.engine.models.interface import FillRequest, ModelChoice
from spanfill.engine.models.modernbert import captured_span
from spanfill.engine.models.modernbert import network as modernbert
from spanfill.engine.models.modernbert.captured_span import CapturedSpanModel
from spanfill.engine.models.modernbert.denoiser import SpanDenoiser
from spanfill.engine.models.modernbert.layout import GAP_MASKS, Block, ContextTokens, first_block
from spanfill.engine.models.modernbert.loader import load_modernbert
from spanfill.engine.models.modernbert.span import Span, SpanModel
from spanfill.engine.models.qwen2 import network, passes
from spanfill.engine.models.qwen2.denoiser import Qwen2Denoiser
from spanfill.engine.models.supply import self_check
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.loader import load_denoiser
from tests.engine.models import toy

CPU, META = torch.device("cpu"), torch.device("meta")
MASK = 1
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def recorded(monkeypatch):
    """Stands in for CUDA: a replay reruns the step on the recorded tensors, and overwrites its outputs."""
    replays = []

    def recorder_for(step, device):
        def record(buffers, run_lock):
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


def span_logits(model, context_sizes=(30, 12, 500)):
    """Three holes over four passes that branch, move the suffix twice, and outgrow a bucket."""
    holes = []
    for size in context_sizes:
        tokens = [3 + at * 7 % 60 for at in range(size)]
        context = ContextTokens((*tokens[:7], *[MASK] * GAP_MASKS, *tokens[7:]), (7,))
        span = Span(model.base, context, 7, model.base.encode(context.tokens)[0])
        holes.append((span, first_block(context, 7, [9, 10], (MASK,) * 4, [11])))
    results = [model.logits([(span, [root]) for span, root in holes])]
    for known in ((12, 13), tuple(range(20, 38)), tuple(range(5, 25))):
        holes = [(span, Block(known, (MASK,) * 4, parent)) for span, parent in holes]
        siblings = [Block((40,), (MASK,) * 4, block.parent) for _, block in holes]
        work = [(span, [block, sibling]) for (span, block), sibling in zip(holes, siblings, strict=True)]
        results.append(model.logits(work))
    return torch.cat(results)


def step_and_inputs(family):
    """On the meta device, where tensors have shapes and no values."""
    if family == "modernbert":
        model = span_model(META, torch.bfloat16)
        step, signature = captured_span.span_step, captured_span.step_signature(model.base, 2, 32)
    else:
        shape = network.Qwen2Shape.of(toy.SIZES)
        model = network.Qwen2(shape, lambda name: torch.empty(shape.tensors[name]), META, torch.bfloat16)
        step, signature = passes.cached_step, passes.step_signature(model, 2, 32)
    return functools.partial(step, model), [
        torch.zeros(size, dtype=kind, device=META) for size, kind in signature
    ]


@pytest.mark.parametrize("family", ["modernbert", "qwen2"])
def test_a_step_is_one_graph_and_reads_nothing_back_to_the_host(family):
    step, inputs = step_and_inputs(family)
    traced = []
    with torch.inference_mode():
        step(*inputs)  # reading a value would raise
        torch.compile(step, fullgraph=True, backend=lambda graph, _: traced.append(graph) or graph)(*inputs)
    (graph,) = traced
    assert "scaled_dot_product_attention" in graph.code


@pytest.mark.parametrize("context_sizes", [(30,), (30, 12, 500)])
def test_modernberts_padded_pass_gives_the_logits_of_the_cpu_pass(recorded, context_sizes):
    model = span_model(CPU)
    with torch.inference_mode():
        expected, captured = span_logits(model, context_sizes), CapturedSpanModel(model)
        wait_until_warm()
        torch.testing.assert_close(span_logits(captured, context_sizes), expected, atol=2e-4, rtol=1e-4)
    assert recorded  # the shapes that are warmed are ones that occur


@pytest.mark.model
def test_the_real_model_passes_the_self_check_through_the_padded_pass():
    loaded = load_modernbert(Checkpoint("modernbert-base"), "", torch.device("cpu"), allow_int8=False)
    padded = SpanDenoiser(CapturedSpanModel(loaded._model), loaded._vocabulary, loaded.info)
    assert self_check.check(padded).passed


def test_every_cached_qwen2_step_of_ordinary_holes_is_a_warmed_shape(trained, recorded, monkeypatch):
    denoiser = Qwen2Denoiser(Checkpoint(str(trained("dreamon"))), CPU, caching=True, bucketed=True)
    wait_until_warm()
    monkeypatch.setattr(CapturedStep, "eagerly", None)
    results = denoiser.fill([FillRequest(toy.canvas_for(key)) for key in toy.LINES])
    assert [result.candidates[0].text for result in results] == list(toy.LINES.values())
    assert (4, 64) in recorded


def test_requests_go_on_while_a_shape_is_recorded(monkeypatch):
    may_finish = threading.Event()

    def record(buffers, run_lock):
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


def fallbacks(caplog):
    """A step that fails to compile or to record still gives right answers, so only the warning tells."""
    return [record.getMessage() for record in caplog.records if record.name == graphs.log.name]


@needs_cuda
def test_dreamon_in_cuda_graphs(trained, caplog):
    model = load_denoiser(ModelChoice(str(trained("dreamon")), device="cuda"))
    for _ in ("while warming", "when warm"):
        results = model.fill([FillRequest(toy.canvas_for(key)) for key in toy.LINES])
        assert [result.candidates[0].text for result in results] == list(toy.LINES.values())
        wait_until_warm()
    assert model.denoiser.passes.step.graph_count
    assert fallbacks(caplog) == []


@needs_cuda
def test_modernbert_in_cuda_graphs(caplog):
    with torch.inference_mode():
        expected = span_logits(span_model(CPU))
        captured = CapturedSpanModel(span_model(torch.device("cuda")))
        for _ in ("while warming", "when warm"):
            torch.testing.assert_close(span_logits(captured).cpu(), expected, atol=1e-2, rtol=1e-2)
            wait_until_warm()
    assert captured.step.graph_count
    assert fallbacks(caplog) == []

"""Our forward pass on the real weights, held against transformers' own."""

import inspect
import shlex
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForMaskedLM

from spanfill.engine.models.context import context_tokens
from spanfill.engine.models.devices import onnx_graph
from spanfill.engine.models.devices.linear import prefers_int8
from spanfill.engine.models.devices.rotary import rotate
from spanfill.engine.models.modernbert import loader, onnx_span
from spanfill.engine.models.modernbert.layout import Block, first_block
from spanfill.engine.models.modernbert.network import KeysValues, ModernBert, Shape
from spanfill.engine.models.modernbert.onnx_span import OnnxSpanModel
from spanfill.engine.models.modernbert.span import Span, SpanModel
from tests.engine.models.modernbert import tiny

pytestmark = pytest.mark.model
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def base(checkpoint):
    return ModernBert(Shape.of(checkpoint.description), checkpoint.read, CPU, torch.float32)


@pytest.fixture(scope="module")
def context(vocabulary):
    """Longer on each side than the local layers' window."""
    source = inspect.getsource(shlex.shlex.push_source) * 2
    return context_tokens(vocabulary, [source[:500], source[500:900]])


def stock_logits(base, hidden):
    return base.decoder(base.head(hidden, base.linears)).float() + base.decoder_bias


def test_logits_match_transformers(checkpoint, base, context):
    stock = AutoModelForMaskedLM.from_pretrained(checkpoint.folder, dtype=torch.float32)
    expected = stock(input_ids=torch.tensor([context.tokens])).logits[0]
    torch.testing.assert_close(
        stock_logits(base, base.encode(context.tokens)[1]), expected, atol=5e-3, rtol=1e-3
    )


def test_span_rows_over_the_cache_match_the_whole_canvas(base, vocabulary, context):
    """Without an adapter, a span that holds what the context pass saw must reproduce that pass."""
    slots = 24  # the room that a first block gets
    gap = context.gaps[0]
    tokens = [*context.tokens[:gap], *[vocabulary.mask] * slots, *context.tokens[gap + 8 :]]
    encoded, hidden = base.encode(tokens)

    # The cache as it would be with eight masks: the suffix's keys sit further left.
    keys, values = [], []
    for local, key, value in zip(base.shape.is_local, encoded.keys, encoded.values, strict=True):
        moved = rotate(key[:, gap + slots :], base.rotation(torch.tensor([8 - slots]), local))
        keys.append(torch.cat((key[:, : gap + 8], moved), 1))
        values.append(torch.cat((value[:, : gap + 8], value[:, gap + slots :]), 1))
    span = Span(base, context, gap, KeysValues(keys, values))
    block = first_block(context, gap, [], (vocabulary.mask,) * slots, [])
    logits = unadapted(base, vocabulary).logits([(span, [block])])
    expected = stock_logits(base, hidden[gap : gap + slots])
    torch.testing.assert_close(logits[:, :50_000], expected[:, :50_000], atol=2e-2, rtol=1e-3)


def test_blocks_that_share_a_pass_do_not_see_each_other(base, vocabulary, context):
    model, slots, gap = unadapted(base, vocabulary), (vocabulary.mask,) * 4, context.gaps[0]
    encoded = base.encode(context.tokens)[0]
    root = first_block(context, gap, [], slots, [])
    one, other = (Block(tuple(vocabulary.encode(text)), slots, root) for text in ("return x", "if y"))
    together = model.logits([(Span(base, context, gap, encoded), [root, other, one])])
    span = Span(base, context, gap, encoded)
    apart = [model.logits([(span, [block])]) for block in (root, one)]
    torch.testing.assert_close(together[[0, 1, 2, 3, 8, 9, 10, 11]], torch.cat(apart), atol=5e-3, rtol=1e-3)


@pytest.mark.skipif(not prefers_int8(CPU), reason="this CPU never uses int8")
def test_int8_products_are_close_and_each_row_stands_alone():
    generator = torch.Generator().manual_seed(0)
    weight, rows = torch.randn(96, 128, generator=generator), torch.randn(5, 128, generator=generator)
    rows[0] *= 1000
    products = onnx_graph.Int8Products()
    other, linear = products(-weight[:8]), products(weight)
    assert torch.equal(other(rows), -linear(rows)[:, :8]) and not linear(rows * 0).any()
    assert ((linear(rows) - rows @ weight.T).norm(dim=1) / (rows @ weight.T).norm(dim=1)).max() < 0.02
    assert torch.equal(linear(rows)[1:], linear(rows[1:]))


@pytest.mark.skipif(not prefers_int8(CPU), reason="this CPU never uses int8")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_int8_sums_do_not_saturate(sign):
    weight, rows = torch.full((16, 128), float(sign)), torch.ones(4, 128)
    torch.testing.assert_close(onnx_graph.Int8Products()(weight)(rows), rows @ weight.T, atol=0, rtol=0.01)


def unadapted(base, vocabulary):
    end_weight = torch.zeros(base.shape.hidden_size + 1)
    return SpanModel(base, base.linears, base.decoder, end_weight, vocabulary.mask, vocabulary.end_of_span)


def three_passes(model, vocabulary, context):
    """Their log probabilities. The last pass moves the suffix."""
    slots, gap = (vocabulary.mask,) * 4, context.gaps[0]
    root = first_block(context, gap, [], slots, vocabulary.encode(")"))
    short = Block(tuple(vocabulary.encode("self.state")), slots, root)
    long = Block(tuple(vocabulary.encode(" = self.infile + self.state" * 4)), slots, short)
    span = Span(model.base, context, gap, model.base.cache(context.tokens))
    return torch.cat([model.logits([(span, [block])]) for block in (root, short, long)]).log_softmax(-1)


@pytest.mark.parametrize("characters", [60, 400, 900], ids=["inside a window", "one band", "several bands"])
def test_without_rounding_the_graphs_match_torch(monkeypatch, vocabulary, characters):
    def product(graph, rows, _, weight, _scales):
        return graph.op("MatMul", rows, graph.constant(weight))

    for module in (onnx_graph, onnx_span):
        monkeypatch.setattr(module, "quantized", lambda weight: (weight.T.contiguous().numpy(), None))
    monkeypatch.setattr(onnx_graph.OnnxGraph, "_levels", lambda _, rows: (rows, ""))
    monkeypatch.setattr(onnx_graph.OnnxGraph, "_multiplied", product)
    read, source = tiny.random_weights(len(vocabulary.bytes_of)), inspect.getsource(shlex.shlex)[:characters]
    base, context = (
        ModernBert(tiny.SHAPE, read, CPU, torch.float32),
        context_tokens(vocabulary, [source] * 2),
    )
    plain = unadapted(base, vocabulary)
    graphs = OnnxSpanModel(base.shape, read, read, plain.end_weight, plain.mask, plain.end_of_span)
    scores = (three_passes(model, vocabulary, context) for model in (graphs, plain))
    torch.testing.assert_close(*scores, atol=1e-3, rtol=1e-4)


@pytest.mark.skipif(not prefers_int8(CPU), reason="this CPU never uses int8")
def test_int8_follows_float32_at_every_token_with_the_shipped_adapter(checkpoint, vocabulary, monkeypatch):
    monkeypatch.setattr(loader, "choose_dtype", lambda _: torch.float32)
    monkeypatch.setattr(loader, "SpanDenoiser", lambda model, *_: model)
    source = inspect.getsource(shlex.shlex)
    cuts = ([source[at : at + 300], source[at + 300 : at + 500]] for at in (500, 1000, 1500))
    contexts = [context_tokens(vocabulary, pieces) for pieces in cuts]  # one text alone is too noisy
    models = (loader.load_modernbert(checkpoint, "", CPU, allow_int8) for allow_int8 in (True, False))
    scores = [torch.cat([three_passes(model, vocabulary, one) for one in contexts]) for model in models]
    divergences = torch.nn.functional.kl_div(*scores, reduction="none", log_target=True).sum(-1)
    assert divergences.mean() < 0.05 and divergences.max() < 0.5  # nats


@pytest.mark.skipif(not prefers_int8(torch.device("cpu")), reason="needs ONNX Runtime")
def test_building_graphs_imports_no_slow_package():
    program = (
        "import sys, torch; from spanfill.engine.models.supply.probe import random_large_model\n"
        "random_large_model(torch.device('cpu'), 1, int8=True)\n"
        "assert not {'onnx', 'ml_dtypes', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

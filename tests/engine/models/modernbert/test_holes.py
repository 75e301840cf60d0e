"""What is kept from key to key and from line to line. Rows are counted, so the weights can be random."""

import sys
from dataclasses import replace
from unittest import mock

import pytest
import torch

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import MatchFinder
from spanfill.engine.completion.vote import Vote
from spanfill.engine.errors import Cancelled
from spanfill.engine.infill.context import build_canvas
from spanfill.engine.models.devices.linear import prefers_int8
from spanfill.engine.models.interface import FillRequest, ModelInfo, never
from spanfill.engine.models.modernbert import contexts
from spanfill.engine.models.modernbert.denoiser import SpanDenoiser
from spanfill.engine.models.modernbert.holes import SLOTS, HoleOpener
from spanfill.engine.models.modernbert.onnx_span import OnnxSpanModel
from spanfill.engine.syntax.languages import language_for_id
from tests.engine.models.modernbert.tiny import HIDDEN, LAYERS, SHAPE, random_weights

pytestmark = [
    pytest.mark.model,  # for its tokenizer
    pytest.mark.skipif(not prefers_int8(torch.device("cpu")), reason="needs ONNX Runtime"),
]
ABOVE = "".join(f"value_{n} = compute({n}, scale)\n" for n in range(300))


@pytest.fixture(scope="module")
def model(vocabulary):
    read = random_weights(len(vocabulary.bytes_of))
    return OnnxSpanModel(SHAPE, read, read, torch.zeros(HIDDEN + 1), vocabulary.mask, vocabulary.end_of_span)


class Typist:
    def __init__(self, model, vocabulary):
        self.base, self._model = model.base, model
        self.opener = HoleOpener(self, vocabulary)

    def logits(self, work):
        self.rows += sum(len(block.tokens) for _, blocks in work for block in blocks)
        return self._model.logits(work)

    def ask(self, typed, above=ABOVE, below="\nend()\n", cancelled=never, **changes):
        canvas = build_canvas(above + typed, below, language_for_id("python"), 1024)
        request = replace(FillRequest(canvas, context_tokens=1024, time_limit_ms=500), **changes)
        self.rows = 0
        with mock.patch.object(self.base, "begin", wraps=self.base.begin) as context_pass:
            hole = self.opener.open_for(request, True, cancelled)
        self.reused = not context_pass.called
        self.width = sum(hole.tree.span.widths(local=False))
        return self.opener.logits([(hole, [()])]) if request.max_tokens else None


@pytest.fixture
def typist(model, vocabulary):
    return Typist(model, vocabulary)


def test_the_next_key_runs_only_its_new_tokens(typist):
    first = typist.ask("total = su")
    assert torch.equal(typist.ask("total = sum"), first)
    assert typist.rows == 0
    typist.ask("total = sum(")
    assert typist.rows == 1 + SLOTS


def test_a_kept_prediction_follows_a_change_in_the_vote(model, vocabulary):
    def likeliest(denoiser, line):
        vote = Vote(MatchFinder(Hole(line * 5 + "total = ", "\n", "python")))
        canvas = build_canvas("total = ", "\n", language_for_id("python"))
        request = FillRequest(canvas, max_tokens=1, time_limit_ms=10**6, poll=vote.poll)
        return denoiser.fill([request])[0].likeliest_start

    kept, fresh = (SpanDenoiser(model, vocabulary, ModelInfo("tiny", "cpu", "int8")) for _ in range(2))
    before, after = (likeliest(kept, f"total = {name}\n") for name in ("first", "second"))
    assert before != after == likeliest(fresh, "total = second\n")


def test_a_pass_leaves_the_callers_arithmetic_as_it_was(typist):
    typist.ask("x")
    assert sys.float_info.min / 2 > 0


def test_an_asked_request_does_not_depend_on_what_came_before(typist, model, vocabulary):
    expected = Typist(model, vocabulary).ask("a = 1\ntotal = sum(", time_limit_ms=None)
    for typed in ("a =", "a = 1\ntotal", "a = 1\ntotal = sum("):
        typist.ask(typed)
    assert torch.equal(typist.ask("a = 1\ntotal = sum(", time_limit_ms=None), expected)


def test_a_new_place_gets_a_narrow_window_until_the_wide_one_is_encoded(typist):
    typist.ask("x")
    assert typist.width < 220
    typist.ask("x", max_tokens=0)
    typist.ask("x")
    assert (typist.reused, typist.width > 900) == (True, True)


@pytest.mark.parametrize(
    ("change", "served"),
    [
        ({}, True),
        ({"above": ABOVE.replace("value_295", "other")}, False),
        ({"below": "\nstop()\n"}, False),
    ],
)
def test_the_next_line_is_served_from_this_one_unless_more_has_changed(typist, change, served):
    typist.ask("", max_tokens=0)
    typist.ask("a = 1\n\nb", **change)
    assert (typist.reused, typist.width > 900) == (served, served)


def test_a_cancelled_context_pass_goes_on_where_it_stopped(typist, model, vocabulary):
    answers = iter([False] * LAYERS + [True])
    with pytest.raises(Cancelled):
        typist.ask("x", cancelled=lambda: next(answers), time_limit_ms=None)
    answers = iter([False, False])  # before it opens, and before the one layer that is left
    resumed = typist.ask("x", cancelled=lambda: next(answers), time_limit_ms=None)
    assert torch.equal(resumed, Typist(model, vocabulary).ask("x", time_limit_ms=None))


def test_memory_is_bounded_and_other_work_leaves_the_cursor_its_context(typist, monkeypatch):
    monkeypatch.setattr(contexts, "_MOST_BYTES", 1)
    typist.ask("x")
    for above in ("a = 1\n", "b = 2\n", "a = 1\n"):
        typist.ask("y", above, time_limit_ms=None)
        assert not typist.reused
    typist.ask("x =")
    assert typist.reused


def test_a_context_at_the_end_of_a_file_holds_no_more_than_it_counts(model, vocabulary):
    canvas = build_canvas(ABOVE + "x", "\n", language_for_id("python"), 384)
    context = contexts.ContextStore(model.base, vocabulary).exact(canvas, 384, never)
    assert sum(part.untyped_storage().nbytes() for layer in context.layers for part in layer) == context.size


def test_a_hole_may_have_nothing_on_either_side(typist):
    assert typist.ask("", above="", below="").isfinite().all()

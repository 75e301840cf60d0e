"""SmolLM2-135M-Instruct, in the form that this machine runs."""

import functools
from dataclasses import replace

import pytest
import torch

from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import MatchFinder
from spanfill.engine.completion.vote import Vote
from spanfill.engine.edits.rewrite import Rewrite
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.causal.partner import load_partner
from spanfill.engine.models.devices.linear import prefers_int8
from spanfill.engine.models.interface import (
    Canvas,
    ChatMessage,
    ChatRequest,
    ConsultRequest,
    CutOff,
    DraftFrame,
    FillRequest,
    Passage,
)
from spanfill.engine.models.supply import self_check
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.families import require_causal
from spanfill.engine.models.supply.partnering import PartneredDenoiser
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.text.edits import apply_edits
from tests.scripted import ScriptedDenoiser

pytestmark = pytest.mark.model
POINT = "class Point:\n    def __init__(self, x, y, width):\n        self.x = x\n        self.y = y\n"


@pytest.fixture(scope="module")
def partner():
    return load_partner(
        Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", vet=require_causal), torch.device("cpu")
    )


def test_distilgpt2_serves_through_transformers_even_past_its_last_position():
    other = load_partner(Checkpoint("distilbert/distilgpt2", vet=require_causal), torch.device("cpu"))
    canvas = Canvas("", "The President of the United", "", "\n")
    right, wrong = other.consult(ConsultRequest(canvas, (" States", " Spoons"), max_tokens=0))
    assert right.score.tokens[0][2] > -0.5 and wrong.score.tokens[0][2] < -5
    assert other.consult(ConsultRequest(canvas, (" a" * 1030,), max_tokens=0))[0].score.log_probability < 0


def test_it_passes_the_self_check(partner):
    assert self_check.check(partner, as_partner=True).passed


@pytest.mark.skipif(not prefers_int8(torch.device("cpu")), reason="this CPU never uses int8")
def test_int8_stays_within_the_self_checks_bound_and_six_bits_do_not(partner, monkeypatch):
    def scores(allow_int8):
        return self_check.passage_scores(
            load_partner(Checkpoint(partner.name), torch.device("cpu"), allow_int8)
        )

    monkeypatch.setattr("spanfill.engine.models.devices.hardware.cpu_has", lambda *_: False)  # no bf16
    exact, rounded = scores(allow_int8=False), self_check.passage_scores(partner)
    monkeypatch.setattr("spanfill.engine.models.devices.onnx_graph.LARGEST_LEVEL", 31)
    errors = [self_check.rounding_error(form, exact) for form in (rounded, scores(allow_int8=True))]
    assert errors[0] < self_check.MOST_ROUNDING_ERROR < errors[1]


@pytest.mark.parametrize("typed", ["", "        ", "        self.wid", "        self.width = "])
def test_it_writes_the_same_line_wherever_the_cursor_is(partner, typed):
    (own,) = partner.consult(ConsultRequest(Canvas(POINT, typed, "", "\n"), ()))
    assert (typed + own.text, own.is_own) == ("        self.width = width", True)
    assert own.score.log_probability > -1


def test_the_code_below_tells_between_texts(partner):
    canvas = Canvas("def total(prices):\n", "    ", "", "\n        amount += price\n    return amount\n")
    right, wrong = partner.consult(ConsultRequest(canvas, ("for price in prices:", "return 0"), max_tokens=0))
    assert right.lead_in > wrong.lead_in + 5


def test_it_finishes_a_line_whose_start_only_the_code_below_gives_away(partner):
    canvas = Canvas("def mean(values):\n", "    ", "", "\n    return added / len(values)\n")
    (alone,) = partner.consult(ConsultRequest(canvas, ()))
    given, *others = partner.consult(ConsultRequest(canvas, ("added = values",)))
    assert not alone.text.startswith("added") and not given.is_own
    own = {one.text for one in others if one.is_own}
    assert alone.text in own
    assert own & {"added = sum(values)", "added = 0"}  # the processor's int8 rounding decides which


def test_it_rewrites_prose(partner):
    text, language = "# Notes\r\n\r\nThe cat sat on the mat.\r\n", language_for_id("md")
    mend = functools.partial(Repairer(None, Settings()).repair, language=language)
    edit = Rewrite(text, 11, len(text), "replace cat with dog", language).edit(
        PartneredDenoiser(ScriptedDenoiser(), partner), mend
    )
    assert apply_edits(text, [edit]) == text.replace("cat", "dog")


def test_a_draft_that_reaches_its_limit_is_cut_off(partner):
    messages = (ChatMessage("user", "Write a function that sorts a list."),)
    with pytest.raises(CutOff):
        partner.chat(ChatRequest(messages, 4, draft=DraftFrame("```python", "\n```")))


@pytest.mark.parametrize("typed", ["", "        ", "        self.wid"])
def test_it_writes_a_block_up_to_the_code_below(partner, typed):
    above = POINT.replace("width", "width, height, depth")
    canvas = Canvas(above, typed, "", "\n        self.depth = depth\n")
    block = partner.write(FillRequest(canvas, max_lines=12, min_probability=0.01))
    assert typed + block.text == "        self.width = width\n        self.height = height"
    assert block.finished and block.marks[-1][0] == len(block.text)


def test_passages_and_the_vote_each_give_it_a_name_that_it_could_not_know(partner):
    known, typed = "quota = ledger.spare_quota(tenant)\n", "quota = ledger."
    canvas = Canvas("import ledger\n", typed, "", "\n", path="app.py", line_comment="#")
    vote = Vote(MatchFinder(Hole(f"{known}pass\n" * 3 + typed, "\n", "python")))
    alone, voted = (partner.write(FillRequest(canvas, max_lines=1, poll=poll)) for poll in (None, vote.poll))
    assert alone.text != voted.text == "spare_quota(tenant)"
    blind, informed = (
        partner.consult(ConsultRequest(replace(canvas, passages=passages), (voted.text,), max_tokens=0))[0]
        for passages in ((), (Passage("billing.py", known),))
    )
    assert informed.score.log_probability > blind.score.log_probability + 10

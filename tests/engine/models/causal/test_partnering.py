"""Which partner sits beside the denoiser, and who waits for it."""

import threading
from types import SimpleNamespace

import pytest
import torch

from spanfill.engine.errors import InputError, ModelError
from spanfill.engine.models.interface import (
    Canvas,
    ChatMessage,
    ChatRequest,
    ConsultRequest,
    DraftFrame,
    FillRequest,
    ModelChoice,
    Opinion,
    OutOfMemory,
    Score,
    never,
    no_progress,
)
from spanfill.engine.models.supply import capacity, ladder, loader, self_check
from spanfill.engine.models.supply.catalog import CODER, SMALL_CODER, SMOL
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.consent import record_answer
from spanfill.engine.models.supply.download import DownloadRefused
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.models.supply.partnering import PartneredDenoiser
from spanfill.engine.resident.host import Host, Runtime
from spanfill.engine.resident.wire import Call
from tests.engine.models.causal import toy
from tests.engine.models.test_auto import sound
from tests.scripted import ScriptedDenoiser

CANVAS = Canvas("", "x = ", "", "\n")


def scripted_partner(name, is_sound=True):
    def consult(request, cancelled=never):
        return [Opinion(sound(request)[0] if is_sound else "?", Score(-0.1), -2.0, is_own=True)]

    return SimpleNamespace(
        memory_bytes=0, name=name, can_chat=True, consult=consult, chat=lambda *_: "a draft"
    )


class Supply:
    """The hub and the disk."""

    def __init__(self, monkeypatch):
        self.on_disk, self.faults, self.unsound = set(), {}, set()
        self.fetches, self.notices, self.may_load = [], [], threading.Event()
        self.may_load.set()
        monkeypatch.setattr(ladder, "is_downloaded", lambda known: known.name in self.on_disk)
        monkeypatch.setattr(ladder, "release_memory", lambda: None)

    def start(self, partners=(SMALL_CODER, SMOL), wait=True):
        partner = ladder.Ladder(partners, "cpu", self._load, self._hear, is_partner=True)
        if wait:
            partner.wait()
        return PartneredDenoiser(ScriptedDenoiser("1"), partner)

    def _load(self, name):
        if name not in self.on_disk:
            self.fetches.append(name)
            if name in self.faults:
                raise self.faults[name](f"cannot download {name}")
            self.on_disk.add(name)
        self.may_load.wait()
        return scripted_partner(name, name not in self.unsound)

    def _hear(self, stage, message, fraction):
        self.notices += [message] * (stage == "notice")


@pytest.fixture
def supply(monkeypatch):
    return Supply(monkeypatch)


def test_a_refused_fetch_steps_down_and_is_told_and_tried_once(supply):
    supply.faults = {SMALL_CODER.name: DownloadRefused}
    assert [supply.start().info.partner for _ in range(2)] == [SMOL.name] * 2
    assert supply.fetches == [SMALL_CODER.name, SMOL.name]
    assert supply.notices == ["using the partner smollm2-360m, because cannot download qwen2.5-coder-0.5b"]
    supply.on_disk.add(SMALL_CODER.name)  # as after `spanfill models pull`
    assert supply.start().info.partner == SMALL_CODER.name


def test_an_outage_does_not_bar_a_partner(supply):
    supply.faults = {SMALL_CODER.name: ModelError}
    assert supply.start().info.partner == SMOL.name
    supply.faults = {}
    assert supply.start().info.partner == SMALL_CODER.name


def test_a_partner_that_runs_out_of_memory_gives_way_to_the_next(supply):
    def exhausted(*_):
        raise OutOfMemory("it ran out of memory")

    denoiser = supply.start()
    denoiser.partner.serving.consult = exhausted
    supply.may_load.clear()
    with pytest.raises(ModelError, match="no partner"):
        denoiser.consult(ConsultRequest(CANVAS, ()))
    assert denoiser.fill([FillRequest(CANVAS)]) and denoiser.info.partner_is_coming
    supply.may_load.set()
    denoiser.partner.wait()
    assert supply.notices == ["using the partner smollm2-360m, because it ran out of memory"]


@pytest.mark.parametrize(("error", "forms"), [(0.1, [False, True, True]), (0.5, [False, True, False, False])])
def test_a_partner_that_int8_damages_runs_unquantized_and_is_compared_once(
    monkeypatch, tmp_path, error, forms
):
    def load(checkpoint, device, allow_int8=True):
        loaded.append(allow_int8)
        return allow_int8

    loaded, heard = [], []
    toy.write(tmp_path, "llama")
    monkeypatch.setattr(loader, "load_partner", load)
    monkeypatch.setattr(loader, "runs_in_int8", lambda *_: True)
    monkeypatch.setattr(loader, "release_memory", lambda: None)
    monkeypatch.setattr(self_check, "passage_scores", lambda is_int8: [-1 - error * is_int8] * 3)
    arguments = (Checkpoint(str(tmp_path)), torch.device("cpu"), lambda stage, *_: heard.append(stage))
    assert [loader._build_partner(*arguments) for _ in range(2)] == [forms[-1]] * 2
    assert loaded == forms and heard.count("notice") == (not forms[-1])


def test_with_no_sound_partner_the_denoiser_serves_alone(supply):
    supply.faults, supply.unsound = {SMALL_CODER.name: DownloadRefused}, {SMOL.name}
    denoisers = [supply.start(), supply.start()]
    assert [denoiser.info.partner for denoiser in denoisers] == ["", ""]
    (notice,) = supply.notices
    assert notice.startswith("using no partner") and "smollm2-360m failed its self-check" in notice
    with pytest.raises(ModelError, match="no partner"):
        denoisers[0].consult(ConsultRequest(CANVAS, ()))


def test_a_large_partner_waits_for_consent(supply):
    denoiser = supply.start((CODER, SMALL_CODER))
    assert (denoiser.info.partner, denoiser.info.offer, supply.fetches) == (
        SMALL_CODER.name,
        CODER.name,
        [SMALL_CODER.name],
    )
    record_answer(CODER, True)
    denoiser.fill([FillRequest(CANVAS)])
    denoiser.partner.wait()
    assert (denoiser.info.partner, denoiser.info.offer) == (CODER.name, "")


def test_an_editor_is_served_while_the_partner_loads_and_a_batch_waits(supply, monkeypatch):
    supply.may_load.clear()
    runtime = Runtime()
    monkeypatch.setattr(runtime, "load", lambda *_: supply.start(wait=False))
    host, choice = Host(runtime), ModelChoice(partner="auto")
    reply = host.answer(Call(choice, requests=(FillRequest(CANVAS),)), no_progress, never)
    assert (reply.results[0].candidates[0].text, reply.info.partner) == ("1", "")
    reply = host.answer(Call(choice, awaits_partner=True), lambda *_: supply.may_load.set(), never)
    assert reply.info.partner == SMALL_CODER.name


@pytest.mark.parametrize(
    ("device", "gigabytes", "best"),
    [
        ("cpu", 64, [SMALL_CODER]),
        ("cpu", 6, [SMOL]),
        ("cpu", 4, []),
        ("mps", 32, [CODER]),
        ("mps", 8, [SMALL_CODER]),
    ],
)
def test_the_partner_is_as_large_as_the_machine_can_carry(monkeypatch, device, gigabytes, best):
    monkeypatch.setattr(capacity, "total_memory", lambda _: gigabytes * 10**9)
    monkeypatch.setattr(capacity, "prefers_int8", lambda _: True)
    assert capacity.preferred_partners(torch.device(device))[:1] == best


def test_named_models_and_partners_are_loaded_once_and_never_stood_in_for(untrained, tmp_path):
    model, partner = str(untrained("dream")), tmp_path / "partner"
    toy.write(partner, "llama")
    alone = load_denoiser(ModelChoice(model, partner="auto"))
    both, again = (load_denoiser(ModelChoice(model, partner=str(partner))) for _ in range(2))
    assert (alone.info.partner, both.info.partner) == ("", str(partner))
    assert both.denoiser is alone and both.partner is again.partner
    with pytest.raises(ModelError, match="cannot be a partner"):
        load_denoiser(ModelChoice(model, partner=model))
    with pytest.raises(ModelError, match="give it as `partner`"):
        load_denoiser(ModelChoice(str(partner)))


def test_the_partner_writes_drafts_but_answers_no_chat_that_was_put_to_the_model():
    denoiser = PartneredDenoiser(ScriptedDenoiser(), scripted_partner("tuned"))
    messages = (ChatMessage("user", "hello"),)
    assert denoiser.info.can_draft and not denoiser.info.can_chat
    assert denoiser.chat(ChatRequest(messages, draft=DraftFrame("", "."))) == "a draft"
    with pytest.raises(InputError, match="cannot chat"):
        denoiser.chat(ChatRequest(messages))

"""A stand-in server as the partner, beside a scripted denoiser."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from spanfill.engine import denoisers
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.trail import Trail
from spanfill.engine.errors import ModelError
from spanfill.engine.files.settings import Settings, load_settings
from spanfill.engine.models.interface import Canvas, ConsultRequest, FillRequest, Passage
from tests.http_server.test_endpoint_servers import listing, ollama, vllm
from tests.scripted import PartneredDenoiser, ScriptedDenoiser, TokenDenoiser

BODY = ("rows", " =", " fetch", "()\n", "    return", " rows", "\n")
HOLE = Hole("def load():\n    ", "\n\n\nprint(load())\n", "python", path=Path("/home/me/app/a.py"))
CANVAS = Canvas("def load():\n", "    ", "", "\n\n\nprint(load())\n", path="a.py", line_comment="#")


def llama_cpp(*tokens, chance=0.99):
    measured = ([{"token": token, "logprob": math.log(chance)}] for token in tokens)
    events = [
        {"content": one[0]["token"], "stop": False, "completion_probabilities": one} for one in measured
    ]
    return {"/v1/models": listing("big", "llamacpp"), "/infill": [*events, {"content": "", "stop": True}]}


@pytest.fixture
def pair(routed, monkeypatch):
    def start(routes, local=None, model="", **options):
        url, asked = routed(routes)
        monkeypatch.setattr(denoisers, "_open_hosted", lambda *_: local or ScriptedDenoiser())
        settings = Settings(partner=url, partner_model=model, time_limit_ms=0)
        return denoisers.open_denoiser(settings, **options), settings, asked

    return start


@pytest.mark.parametrize("explicit", [False, True])
def test_the_server_supplies_a_block_that_ends_at_the_code_below(pair, explicit):
    routes = llama_cpp(*BODY, "\n\n", "print", "(load())", "\n", "more")
    denoiser, settings, _ = pair(routes, TokenDenoiser("rows", " =", (" fetch", 0.8), "()"))
    done = Completer(denoiser, settings).complete(replace(HOLE, explicit=explicit))
    assert (done.text, done.show) == ("rows = fetch()\n    return rows", True)
    assert denoiser.info.partner == f"big at {settings.partner}"


def test_a_key_inside_a_line_is_answered_without_the_server(pair):
    denoiser, settings, asked = pair(llama_cpp(*BODY), TokenDenoiser(" fetch", "()"))
    asked.clear()
    done = Completer(denoiser, settings).complete(replace(HOLE, prefix=f"{HOLE.prefix}rows ="))
    assert (done.text, asked) == (" fetch()", [])


def test_marks_follow_the_tokens_and_preparing_asks_for_one(pair):
    denoiser, _, asked = pair(llama_cpp(*BODY, chance=0.5))
    block = denoiser.write(FillRequest(CANVAS))
    halvings = [(size, round(value / math.log(0.5))) for size, value in block.marks]
    assert halvings == [(4, 1), (6, 2), (12, 3), (14, 4), (15, 4), (25, 5), (30, 6)]
    unlikely = denoiser.write(FillRequest(CANVAS, min_probability=0.3))
    assert (unlikely.text, unlikely.finished) == ("rows =", False)
    denoiser.write(FillRequest(CANVAS, max_tokens=0))
    assert asked[-1][1]["n_predict"] == 1


def test_lines_are_judged_by_how_far_the_servers_own_agrees(pair):
    denoiser, _, _ = pair(llama_cpp("f", "(a", ", b", ")", "\n", chance=0.9))
    near, far, own = denoiser.consult(ConsultRequest(replace(CANVAS, tail=")"), ("f(a, c", "other(a, c")))
    assert (own.text, own.is_own, own.score.log_probability) == (
        "f(a, b",
        True,
        pytest.approx(math.log(0.9**5)),
    )
    assert own.score.log_probability > near.score.log_probability > far.score.log_probability


def test_a_server_that_writes_nothing_has_no_say(pair):
    denoiser, _, _ = pair(llama_cpp())
    assert denoiser.consult(ConsultRequest(CANVAS, ("rows = []",))) == []


def test_passages_go_in_the_form_that_the_server_and_its_model_take(pair):
    def sent(routes, model=""):
        denoiser, _, asked = pair(routes, model=model)
        denoiser.write(FillRequest(replace(CANVAS, passages=(Passage("b.py", "x = 1"),))))
        return asked[-1][1]

    hole = f"<|fim_prefix|>def load():\n    <|fim_suffix|>{CANVAS.suffix}<|fim_middle|>"
    qwen = f"<|repo_name|>project\n<|file_sep|>b.py\nx = 1\n<|file_sep|>a.py\n{hole}"
    templated = {"/api/show": {"template": "<|fim_prefix|>{{ .Prompt }}<|fim_suffix|>{{ .Suffix }}"}}
    assert sent(vllm("Qwen2.5-Coder", "<|fim_suffix|>"))["prompt"] == qwen
    assert sent(ollama() | templated, "qwen2.5-coder")["prompt"] == qwen
    assert sent(ollama())["prompt"] == "# b.py\nx = 1\n\n# a.py\ndef load():\n    "
    assert sent(llama_cpp("1"))["input_extra"] == [{"filename": "b.py", "text": "x = 1\n"}]


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("is_above", [False, True])
def test_no_secret_of_the_file_leaves_in_a_passage_or_a_guess(pair, explicit, is_above):
    far, gap = 'def reconnect(warehouse):\n    warehouse.login("ops", "tiger")\n', "pass\n" * 2000
    near = 'DB_PASS = "lion"\ndef reconnect_all(warehouse):\n    '
    hole = replace(HOLE, prefix=(far + gap) * is_above + near, suffix="\n" + (gap + far) * (not is_above))
    hole, trail, local = (
        replace(hole, explicit=explicit),
        Trail(),
        TokenDenoiser(("warehouse", 0.8), '.x("tiger")'),
    )
    Completer(earlier := PartneredDenoiser(), Settings(), trail).prepare_partner(hole)
    assert "tiger" in str(earlier.wrote[0].canvas.passages)  # the settings then change

    denoiser, settings, asked = pair(llama_cpp(*BODY, chance=0.6), local)
    completer = Completer(denoiser, settings, trail)
    completer.prepare_partner(hole)
    completer.complete(hole)
    assert "warehouse.login(" in str(asked[-1][1]["input_extra"])
    assert not any(word in str(asked) for word in ("tiger", "lion", "home"))
    assert "lion" in local.requests[0].canvas.prefix


def test_without_its_server_a_command_stops_and_an_editor_goes_on(pair):
    routes, notices = {"/v1/models": (503, {"error": "loading"})}, []
    with pytest.raises(ModelError, match="503 loading"):
        pair(routes)
    options = {"await_partner": False, "progress": lambda _, message, __: notices.append(message)}
    denoiser, settings, _ = pair(routes, TokenDenoiser("rows", " =", " fetch", "()"), **options)
    assert Completer(denoiser, settings).complete(HOLE).text == "rows = fetch()"
    assert "without the partner" in notices[0]
    routes.update(llama_cpp(*BODY))
    assert "\n" in Completer(denoiser, settings).complete(HOLE).text


def test_a_server_without_probabilities_is_refused(pair):
    denoiser, _, _ = pair(llama_cpp() | {"/infill": [{"content": "rows", "stop": True}]})
    with pytest.raises(ModelError, match="no log probabilities"):
        denoiser.write(FillRequest(CANVAS))


def test_a_project_cannot_name_the_server_or_its_model(tmp_path):
    (tmp_path / "spanfill.toml").write_text('partner = "http://127.0.0.1:1"\npartner_model = "big"\n')
    settings, problems = load_settings(tmp_path)
    assert (settings.partner, settings.partner_model, len(problems)) == ("auto", "", 2)

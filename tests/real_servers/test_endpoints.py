"""The `endpoint` setting against the real programs."""

import math
from dataclasses import replace

import pytest
import torch
import transformers

from spanfill.cli.main import main
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.denoisers import open_denoiser
from spanfill.engine.errors import Cancelled, ModelError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import (
    Canvas,
    ChatMessage,
    ChatRequest,
    CutOff,
    DraftFrame,
    FillRequest,
    Passage,
)
from spanfill.engine.models.supply import self_check
from tests.engine.resident.support import wait_until
from tests.real_servers.conftest import free_port

ADD = "def add(a, b):\n    return a + b\n\n\ndef multiply(a, b):\n"
LINE = FillRequest(Canvas(ADD, "    return ", "", "\n"), max_lines=1)
CACHE_NOISE = 0.15  # nats by which two runs of a server differ, when one reads its prompt from the cache


def opened(client, model="", notices=None, path=""):
    settings = Settings(endpoint=f"{client.base_url}{path}", endpoint_model=model)
    return open_denoiser(settings, lambda _, message, __: notices is None or notices.append(message))


def written(denoiser, request):
    (candidate,) = denoiser.fill([request])[0].candidates
    return candidate


@pytest.fixture(params=["llama.cpp", "Ollama"])
def server(request):
    """Gives the client and the name for a kind of model."""
    if request.param == "Ollama":
        return lambda kind: (request.getfixturevalue("ollama"), kind)
    return lambda kind: (request.getfixturevalue("llama_cpp")(kind), f"{kind}.gguf")


def raw(client, model, prompt, tokens):
    """The text and log probability for a prompt that the server takes as it stands."""
    if model.endswith(".gguf"):
        body = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "n_probs": 1}
        reply = client.post("/completion", json=body).json()
        return reply["content"], sum(one["logprob"] for one in reply["completion_probabilities"])
    options = {"num_predict": tokens, "temperature": 0, "repeat_penalty": 1, "stop": []}
    body = {"model": model, "prompt": prompt, "raw": True, "options": options, "logprobs": True}
    reply = client.post("/api/generate", json={**body, "stream": False}).json()
    return reply["response"], sum(one["logprob"] for one in reply["logprobs"])


@pytest.fixture(scope="session")
def reference(checkpoint):
    """The chance of a text and any line break after a prompt, by the original weights."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    breaks = [number for token, number in tokenizer.get_vocab().items() if token.startswith("Ċ")]

    @torch.inference_mode()
    def chance(prompt, text):
        before, ids = tokenizer.encode(prompt), tokenizer.encode(text)
        rows = model(torch.tensor([before + ids])).logits[0, len(before) - 1 :].softmax(-1)
        return float(rows[range(len(ids)), ids].prod() * rows[-1, breaks].sum())

    return chance


def test_the_hole_reaches_the_model_between_its_marks(server):
    (client, model), notices, seen = server("marked"), [], set()
    denoiser = opened(client, model, notices)
    for suffix in ("\nprint(größe)\n", "\nimport this\nraise SystemExit(1)\n"):
        candidate = written(denoiser, FillRequest(Canvas("# é\n", "x = f(", ")", suffix), max_tokens=3))
        text, value = raw(client, model, f"<|fim_prefix|># é\nx = f(<|fim_suffix|>){suffix}<|fim_middle|>", 3)
        assert (candidate.text, candidate.log_probability) == (text, pytest.approx(value, abs=CACHE_NOISE))
        seen.add((text, round(value, 1)))
    assert (len(seen), notices) == (2, [])


def test_a_model_that_cannot_infill_writes_one_measured_line_and_says_so_once(server, reference):
    notices = []
    denoiser = opened(*server("plain"), notices)
    first, second = (written(denoiser, replace(LINE, max_lines=lines)) for lines in (1, None))
    assert (first.text, first.finished, second.text) == ("a * b", True, "a * b")
    wanted = reference(f"{ADD}    return", " a * b")
    assert math.exp(first.log_probability) == pytest.approx(wanted, abs=0.05)
    assert ["cannot fill in the middle" in notice for notice in notices] == [True]


def test_a_sure_line_is_shown_and_a_guess_is_not(server):
    completer = Completer(opened(*server("plain")), Settings(time_limit_ms=0))
    ages = "def get_age(self):\n    return self.age\n\n\ndef get_name(self):\n    return "
    sure, guess = (completer.complete(Hole(text, "\n", "python")) for text in (ages, "x = "))
    assert (sure.text, sure.show, guess.show) == ("self.name", True, False)


def test_a_model_that_is_not_served_is_named(server):
    with pytest.raises(ModelError, match="no-such-model"):
        opened(server("plain")[0], "no-such-model").fill([LINE])


def test_a_rewrite_by_the_chat_route(server, tmp_path, monkeypatch):
    client, model = server("plain")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "spanfill").mkdir()
    settings = f'endpoint = "{client.base_url}"\nendpoint_model = "{model}"\n'
    (tmp_path / "spanfill/spanfill.toml").write_text(settings)
    (file := tmp_path / "a.py").write_text("def add(a, b):\n    return a + b\n")
    assert main(["edit", str(file), "--lines", "1:2", "add a docstring", "--write"]) == 0
    assert '"""' in file.read_text()
    essay = ChatRequest((ChatMessage("user", "Write an essay."),), 4, draft=DraftFrame("", ""))
    with pytest.raises(CutOff):
        opened(client, model).chat(essay)


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/completions", "/infill"])
def test_llama_cpp_infills_whichever_url_is_given(llama_cpp, path):
    client, request = llama_cpp("marked"), replace(LINE, max_lines=None, max_tokens=2)
    denoiser = opened(client, path=path)
    text, _ = raw(client, "marked.gguf", f"<|fim_prefix|>{ADD}    return <|fim_suffix|>\n<|fim_middle|>", 2)
    assert (denoiser.info.name, written(denoiser, request).text) == ("marked.gguf", text)


def test_a_cancel_frees_llama_cpp(llama_cpp):
    client = llama_cpp("marked", "--ignore-eos", "--parallel", 1)

    def slot():
        return client.get("/slots").json()[0]

    with pytest.raises(Cancelled):
        opened(client).fill([replace(LINE, max_lines=None, max_tokens=3000)], lambda: slot()["is_processing"])
    wait_until(lambda: not slot()["is_processing"])
    assert slot()["next_token"][0]["n_decoded"] < 1000


def test_llama_cpp_with_a_key_and_an_alias(llama_cpp, monkeypatch):
    client = llama_cpp("plain", "--api-key", "sesame", "--alias", "coder")
    with pytest.raises(ModelError, match=r"401.*SPANFILL_ENDPOINT_KEY"):
        opened(client, "coder").fill([LINE])
    monkeypatch.setenv("SPANFILL_ENDPOINT_KEY", "sesame")
    assert written(opened(client, "coder"), LINE).text == "a * b"


@pytest.mark.parametrize("path", ["", "/v1", "/api/generate"])
def test_ollama_infills_by_its_template(ollama, path):
    denoiser = opened(ollama, path=path)
    below = "\n\n\ndef zorble_area(width, height):\n    return width * height\n"
    candidate = written(denoiser, FillRequest(Canvas("", "area = zorble", "", below), max_lines=1))
    assert (denoiser.info.name, candidate.text[:6]) == ("inserting:latest", "_area(")


def test_ollama_writes_no_prose_at_either_end_of_a_file(ollama):
    denoiser = opened(ollama, "inserting")
    assert written(denoiser, FillRequest(Canvas(ADD, "    return", "", ""), max_lines=1)).text == " a * b"
    at_start = written(denoiser, FillRequest(Canvas("", "", "", "import os"), max_tokens=2))
    assert at_start.text == raw(ollama, "inserting", "import os\n\n\n", 2)[0]


def test_ollama_loads_its_model_though_every_keystroke_hangs_up(ollama):
    def loaded():
        return [model["name"] for model in ollama.get("/api/ps").json()["models"]]

    ollama.post("/api/generate", json={"model": "inserting", "keep_alive": 0})
    wait_until(lambda: "inserting:latest" not in loaded())
    denoiser = opened(ollama, "inserting")
    denoiser.fill([replace(LINE, time_limit_ms=150)])
    wait_until(lambda: denoiser.fill([replace(LINE, time_limit_ms=150)]) and "inserting:latest" in loaded())
    assert written(denoiser, LINE).log_probability < 0


def test_ollama_is_never_asked_for_a_model_on_another_host_unless_it_is_named(ollama):
    elsewhere = {"from": "big", "remote_host": f"http://127.0.0.1:{free_port()}", "stream": False}
    body = {"model": "big:1t-cloud", "info": {"capabilities": ["completion", "insert"]}, **elsewhere}
    ollama.post("/api/create", json=body).raise_for_status()
    assert "big:1t-cloud" in ollama.get("/api/tags").text
    assert opened(ollama).info.name == "inserting:latest"


def partnered(client, model):
    return Settings("modernbert-base", partner=str(client.base_url), partner_model=model, resident=False)


def test_a_server_as_the_partner_writes_a_block_that_is_shown(server):
    settings = replace(partnered(*server("plain")), time_limit_ms=0)
    denoiser = open_denoiser(settings)
    loads = "".join(
        f"def load_{name}(path):\n    with open(path) as file:\n        {name} = json.load(file)\n"
        f"    return {name}\n\n\n"
        for name in ("users", "orders", "prices")
    )
    hole = Hole(f"import json\n\n\n{loads}def load_items(path):\n    ", "\n\n\nmain()\n", "python")
    for one in (hole, replace(hole, explicit=True)):
        done = Completer(denoiser, settings).complete(one)
        assert done.show and done.text.startswith("with open(path) as file:\n        items = json.load(file)")
    assert self_check.check(denoiser, as_partner=True).passed


def test_a_partners_marks_are_the_models_own_probabilities(server, reference):
    block = open_denoiser(partnered(*server("plain"))).write(replace(LINE, max_lines=12))
    assert (block.text, block.finished, [size for size, _ in block.marks]) == ("a * b", True, [1, 3, 5])
    wanted = reference(f"{ADD}    return", " a * b")
    assert math.exp(block.log_probability) == pytest.approx(wanted, abs=0.05)


def test_a_partners_passages_reach_the_model(server):
    denoiser, canvas = open_denoiser(partnered(*server("marked"))), replace(LINE.canvas, path="a.py")
    values = {
        denoiser.write(FillRequest(replace(canvas, passages=(Passage("b.py", text),)), max_tokens=3)).marks[
            -1
        ][1]
        for text in ("import os", "SELECT name FROM users WHERE age > 30;" * 3)
    }
    assert max(values) - min(values) > CACHE_NOISE

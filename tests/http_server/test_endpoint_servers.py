"""Each kind of server gets a hole in its own way. These stand-ins answer as the servers' sources do.

`make test-servers` runs the real llama.cpp and Ollama.
"""

import math
from dataclasses import replace

import pytest

from spanfill.engine.errors import ModelError
from spanfill.engine.models.endpoint import EndpointDenoiser
from spanfill.engine.models.interface import Canvas, FillRequest
from tests.engine.resident.support import wait_until

HOLE = FillRequest(Canvas("import os\n", "x = f(", ")", "\nprint(x)\n"), max_lines=1)
ABOVE, BELOW = "import os\nx = f(", ")\nprint(x)\n"
QWEN = f"<|fim_prefix|>{ABOVE}<|fim_suffix|>{BELOW}<|fim_middle|>"
HALF = math.log(0.5)


@pytest.fixture
def connect(routed):
    def start(routes, model=""):
        (url, asked), notices = routed(routes), []
        return EndpointDenoiser(url, model, lambda _, message, __: notices.append(message)), asked, notices

    return start


def written(denoiser, request=HOLE):
    (candidate,) = denoiser.fill([request])[0].candidates
    return candidate.text, round(math.exp(candidate.log_probability), 3)


def listing(name, owner, **more):
    return {"data": [{"id": name, "owned_by": owner, **more}]}


def completion(body, counted=("prompt",)):
    logprobs = {"tokens": ["1", "\n"], "token_logprobs": [HALF, HALF]}
    words = sum(len(body.get(field, "").split()) for field in counted)
    choice = {"text": "1", "finish_reason": "stop", "logprobs": logprobs}
    return {"choices": [choice], "usage": {"prompt_tokens": words or 7}}


def without_suffix(body):
    if "suffix" in body or len(body.get("stop", ())) > 4:
        return 400, {"error": {"message": "not taken"}}
    return completion(body)


def vllm(root="", token=None):
    return {
        "/v1/models": listing("coder", "vllm", root=root),
        "/tokenize": lambda body: {"tokens": [1] if body["prompt"] == token else [1, 2, 3]},
        "/v1/completions": without_suffix,
    }


@pytest.mark.parametrize(
    ("routes", "prompt"),
    [
        (vllm(token="<|fim_suffix|>"), QWEN),
        (vllm("Qwen/Qwen2.5-Coder-7B", "<fim_suffix>"), QWEN.replace("|", "")),
        (vllm(token="<｜fim▁hole｜>"), f"<｜fim▁begin｜>{ABOVE}<｜fim▁hole｜>{BELOW}<｜fim▁end｜>"),
        (vllm("codellama/CodeLlama-7b-hf"), f"<PRE> {ABOVE} <SUF>{BELOW} <MID>"),
        (vllm("mistralai/Codestral-22B-v0.1"), f"[SUFFIX]{BELOW}[PREFIX]{ABOVE}"),
    ],
)
def test_vllm_gets_the_hole_in_its_models_marks(connect, routes, prompt):
    denoiser, asked, notices = connect(routes)
    assert written(denoiser) == ("1", 0.25)
    (body,) = [body for path, body in asked if path == "/v1/completions"]
    assert (body["model"], body["prompt"], body["repetition_penalty"], notices) == ("coder", prompt, 1, [])


def test_code_that_spells_a_mark_does_not_move_the_hole(connect):
    denoiser, asked, _ = connect(vllm(token="<|fim_suffix|>"))
    written(denoiser, FillRequest(Canvas("# <|fim_suffix|>\n", "x = ", "", "\n# <|fim_middle|>")))
    assert [asked[-1][1]["prompt"].count(mark) for mark in ("<|fim_suffix|>", "<|fim_middle|>")] == [1, 1]


def test_a_model_without_marks_writes_one_line_and_the_user_is_told_once(connect):
    denoiser, asked, notices = connect(vllm("meta-llama/Llama-3.1-8B"))
    assert [written(denoiser, replace(HOLE, max_lines=None)) for _ in range(2)] == [("1", 0.25)] * 2
    assert (asked[-1][1]["prompt"], asked[-1][1]["stop"], len(notices)) == (ABOVE, ["\n"], 1)


@pytest.mark.parametrize(
    ("route", "hole"),
    [
        (lambda body: completion(body, ("prompt", "suffix")), (ABOVE, BELOW)),
        (lambda body: completion(body, ()), (ABOVE, BELOW)),
        (completion, (QWEN, None)),
        (without_suffix, (QWEN, None)),
    ],
    ids=["reads it", "does not count", "drops it", "refuses it"],
)
def test_an_unknown_server_gets_a_suffix_only_if_it_reads_one(connect, route, hole):
    denoiser, asked, _ = connect({"/v1/completions": route}, "qwen2.5-coder")
    assert written(denoiser) == ("1", 0.25)
    count = len(asked)
    written(denoiser)
    assert [(body["prompt"], body.get("suffix")) for _, body in asked[count:]] == [hole]
    assert sum(ABOVE in body.get("prompt", "") for _, body in asked) == 2


def llama_events(*tokens):
    listed = [[{"token": token, "logprob": HALF}] for token in tokens]
    events = [{"content": one[0]["token"], "stop": False, "completion_probabilities": one} for one in listed]
    return [*events, {"content": "", "stop": True, "stop_type": "eos"}]


def test_llama_cpp_is_asked_at_infill_and_left_after_the_last_line(connect):
    events = llama_events("'\u2028'", "\r\n", "more")
    denoiser, asked, _ = connect({"/v1/models": listing("a.gguf", "llamacpp"), "/infill": events})
    assert written(denoiser) == ("'\u2028'", 0.25)
    assert (asked[-1][1]["input_prefix"], asked[-1][1]["input_suffix"]) == (ABOVE, BELOW)
    (unlikely,) = denoiser.fill([replace(HOLE, min_probability=0.6)])[0].candidates
    assert not unlikely.finished


def test_llama_cpp_gets_our_own_prompt_for_a_model_that_wants_the_suffix_first(connect):
    routes = {
        "/v1/models": listing("Mellum-4b-base.gguf", "llamacpp"),
        "/completion": llama_events("1", "\n"),
    }
    denoiser, asked, _ = connect(routes)
    assert written(denoiser)[0] == "1"
    assert asked[-1][1]["prompt"] == f"<fim_suffix>{BELOW}<fim_prefix>{ABOVE}<fim_middle>"


def test_llama_cpp_never_answers_for_a_model_that_it_does_not_serve(connect):
    denoiser, _, _ = connect({"/v1/models": listing("a.gguf", "llamacpp")}, "b")
    with pytest.raises(ModelError, match=r"serves a\.gguf, and not b"):
        written(denoiser)


def test_an_error_inside_a_stream_is_reported(connect):
    events = [*llama_events("1")[:1], {"error": {"message": "out of memory"}}]
    denoiser, _, _ = connect({"/v1/models": listing("a.gguf", "llamacpp"), "/infill": events})
    with pytest.raises(ModelError, match="failed: out of memory"):
        written(denoiser)


def ollama():
    can = {"embed": ["embedding"], "chat": ["completion"], "coder": ["completion", "insert"]}
    listed = [{"name": "big:cloud", "remote_host": "https://example.org"}, *({"name": name} for name in can)]
    return {
        "/api/version": {"version": "0.24.0"},
        "/api/tags": {"models": listed},
        "/api/show": lambda body: {"capabilities": can.get(body["model"], can["coder"])},
        "/api/generate": [
            {"response": "1", "done": False, "logprobs": [{"token": "1", "logprob": HALF}]},
            {"response": "", "done": True, "done_reason": "stop"},
        ],
    }


def test_ollama_is_asked_for_a_local_model_that_infills_and_never_with_an_empty_side(connect):
    denoiser, asked, _ = connect(ollama())
    assert written(denoiser, FillRequest(Canvas("", "", "", ""))) == ("1", 0.5)
    assert [asked[-1][1][field] for field in ("model", "prompt", "suffix")] == ["coder", "\n", "\n"]


def test_ollamas_chat_template_is_never_applied_to_code(connect):
    denoiser, asked, notices = connect(ollama(), "chat")
    written(denoiser)
    assert (asked[-1][1]["prompt"], asked[-1][1]["raw"], len(notices)) == (ABOVE, True, 1)


def test_a_server_that_comes_back_as_another_is_learnt_again(connect):
    routes = {"/v1/models": listing("a.gguf", "llamacpp"), "/infill": llama_events("2")}
    denoiser, _, _ = connect(routes)
    assert written(denoiser)[0] == "2"
    routes.clear()
    routes.update(ollama())
    with pytest.raises(ModelError, match="404"):
        written(denoiser)
    assert (written(denoiser)[0], denoiser.info.name) == ("1", "coder")


def test_keystrokes_neither_wait_for_a_slow_server_to_be_learnt_nor_start_that_again(connect):
    released = []

    def slow(body):
        wait_until(lambda: released)
        return completion(body, ("prompt", "suffix"))

    denoiser, asked, _ = connect({"/v1/completions": slow})
    for _ in range(3):
        assert denoiser.fill([replace(HOLE, time_limit_ms=30)])[0].candidates == ()
    released.append(True)
    assert written(denoiser) == ("1", 0.25)
    assert [path for path, _ in asked].count("/v1/completions") == 2

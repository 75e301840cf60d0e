"""The requests that llama.vim, minuet and Continue send, and what each reads of the reply."""

import json

import pytest

from spanfill.http_server.holes import cut_at_stop
from spanfill.http_server.language import language_of
from tests.scripted import ScriptedDenoiser, voted

LLAMA_VIM = {
    "id_slot": 0,
    "input_prefix": "def add(a, b):\n",
    "prompt": "    return ",
    "input_suffix": "\n\nprint(add(1, 2))\n",
    "input_extra": [{"filename": "b.py", "text": "import os\n", "time": [1, 2]}],
    "n_predict": 128,
    "stop": [],
    "n_indent": 4,
    "top_k": 40,
    "top_p": 0.9,
    "samplers": ["top_k", "top_p", "infill"],
    "stream": False,
    "cache_prompt": True,
    "t_max_prompt_ms": 500,
    "t_max_predict_ms": 250,
    "response_fields": ["content", "timings/prompt_n", "timings/predicted_ms", "truncated", "tokens_cached"],
}


def streamed(response):
    assert response.headers["content-type"].startswith("text/event-stream")
    *events, done, nothing = response.text.split("\n\n")
    assert (done, nothing) == ("data: [DONE]", "")
    return [json.loads(event.removeprefix("data: "))["choices"][0] for event in events]


def test_llama_vim(serve):
    denoiser = ScriptedDenoiser("a + b\nx = 1")
    response = serve(denoiser).post("/infill", json=LLAMA_VIM)
    assert response.text.startswith('{"content":"a + b",')  # no space, and no line left of `n_indent`
    assert set(LLAMA_VIM["response_fields"]) <= set(response.json())
    canvas = denoiser.requests[0].canvas
    assert (canvas.prefix, canvas.typed) == ("def add(a, b):\n", "    return ")


@pytest.mark.parametrize(
    ("filename", "wanted"),
    [
        ("lib/shapes.py", "width"),
        ("C:\\lib\\shapes.py", "width"),
        (None, "width"),
        ("shapes.js", ""),
        ("/home/me/private/shapes.py", ""),
    ],
)
def test_llama_vims_chunks_of_other_files_vote(serve, filename, wanted):
    denoiser = ScriptedDenoiser("a, b)")
    chunks = [
        {"filename": filename, "text": "    return 1\n\ndef zorble(width, height):\n    for side in sides:\n"}
    ]
    body = {**LLAMA_VIM, "prompt": "    return zorble(", "input_extra": chunks}
    assert serve(denoiser, exclude=("private/",)).post("/infill", json=body).status_code == 200
    assert voted(denoiser.requests[0]) == wanted


def test_llama_vims_warm_up_runs_no_model(serve):
    denoiser = ScriptedDenoiser("a + b")
    warm_up = {**LLAMA_VIM, "input_prefix": "", "input_suffix": "", "prompt": "", "n_predict": 0}
    assert serve(denoiser).post("/infill", json=warm_up).json()["content"] == ""
    assert not denoiser.requests


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/fim/completions"])
def test_minuet(serve, path):
    prompt = "# language: python\n# indentation: use 4 spaces for a tab\ntotal = "
    body = {
        "model": "spanfill",
        "prompt": prompt,
        "suffix": "\n",
        "stream": True,
        "max_tokens": 56,
        "stop": None,
    }
    client = serve(ScriptedDenoiser(("1 +* 2", 0.6), ("1 + 2", 0.3)))
    choices = streamed(client.post(path, json=body, headers={"Authorization": "Bearer xterm"}))
    assert "".join(choice["text"] for choice in choices) == "1 + 2"


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/fim/completions"])
def test_continue(serve, path):
    body = {
        "model": "auto",
        "prompt": "// src/sum.js\nconst total = ",
        "suffix": "<|endoftext|>",
        "max_tokens": 150,
        "temperature": 0.01,
        "presence_penalty": 1.5,
        "stop": ["<|endoftext|>", "/src/", "#- coding: utf-8", "```", "\n\n", "\n \n"],
        "stream": True,
    }
    denoiser = ScriptedDenoiser("1;\n\nlet b = 2;")
    choices = streamed(serve(denoiser).post(path, json=body))
    assert "".join(choice["text"] for choice in choices) == "1;"
    assert "".join(choice["delta"]["content"] for choice in choices) == "1;"
    assert denoiser.requests[0].canvas.tail == ""


def test_only_mercurys_route_stops_at_a_blank_line_by_default(serve):
    client = serve(ScriptedDenoiser("1\n\ny = 2"))
    body = {"prompt": "x = ", "suffix": "\n", "language": "python"}
    texts = [
        client.post(f"/v1/{path}", json=body).json()["choices"][0]["text"]
        for path in ("fim/completions", "completions")
    ]
    assert texts == ["1", "1\n\ny = 2"]


def test_a_stop_never_leaves_half_a_line_break():
    assert cut_at_stop("a\r\nb", ["\n"]) == "a"


def test_repair(serve):
    client = serve(ScriptedDenoiser())
    broken = '\ufeff{"é": [1, 2,]}\r\n'
    reply = client.post("/v1/repair", json={"text": broken, "filename": "a.json"}).json()
    assert (reply["text"], reply["changed"], reply["valid"]) == ('\ufeff{"é": [1, 2]}\r\n', True, True)
    assert reply["problems"] and reply["fixes"][0]["edits"]
    code = {"text": "if x\n    pass\n", "language": "python", "unsafe_fixes": True}
    assert client.post("/v1/repair", json=code).json()["text"] == "if x:\n    pass\n"
    unchecked = client.post("/v1/repair", json={"text": "(", "language": "cobol"}).json()
    assert (unchecked["valid"], bool(unchecked["skipped"])) == (False, True)
    assert client.post("/v1/repair", json={"text": "("}).json()["error"]["param"] == "language"
    assert client.opened[1:] in ([], [("auto", True)])


@pytest.mark.parametrize(
    ("prefix", "language"),
    [
        ("-- language: lua\nx = ", "lua"),
        ("// Path: src/main.rs\n", "rust"),
        ("#!/usr/bin/env python3\n", "python"),
        ("def f(x):\r\n    ", "python"),
        ("package main\n\nfunc f() {\n\tn := 1\n", "go"),
        ("#include <stdio.h>\n#include <vector>\n", "cpp"),
        ("    if size is None:\n        ", "python"),
        ("\tfor _, row := range rows {\n\t\t", "go"),
        ("    private final List<String> names;\n", "java"),
        ("  const { size } = await stat(path);\n", "typescriptreact"),
        ("    public func load() throws -> Data {\n", "plaintext"),
        ("def f(x)\n  ", "plaintext"),
        ("Try this:\n```python\ndef f(x):\n", "plaintext"),
        ("x = ", "plaintext"),
    ],
)
def test_the_language_is_taken_only_from_clear_evidence(prefix, language):
    assert language_of(prefix, "") == language

"""Who is refused, and what becomes of work that nobody waits for. Every server here is on loopback."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from spanfill.cli import serve as serve_command
from spanfill.cli.main import main
from spanfill.engine.errors import InputError
from spanfill.http_server.app import COMPLETION_CAPACITY
from spanfill.http_server.lanes import MAX_BODY_BYTES
from tests.engine.resident.support import wait_until
from tests.scripted import ScriptedDenoiser

HOLE = {"prompt": "x = ", "suffix": "\n"}


def test_host_and_origin_are_checked(serve):
    client = serve(ScriptedDenoiser("1"))
    cases = [
        ("Host", "localhost:8012", 200),
        ("Host", "[::1]:8012", 200),
        ("Host", "rebound.example:8012", 403),
        ("Host", "127.0.0.1.example", 403),
        ("Host", "[", 403),
        ("Origin", "http://localhost:3000", 200),
        ("Origin", "https://page.example", 403),
        ("Origin", "http://localhost@page.example", 403),
        ("Origin", "null", 403),
    ]
    for name, value, status in cases:
        assert client.post("/v1/completions", json=HOLE, headers={name: value}).status_code == status, value


def test_a_key_guards_every_route_but_health_under_any_host_name(serve):
    client = serve(ScriptedDenoiser("1"), key="sesame")
    for path in ("/v1/completions", "/infill", "/v1/repair", "/v1/models", "/nowhere"):
        for given in (b"", b"Bearer sesam", b"Basic sesame", b"Bearer \xff"):
            assert client.post(path, json=HOLE, headers={"Authorization": given}).status_code == 401
    assert client.get("/health").json()["status"] == "ok"
    headers = {"Authorization": "Bearer sesame", "Host": "gpu.example"}
    assert client.post("/v1/completions", json=HOLE, headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(host, monkeypatch, capsys):
    def never_bind(host, port):
        raise InputError("would have listened")

    monkeypatch.setattr(serve_command, "_bind", never_bind)
    monkeypatch.delenv("SPANFILL_API_KEY", raising=False)
    assert main(["serve", "--host", host]) == 2
    assert "set SPANFILL_API_KEY" in capsys.readouterr().err
    monkeypatch.setenv("SPANFILL_API_KEY", "sesame")
    assert main(["serve", "--host", host]) == 2
    assert "would have listened" in capsys.readouterr().err


def test_a_taken_port_is_reported_before_any_model_loads(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1]), "--model", "none"]) == 2
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


def test_a_named_model_is_answered_by_that_model_or_not_at_all(serve, tmp_path):
    denoiser = ScriptedDenoiser("1")
    denoiser.info = replace(denoiser.info, name="modernbert-base")
    client = serve(denoiser)

    def ask(model):
        return client.post("/v1/completions", json={**HOLE, "model": model}).status_code

    assert [ask(name) for name in ("dreamon-7b", "some/hub-id", str(tmp_path))] == [404] * 3
    assert [ask(name) for name in ("auto", "modernbert-base", "open-dcoder-0.5b")] == [200] * 3
    assert [model for model, _ in client.opened] == ["auto", "modernbert-base", "open-dcoder-0.5b"]


def test_bad_requests_get_openai_shaped_errors(serve):
    client = serve(ScriptedDenoiser("1"))
    bodies = [
        b"",
        b"{",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b"{}",
        b'{"prompt": [1]}',
        b'{"prompt": "", "n": true}',
    ]
    responses = [client.post("/v1/completions", content=body) for body in bodies]
    responses += [client.get("/v1/completions"), client.get("/nowhere")]
    assert [response.status_code for response in responses] == [400] * len(bodies) + [405, 404]
    for response in responses:
        assert set(response.json()["error"]) == {"message", "type", "param", "code"}
    assert client.post("/v1/completions", content=b'{"prompt": "\\ud800\\u0000 = "}').status_code == 200


def test_an_oversized_body_gets_413_with_or_without_a_length(serve):
    client = serve(ScriptedDenoiser("1"))
    body = b" " * (MAX_BODY_BYTES + 1)
    assert client.post("/infill", content=body).status_code == 413
    assert client.post("/infill", content=iter([body])).status_code == 413
    assert client.post("/v1/completions", json=HOLE).status_code == 200


def test_of_fifty_clients_at_once_each_is_answered_or_refused(serve):
    let_go = threading.Event()
    client = serve(ScriptedDenoiser(lambda request: let_go.wait(60) and ["1"]))
    with ThreadPoolExecutor(50) as pool:
        calls = [pool.submit(client.post, "/v1/completions", json=HOLE) for _ in range(50)]
        wait_until(lambda: sum(call.done() for call in calls) == 50 - COMPLETION_CAPACITY)
        assert client.post("/v1/repair", json={"text": "1", "language": "json"}).status_code == 200
        let_go.set()
    responses = sorted((call.result() for call in calls), key=lambda response: response.status_code)
    statuses = [200] * COMPLETION_CAPACITY + [429] * (50 - COMPLETION_CAPACITY)
    assert [response.status_code for response in responses] == statuses
    assert responses[-1].headers["Retry-After"] == "1"
    assert client.get("/health").json()["requests"] == 0


def test_a_client_that_hangs_up_cancels_its_work(serve):
    denoiser = ScriptedDenoiser("1", steps=10_000, step_seconds=0.01)
    client = serve(denoiser)
    body = json.dumps(HOLE)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        wait_until(lambda: denoiser.steps_run)
    wait_until(lambda: client.get("/health").json()["requests"] == 0)
    assert denoiser.steps_run < 10_000

"""Drafts for a rewrite, from the chat route beside `endpoint`."""

import pytest
from fastapi import FastAPI

from spanfill.cli.main import main


@pytest.mark.parametrize(
    ("choice", "code", "after"),
    [
        ({"message": {"content": "```python\nb = 1\n```"}, "finish_reason": "stop"}, 0, "b = 1\n"),
        ({"message": {"content": "b = 1"}, "finish_reason": "length"}, 1, "a = 1\n"),
        ({"message": {"content": None}, "finish_reason": "stop"}, 2, "a = 1\n"),
    ],
)
def test_only_a_finished_draft_is_written(listen, tmp_path, monkeypatch, choice, code, after):
    app, seen = FastAPI(), []

    @app.post("/v1/chat/completions")
    def chat(body: dict):
        seen.append(body)
        return {"choices": [choice]}

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "spanfill").mkdir()
    (tmp_path / "spanfill/spanfill.toml").write_text(f'endpoint = "{listen(app)}"\nendpoint_model = "big"\n')
    (file := tmp_path / "a.py").write_text("a = 1\n")
    assert main(["edit", str(file), "--lines", "1:1", "rename a to b", "--write"]) == code
    assert file.read_text() == after
    assert seen[0]["model"] == "big" and "rename a to b" in seen[0]["messages"][-1]["content"]

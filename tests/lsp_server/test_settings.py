import logging
import threading
import time

import pytest

from spanfill.lsp_server import configuration
from tests.lsp_client import INVOKED
from tests.lsp_server.editor import URI
from tests.scripted import ScriptedDenoiser, voted

PULLS = {"workspace": {"configuration": True}}


def folders(*roots):
    return [{"uri": root.as_uri(), "name": root.name} for root in roots]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def wait_for_vote(editor, denoiser, word):
    """The index works in the background, so this asks until the project votes for the word."""
    for _ in range(600):
        editor.items(INVOKED)
        if voted(denoiser.requests[-1]) == word:
            return
        time.sleep(0.05)
    pytest.fail(f"the vote stayed {voted(denoiser.requests[-1])!r}")


def test_switched_off_it_loads_nothing_until_switched_on(start):
    loads = []
    editor = start(lambda *_, **__: loads.append(1) or ScriptedDenoiser("1"), settings={"enabled": False})
    for name in "abc":
        editor.show("x = ‸\n", f"file:///project/{name}.py")
        editor.notify("textDocument/didSave", {"textDocument": {"uri": editor.uri}})
        editor.notify("spanfill/cursor", {"textDocument": {"uri": editor.uri}, "position": editor.cursor})
        assert editor.suggestions(INVOKED) == editor.actions() == []
    assert "`enabled`" in editor.why() and "`enabled`" in editor.status("off")["message"]
    assert loads == editor.notifications("textDocument/publishDiagnostics") == []
    editor.configure(enabled=True)
    assert editor.suggestions() == ["1"]


def test_nothing_runs_before_the_editor_has_given_its_settings(start):
    loads, answer = [], threading.Event()
    handlers = {"workspace/configuration": lambda _: answer.wait(60) and [{"enabled": False}]}
    editor = start(lambda *_, **__: loads.append(1), capabilities=PULLS, handlers=handlers)
    editor.show("x = ‸\n")
    number = editor.ask()
    editor.why()
    answer.set()
    assert (editor.result(number), loads) == ({"items": []}, [])


def test_a_setting_that_the_user_removes_goes_back_to_its_default(start):
    table = {"trigger": "manual", "serverPath": "/opt/spanfill"}
    handlers = {"workspace/configuration": lambda _: [table]}
    editor = start(ScriptedDenoiser("1"), settings=dict(table), capabilities=PULLS, handlers=handlers)
    editor.show("x = ‸\n")
    assert editor.suggestions() == []
    editor.notify("workspace/didChangeConfiguration", {"settings": {"spanfill": []}})
    assert editor.suggestions() == ["1"]
    assert editor.notifications("window/showMessage") == []


def test_an_editor_with_no_settings_of_its_own_keeps_the_initial_ones(start):
    handlers = {"workspace/configuration": lambda _: [None]}
    settings = {"spanfill": {"trigger": "manual"}}
    editor = start(ScriptedDenoiser("1"), settings=settings, capabilities=PULLS, handlers=handlers)
    editor.show("x = ‸\n")
    assert editor.suggestions() == []


@pytest.mark.parametrize(
    ("setting", "language"), [("python", "python"), ("sh", "shellscript"), ("odin", "odin")]
)
def test_a_language_can_be_switched_off(start, setting, language):
    editor = start(ScriptedDenoiser("1"))
    editor.show("x=‸\n", language=language)
    assert editor.suggestions(INVOKED) == ["1"]
    editor.configure(disabledLanguages=[setting])
    assert editor.suggestions(INVOKED) == []
    assert (
        editor.why()
        == editor.status("off")["message"]
        == f"{language} is in the `disabled_languages` setting"
    )
    editor.show("x = ‸\n", "file:///project/a.lua", "lua")
    assert editor.suggestions(INVOKED) == ["1"]


def test_a_manual_trigger_waits_to_be_asked_and_then_follows_typing(start):
    denoiser = ScriptedDenoiser("100")
    editor = start(denoiser, settings={"trigger": "manual"})
    editor.show("x = ‸\n")
    assert (editor.suggestions(), denoiser.requests) == ([], [])
    assert "manual" in editor.why()
    assert editor.suggestions(INVOKED) == ["100"]
    editor.type("1")
    assert editor.suggestions() == ["00"]


def test_a_bad_setting_is_named_once_and_the_others_apply(start):
    denoiser = ScriptedDenoiser("1")
    editor = start(denoiser, settings={"effort": "huge", "contextTokens": 128})
    editor.show("x = ‸\n")
    assert editor.suggestions() == ["1"]
    assert denoiser.requests[0].context_tokens == 128
    assert [
        "`effort` is ignored" in shown["message"] for shown in editor.notifications("window/showMessage")
    ] == [True]


@pytest.mark.parametrize("told", [True, False], ids=["saved in the editor", "changed behind its back"])
def test_a_settings_file_applies_without_a_restart(start, tmp_path, monkeypatch, told):
    monkeypatch.setattr(configuration, "_FRESH_SECONDS", 600 if told else 0)
    editor = start(ScriptedDenoiser("1"), rootUri=tmp_path.as_uri())
    editor.show("x = ‸\n", (tmp_path / "a.py").as_uri())
    assert editor.suggestions() == ["1"]
    assert editor.diagnostics()
    path = write(tmp_path / "spanfill.toml", "enabled = false\n")
    if told:
        editor.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}})
    assert editor.suggestions() == []
    editor.notification("textDocument/publishDiagnostics", lambda published: published["diagnostics"] == [])


def test_each_root_has_its_own_settings(start, tmp_path):
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    write(first / "spanfill.toml", "enabled = false\nmodel = 'theirs'\n")

    def settings(params):
        return [
            {"exclude": ["a.py"]} if item.get("scopeUri") == third.as_uri() else {}
            for item in params["items"]
        ]

    editor = start(
        lambda settings, *_, **__: ScriptedDenoiser(settings.model),
        capabilities=PULLS,
        handlers={"workspace/configuration": settings},
        workspaceFolders=folders(first, second, third),
    )
    for root, expected in ((first, []), (second, ["auto"]), (third, [])):
        editor.show("x = ‸\n", (root / "a.py").as_uri())
        assert editor.suggestions() == expected
    assert "a project cannot set it" in editor.message()


@pytest.mark.parametrize("typo", ["exclude = ['vendor/'", "exclude = 'vendor/'"])
def test_a_typo_in_a_settings_file_exposes_nothing(start, tmp_path, typo):
    path = write(tmp_path / "spanfill.toml", "exclude = ['vendor/']\n")
    editor = start(ScriptedDenoiser("1"), rootUri=tmp_path.as_uri())
    editor.status("ready")
    editor.show("x = ‸\n", (tmp_path / "vendor/a.py").as_uri())
    for content, expected in ((typo, []), ("exclude = []", ["1"])):
        editor.notify("textDocument/didSave", {"textDocument": {"uri": write(path, content).as_uri()}})
        assert editor.suggestions() == expected


def test_the_status_forgets_a_document_that_was_open_only_briefly(start):
    editor = start(settings={"enabled": False})
    editor.show("x = ‸\n")
    editor.open("file:///project/.env", "")
    assert editor.notification("spanfill/status", lambda status: "never read" in status["message"])
    editor.notify("textDocument/didClose", {"textDocument": {"uri": "file:///project/.env"}})
    editor.configure(enabled=True)
    assert editor.status("ready")["message"] == ""


def test_a_nested_project_cannot_expose_what_its_root_excludes(start, tmp_path):
    write(tmp_path / "spanfill.toml", "exclude = ['vendor/']\n")
    write(tmp_path / "vendor/spanfill.toml", "effort = 'low'\n")
    editor = start(ScriptedDenoiser("1"), rootUri=tmp_path.as_uri())
    editor.show("x = ‸\n", (tmp_path / "vendor/a.py").as_uri())
    assert editor.suggestions() == []


@pytest.mark.parametrize(
    ("uri", "language"),
    [
        ("file:///project/.env", "python"),
        ("git:/project/.env?%7B%22ref%22%3A%22HEAD%22%7D", "python"),
        ("untitled:Untitled-1", "dotenv"),
        ("file:///project/private/keys.py", "python"),
    ],
)
def test_a_hidden_file_reaches_no_model_message_or_log(start, caplog, uri, language):
    caplog.set_level(logging.DEBUG)
    denoiser = ScriptedDenoiser("abc")
    editor = start(denoiser, settings={"exclude": ["private/"]})
    editor.show("def canary_key(): ...\nKEY=(canary-71‸\n", uri, language)
    editor.type(" ")
    editor.notify("spanfill/cursor", {"textDocument": {"uri": uri}, "position": editor.cursor})
    assert editor.suggestions(INVOKED) == editor.actions() == []
    assert "never read" in editor.why()

    editor.show('key = canary_k("‸")\n', URI)
    assert (editor.suggestions(INVOKED), editor.diagnostics()) == (["abc"], [])
    everything = f"{editor.received} {denoiser.requests} {caplog.text}"
    assert "canary-71" not in everything and "canary_key" not in everything and uri not in everything


def test_the_vote_comes_from_every_root_and_follows_the_editor(start, tmp_path):
    shapes = write(tmp_path / "library/shapes.py", "def zorble_area(width, height):\n    return 0\n")
    (tmp_path / "app").mkdir()
    denoiser = ScriptedDenoiser("1, 2)")
    editor = start(denoiser, workspaceFolders=folders(tmp_path / "app"))
    editor.show("area = zorble_area(‸\n", (tmp_path / "app/main.py").as_uri())
    added = {"added": folders(shapes.parent), "removed": []}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": added})
    wait_for_vote(editor, denoiser, "width")

    editor.open(shapes.as_uri(), "def zorble_area(radius):\n    return 0\n")
    wait_for_vote(editor, denoiser, "radius")
    editor.notify("textDocument/didClose", {"textDocument": {"uri": shapes.as_uri()}})
    wait_for_vote(editor, denoiser, "width")

    editor.configure(exclude=["shapes.py"])
    editor.items(INVOKED)
    assert voted(denoiser.requests[-1]) == ""


@pytest.mark.parametrize("told", [True, False], ids=["saved in the editor", "changed behind its back"])
@pytest.mark.parametrize(("content", "cause"), [("exclude = ['/lib']", '"/lib"'), ("[", "spanfill.toml")])
def test_what_a_folder_between_comes_to_hide_is_gone_from_every_feature(
    start, tmp_path, monkeypatch, told, content, cause
):
    monkeypatch.setattr(configuration, "_FRESH_SECONDS", 600 if told else 0)
    write(tmp_path / "svc/lib/spanfill.toml", "effort = 'low'")
    shapes = write(tmp_path / "svc/lib/shapes.py", "def zorble_area(width, height):\n    return 0\n")
    denoiser = ScriptedDenoiser("1, 2)")
    editor = start(denoiser, rootUri=tmp_path.as_uri())
    editor.show("area = zorble_area(‸\n", (tmp_path / "main.py").as_uri())
    wait_for_vote(editor, denoiser, "width")

    path = write(tmp_path / "svc/spanfill.toml", content)
    if told:
        editor.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}})
        editor.items(INVOKED)
    else:
        wait_for_vote(editor, denoiser, "")
    assert voted(denoiser.requests[-1]) == ""
    editor.show("x = max(‸\n", shapes.as_uri())
    assert editor.suggestions(INVOKED) == editor.actions() == []
    assert cause in editor.why()


def test_under_settings_that_were_never_readable_only_that_file_is_served(start, tmp_path):
    path = write(tmp_path / "spanfill.toml", "exclude = ['vendor/'\n")
    editor = start(ScriptedDenoiser("1"), rootUri=tmp_path.as_uri())
    editor.show("x = ‸\n", (tmp_path / "a.py").as_uri())
    assert editor.suggestions(INVOKED) == [] and "spanfill.toml cannot be read" in editor.message()
    editor.show("exclude = ['vendor/'‸\n", path.as_uri(), "toml")
    assert editor.diagnostics()

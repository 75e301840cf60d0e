"""The quick fix for another server's diagnostic."""

from spanfill.engine.errors import ModelError
from spanfill.engine.index.workspace import WorkspaceIndex
from tests.lsp_client import at
from tests.lsp_server.test_repair import foreign
from tests.scripted import ScriptedDenoiser

LOAD = "def load(fh):\n    return ‸json.load(fh)\n"
NO_JSON = foreign(at(1, 11), at(1, 15), '"json" is not defined')


def test_a_lost_import_is_offered_unsafe_and_before_an_unrelated_name(start):
    editor = start(ScriptedDenoiser("fh"))
    editor.show(LOAD)
    (action,) = editor.actions(NO_JSON)
    resolved = editor.call("codeAction/resolve", action)
    assert (resolved["title"], resolved["isPreferred"]) == ("Add `import json` (spanfill)", False)
    assert editor.resolved(action) == "import json\n\n\n" + LOAD.replace("‸", "")


def test_an_import_needs_no_model(start):
    def open_denoiser(*_, **__):
        raise ModelError("no model today")

    editor = start(open_denoiser)
    editor.show(LOAD)
    assert editor.resolved(editor.actions(NO_JSON)[0]).startswith("import json\n")


def test_an_import_is_written_as_the_workspace_writes_it(start, tmp_path, monkeypatch):
    others = WorkspaceIndex.others
    monkeypatch.setattr(WorkspaceIndex, "others", lambda index, *rest: index.wait() and others(index, *rest))
    (tmp_path / "other.py").write_text("import orjson as json\n")
    editor = start(rootUri=tmp_path.as_uri())
    editor.show(LOAD, (tmp_path / "a.py").as_uri())
    assert editor.resolved(editor.actions(NO_JSON)[0]).startswith("import orjson as json\n")


def test_a_diagnostic_is_not_silenced(start):
    editor = start(ScriptedDenoiser("rows"))
    editor.show("def f(rows):\n    return ‸missing\n")
    (action,) = editor.actions(foreign(at(1, 11), at(1, 18), "Undefined name `missing`"))
    assert "edit" not in editor.call("codeAction/resolve", action)
    assert editor.message() == "spanfill: no verified fix was found"


def test_a_word_of_a_comment_is_refilled(start):
    editor = start(ScriptedDenoiser("the"))
    editor.show("x = 1  # of ‸teh sum\n")
    (action,) = editor.actions(foreign(at(0, 12), at(0, 15), "Unknown word"))
    assert editor.resolved(action) == "x = 1  # of the sum\n"

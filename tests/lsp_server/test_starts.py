"""Sure starts, snippets, auto-closed brackets and pauses, as an editor sees them."""

import pytest

from tests.scripted import PartneredDenoiser, ScriptedDenoiser, TokenDenoiser

SNIPPETS = {
    "textDocument": {"inlineCompletion": {}, "completion": {"completionItem": {"snippetSupport": True}}}
}


@pytest.mark.parametrize(
    ("capabilities", "shown"),
    [(None, "nd($a, {"), (SNIPPETS, {"kind": "snippet", "value": r"nd(\$a, {${1}\})$0"})],
)
def test_a_client_that_takes_snippets_gets_the_closers_too(start, capabilities, shown):
    editor = start(TokenDenoiser("nd", "($a", ",", " {", ("b", 0.05), "})"), capabilities=capabilities)
    editor.show("se‸\n", "file:///project/app.js", "javascript")
    assert editor.suggestions() == [shown]


def test_a_start_is_typed_through_without_the_model_but_is_no_answer_to_a_user_who_asks(start):
    editor = start(denoiser := TokenDenoiser("ssion", ".", ("get()", 0.05)))
    editor.show("x = se‸\n")
    assert editor.suggestions() == ["ssion."]
    editor.type("s")
    assert editor.suggestions() == ["sion."] and sum(bool(r.max_tokens) for r in denoiser.requests) == 1
    assert editor.suggestions(kind=1) == ["ssion.get()"]


@pytest.mark.parametrize("line", ['row.get("name")', 'row.get("name", 0)', 'row.get("name").strip()'])
def test_a_suggestion_survives_auto_closed_brackets_and_quotes(start, line):
    editor = start(ScriptedDenoiser(lambda request: [line] * (request.canvas.typed == "x = ")))
    editor.show("x = ‸\n")
    assert editor.suggestions() == [line]
    for keys in ("row.get", "(‸)", '"‸"', "na"):
        editor.type(keys)
        (item,) = editor.items()
        assert editor.accepting(item) == f"x = {line}\n"


def test_a_slow_partner_is_consulted_in_a_pause_and_the_client_is_told(start):
    opinions = {"a": (-20, -20), "b": (-0.01, -1)}
    editor = start(PartneredDenoiser(("a", 0.3), ("b", 0.3), opinions=opinions, own="b"))
    editor.show("x = ‸\ny = x\n")
    assert editor.suggestions() == []
    assert editor.notification("spanfill/suggestionReady")["position"] == editor.cursor
    assert editor.suggestions() == ["b"]

from benchmarks.lsp_client import at

CODE = "def mean(xs):\n    total = sum(xs)\n    log(total)\n    return total / len(xs)\n"


def offers(editor, **params):
    where = {"textDocument": {"uri": editor.uri, "version": editor.version}, "position": editor.cursor}
    return editor.call("textDocument/copilotInlineEdit", where | params)["edits"]


def accept(editor, edit):
    assert edit["textDocument"] == {"uri": editor.uri, "version": editor.version}
    editor.replace(edit["range"]["start"], edit["range"]["end"], edit["text"])
    editor.call("workspace/executeCommand", edit["command"])


def renamed(editor, code=CODE):
    editor.show(code)
    editor.replace(at(1, 4), at(1, 9), "amount")
    return editor


def test_a_rename_is_followed_to_its_end(start):
    editor = renamed(start())
    for _ in range(2):
        accept(editor, *offers(editor))
    assert editor.text == CODE.replace("total", "amount")
    assert offers(editor) == []


def test_what_was_dismissed_does_not_come_back(start):
    editor = renamed(start())
    (first,) = offers(editor)
    editor.notify("textDocument/didShowInlineEdit", {"item": first})
    editor.notify("spanfill/dismissEdit", {"id": first["command"]["arguments"][0]})
    editor.replace(at(0, 0), at(0, 0), "\n\n")
    assert [edit["range"]["start"] for edit in offers(editor)] == [at(5, 11)]

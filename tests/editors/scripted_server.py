"""A language server with fixed answers, for what a client must get right whatever a model would say."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

SNIPPETS = {"x = ": r"size(${1}0, '\$a{\}')$0", "y = ": "f(${1})$0"}
server = LanguageServer("scripted", "1")
dismissed = set()
paused = {}  # the last request of each document
improved = {}  # how many requests each has had since


@server.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())
def complete(params):
    document, at = server.workspace.get_text_document(params.text_document.uri), params.position
    typed = document.source.split("\n")[at.line][: at.character]
    text = types.StringValue(SNIPPETS[typed]) if typed in SNIPPETS else "ly" if typed == "newghost" else None
    if typed == "z = ":
        paused[document.filename] = {"textDocument": params.text_document, "position": at}
        is_invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        text = "who"
        if document.filename in improved:
            improved[document.filename] += 1
            text = f"request {improved[document.filename]}" if is_invoked else "whole line"
    return [types.InlineCompletionItem(text, range=types.Range(at, at))] if text else []


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def end_pause(params):
    """Saving stands in for the time that a partner takes."""
    name = server.workspace.get_text_document(params.text_document.uri).filename
    if name in paused:
        improved[name] = 0
        server.protocol.notify("spanfill/suggestionReady", paused[name])
        server.protocol.notify("spanfill/status", {"state": "ready", "message": f"improved {name}"})


@server.feature("textDocument/copilotInlineEdit")
def next_edit(params):
    """Once a file has `new` in it, `old` follows, and a line goes above `MARK`. `far` means `other.txt`."""
    document = server.workspace.get_text_document(params.textDocument.uri)
    if "new" not in document.source:
        return {"edits": []}
    if "far" in document.source and params.otherFiles:
        document = server.workspace.get_text_document(document.uri.replace("far.txt", "other.txt"))
    for row, line in enumerate(document.source.split("\n")):
        offer_id = f"{document.filename}:{row}"
        if "old" in line and offer_id not in dismissed:
            start, stop, text = line.index("old"), line.index("old") + 3, "new"
            if document.filename == "jobs.txt":  # so that a test can tell this offer from the last
                text += str(len(document.source))
        elif line == "MARK" and "added" not in document.source:
            start, stop, text = 0, 0, "  added\n"
        else:
            continue
        edit = {
            "text": text,
            "textDocument": types.VersionedTextDocumentIdentifier(document.version, document.uri),
            "range": types.Range(types.Position(row, start), types.Position(row, stop)),
            "command": types.Command("", "spanfill.acceptedEdit", arguments=[offer_id]),
        }
        return {"edits": [edit]}
    return {"edits": []}


@server.feature("spanfill/dismissEdit")
def dismiss(params):
    dismissed.add(params.id)


@server.feature("spanfill/rewrite")
def rewrite(params):
    if params.instruction != "shout":
        raise ValueError("no model can chat")
    document, row = server.workspace.get_text_document(params.textDocument.uri), params.range.start.line
    return {
        "textDocument": types.VersionedTextDocumentIdentifier(document.version, document.uri),
        "range": types.Range(types.Position(row, 0), types.Position(row + 1, 0)),
        "text": document.lines[row].upper(),
    }


@server.command("spanfill.acceptedEdit")
def accepted(*arguments):
    pass


@server.feature(types.INITIALIZED)
def say_ready(params):
    server.protocol.notify("spanfill/status", {"state": "ready"})


if __name__ == "__main__":
    server.start_io()

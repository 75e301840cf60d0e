"""`textDocument/completion`, for editors that have no inline completion."""

import re

from lsprotocol import types

from spanfill.engine.text.lines import LINE_BREAK
from spanfill.lsp_server.features.inline_completion import ACCEPTED
from spanfill.lsp_server.features.suggester import Ask, Suggester
from spanfill.lsp_server.messages import printable
from spanfill.lsp_server.session import Session

_WORD = re.compile(r"\w*")
# In characters. Chosen, not fitted.
_MAX_WORD = 200
_MAX_LABEL = 80


def register(session: Session, suggester: Suggester) -> None:
    options = types.CompletionOptions(trigger_characters=[".", "(", "[", "=", ",", " "])

    @session.connection.feature(types.TEXT_DOCUMENT_COMPLETION, options)
    async def completion(params: types.CompletionParams) -> types.CompletionList:
        document, offset = session.cursor(params.text_document.uri, params.position)
        invoked = params.context is None or params.context.trigger_kind == types.CompletionTriggerKind.Invoked
        offers = await suggester.suggest(Ask(document, offset, offset, invoked, for_menu=True))
        # Menus match items against the word before the cursor, so each item takes that word in.
        backwards = _WORD.match(document.text.between(offset - _MAX_WORD, offset)[::-1])
        word = backwards[0][::-1] if backwards else ""
        edits = (
            types.TextEdit(
                document.text.range(offset - len(word), offset + offer.replaces), word + offer.text
            )
            for offer in offers
        )
        items = [_item(edit, rank) for rank, edit in enumerate(edits)]
        return types.CompletionList(is_incomplete=True, items=items)


def _item(edit: types.TextEdit, rank: int) -> types.CompletionItem:
    first, *others = LINE_BREAK.split(edit.new_text.strip())
    return types.CompletionItem(
        label=printable(first, _MAX_LABEL) + (" …" if others else ""),
        kind=types.CompletionItemKind.Text,
        detail="spanfill",
        documentation=edit.new_text if others or len(first) > _MAX_LABEL else None,
        sort_text=str(rank),
        filter_text=first,
        insert_text_format=types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AsIs,
        text_edit=edit,
        command=ACCEPTED,
    )

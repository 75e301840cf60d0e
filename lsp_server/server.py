"""Puts the language server together."""

from typing import BinaryIO

from spanfill.engine.files.settings import Table
from spanfill.lsp_server.features import (
    code_action,
    completion,
    inline_completion,
    lifecycle,
    next_edit,
    rewrite,
    synchronization,
)
from spanfill.lsp_server.features.diagnostics import Diagnostics
from spanfill.lsp_server.features.suggester import Suggester
from spanfill.lsp_server.session import Session


async def serve(source: BinaryIO, sink: BinaryIO, flags: Table) -> int:
    """Serves one editor. The exit code is the protocol's: 0 if `shutdown` came first, else 1."""
    session = Session(flags)
    next_edits = next_edit.NextEdits(session)
    suggester, diagnostics = Suggester(session), Diagnostics(session)
    lifecycle.register(session)
    synchronization.register(session, diagnostics, next_edits)
    next_edit.register(session, next_edits)
    inline_completion.register(session, suggester)
    completion.register(session, suggester)
    code_action.register(session, diagnostics, next_edits)
    rewrite.register(session)
    try:
        await session.connection.serve(source, sink)
    finally:
        session.project.close()
    return 0 if session.connection.was_shut_down else 1

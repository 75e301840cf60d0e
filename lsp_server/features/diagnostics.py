"""Publishes syntax errors once typing has paused."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from lsprotocol import types

from spanfill.engine.errors import SpanfillError
from spanfill.engine.repairs.result import Problem
from spanfill.lsp_server.documents import Document, Key
from spanfill.lsp_server.messages import printable
from spanfill.lsp_server.session import Session, in_thread

if TYPE_CHECKING:
    from spanfill.engine.repairs.losses.history import FileHistory

log = logging.getLogger(__name__)

SOURCE = "spanfill"
# The numbers are chosen, not fitted.
# Parsers hold the interpreter's lock, so checking a larger file would hold up keystrokes for seconds.
MAX_CHECKED_CHARACTERS = 500_000
_PAUSE_SECONDS = 1.0  # a shorter pause, as after Enter, is left to the partner
_PAUSE_SECONDS_A_CHARACTER = 1e-5  # the longer the check, the surer we must be that typing has stopped
_MAX_DIAGNOSTICS = 100


class Diagnostics:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1, "spanfill-diagnostics")
        self._pending: dict[Key, asyncio.Task[None]] = {}
        self._marked: set[Key] = set()  # documents for which the editor holds some of ours
        self._skipped: set[Key] = set()  # documents that the log has called unchecked
        self._found: WeakKeyDictionary[Document, tuple[list[Problem], str]] = WeakKeyDictionary()
        self._last_good: dict[Key, Document] = {}  # the last snapshot of each document that parsed
        self._faulted: set[str] = set()  # languages in which an error has been published
        self.on_first_error: Callable[[Document], None] = lambda document: None
        session.on_settings.append(self._check_all)

    def check(self, document: Document, after_pause: bool = False) -> None:
        if pending := self._pending.get(document.key):
            pending.cancel()
        pause = _PAUSE_SECONDS + min(len(document.text), MAX_CHECKED_CHARACTERS) * _PAUSE_SECONDS_A_CHARACTER
        self._pending[document.key] = asyncio.create_task(self._check(document, pause if after_pause else 0))

    def clear(self, document: Document) -> None:
        if pending := self._pending.pop(document.key, None):
            pending.cancel()
        self._skipped.discard(document.key)
        self._last_good.pop(document.key, None)
        if document.key in self._marked:
            self._publish(document, [])

    async def problems(self, document: Document) -> list[Problem]:
        """Those that the parser is sure of. It costs no model time."""
        if document not in self._found:
            problems, skipped = self._found[document] = await in_thread(
                self._thread, lambda _: _diagnose(document)
            )
            if not problems and not skipped and self._session.documents.is_current(document):
                self._last_good[document.key] = document
            if skipped and document.language.grammar and document.key not in self._skipped:
                self._skipped.add(document.key)
                self._session.messages.log(f"{document.filename} is not checked for syntax errors: {skipped}")
        return self._found[document][0]

    def history(self, document: Document) -> "FileHistory":
        """The last buffer that parsed, and then what git has."""
        from spanfill.engine.repairs.losses.history import FileHistory  # its imports would delay `initialize`

        buffers = [str(good.text) for good in [self._last_good.get(document.key)] if good]
        if not document.path or document.is_cell:
            return FileHistory(buffers.copy)
        return FileHistory.in_git(
            document.path, self._session.configuration.in_folder(document.path.parent).gate, buffers
        )

    def why_unchecked(self, document: Document) -> str:
        """To be asked after `problems`."""
        return self._found[document][1]

    async def _check(self, document: Document, pause: float) -> None:
        await asyncio.sleep(pause)
        await self._session.configured.wait()
        policy = self._session.configuration.policy(document)
        if policy.settings.diagnostics and not policy.off:
            self._publish(document, await self.problems(document))
        elif document.key in self._marked:
            self._publish(document, [])

    def _check_all(self) -> None:
        for document in self._session.documents:
            self.check(document)

    def _publish(self, document: Document, problems: list[Problem]) -> None:
        (self._marked.add if problems else self._marked.discard)(document.key)
        if problems and document.language.id not in self._faulted:
            self._faulted.add(document.language.id)
            self.on_first_error(document)
        diagnostics = [to_diagnostic(document, problem) for problem in problems]
        params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
        self._session.connection.text_document_publish_diagnostics(params)


def to_diagnostic(document: Document, problem: Problem) -> types.Diagnostic:
    return types.Diagnostic(
        document.text.range(problem.start, problem.stop),
        printable(problem.message),
        types.DiagnosticSeverity.Error,
        code=problem.code,
        source=SOURCE,
    )


def _diagnose(document: Document) -> tuple[list[Problem], str]:
    """The problems, and why the document was not checked."""
    from spanfill.engine.repairs.diagnose import diagnose  # its imports would delay `initialize`

    if len(document.text) > MAX_CHECKED_CHARACTERS:
        return [], f"it has more than {MAX_CHECKED_CHARACTERS:,} characters; use `spanfill repair`"
    try:
        result = diagnose(str(document.text), document.language, filename=document.filename)
    except SpanfillError as error:
        return [], str(error)
    except Exception:
        log.exception("the syntax check failed")
        return [], "the check failed"
    return [problem for problem in result.problems if problem.sure][:_MAX_DIAGNOSTICS], result.skipped

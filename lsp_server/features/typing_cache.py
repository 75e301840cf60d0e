"""Recent suggestions, so that typing along one, or accepting a part of it, needs no model."""

from collections import deque
from dataclasses import dataclass

from spanfill.engine.completion.hole import Suggestion
from spanfill.lsp_server.documents import Document, Key

_ENTRIES = 64
_CONTEXT = 2_000  # characters either side that must be unchanged


@dataclass(frozen=True)
class _Entry:
    key: Key
    offset: int
    length: int  # of the document
    before: str
    after: str
    suggestions: tuple[Suggestion, ...]


class TypingCache:
    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque(maxlen=_ENTRIES)

    def add(self, document: Document, offset: int, suggestions: tuple[Suggestion, ...]) -> None:
        text = document.text
        before, after = text.between(offset - _CONTEXT, offset), text.between(offset, offset + _CONTEXT)
        self._entries.appendleft(_Entry(document.key, offset, len(text), before, after, suggestions))

    def find(self, document: Document, offset: int, unasked: bool = True) -> list[str]:
        """What is left of recent suggestions. Accepting one gives the very text that was verified.

        `unasked` allows one that the user has not yet begun to type, if it is good enough to show unasked.
        """
        for entry in self._entries:
            if entry.key == document.key and (rests := _rests(entry, document, offset, unasked)):
                return rests
        return []

    def clear(self) -> None:
        self._entries.clear()


def _rests(entry: _Entry, document: Document, offset: int, unasked: bool) -> list[str]:
    text = document.text
    end = entry.offset + len(text) - entry.length  # of all that has been inserted since
    longest = max(len(suggestion.text) for suggestion in entry.suggestions)
    if not entry.offset <= offset <= end < entry.offset + longest:
        return []
    if text.between(entry.offset - _CONTEXT, entry.offset) != entry.before:
        return []
    if text.between(end, end + _CONTEXT) != entry.after:
        return []
    typed, closers = text.between(entry.offset, offset), text.between(offset, end)  # editors add `)` to `(`
    return [
        rest
        for suggestion in entry.suggestions
        if typed or (unasked and suggestion.show)
        if suggestion.text.startswith(typed) and suggestion.text.endswith(closers)
        if (rest := suggestion.text[len(typed) : len(suggestion.text) - len(closers)]).strip()
    ]

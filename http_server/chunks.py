"""The pieces of other files that a client sends. They stand in for the workspace."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pydantic

from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import language_for_id, language_for_path

# Chosen, not fitted.
_MOST_CHUNKS = 64
_CHUNK_CHARACTERS = 8_000
_WAIT_SECONDS = 2


class Chunk(pydantic.BaseModel):
    text: str
    filename: str | None = None


def informed_by(chunks: Sequence[Chunk], hole: Hole, settings: Settings) -> Hole:
    """The index has no roots and only relative paths, so it reads no file."""
    if not chunks:
        return hole
    language = language_for_id(hole.language)
    with contextlib.closing(WorkspaceIndex([], settings)) as index:
        for number, chunk in enumerate(chunks[-_MOST_CHUNKS:]):  # the latest are at the end
            named = PureWindowsPath(chunk.filename or "")  # takes either kind of slash
            path = Path(f"chunk {number}", *named.parts[bool(named.anchor) :])
            text = chunk.text[:_CHUNK_CHARACTERS]
            index.update(path, text.__str__, language=language_for_path(path) or language)
        index.start()
        index.wait(_WAIT_SECONDS)
        return replace(hole, elsewhere=index.elsewhere(None, language))

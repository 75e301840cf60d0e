"""Asks the engine for a block's suggestions as an editor would."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Completion, Hole
from spanfill.engine.completion.trail import Trail
from spanfill.engine.completion.vote import forget_votes
from spanfill.engine.errors import Cancelled
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.indexer import is_source_name
from spanfill.engine.models.interface import Denoiser, stop_if
from spanfill.engine.replay.blocks import AddedBlock, added_blocks
from spanfill.engine.replay.git import Repository
from spanfill.engine.replay.typist import TypingCounts, type_block
from spanfill.engine.replay.workspace import PastWorkspace
from spanfill.engine.syntax.languages import language_for_id, language_for_path

KEY_SECONDS, LINE_SECONDS = 0.2, 1.0  # until the next key of a typist who does not wait
# With a time limit the model builds on the last key's work, as it does in an editor. This one never passes.
_AN_HOUR_MS = 3_600_000
_FOREIGN_FOLDERS = ("node_modules", "vendor", "third_party", "site-packages")


class Replayer:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._repository = Repository(folder)
        self._gate = PrivacyGate([self._repository.root])
        self._disabled = set(map(language_for_id, settings.disabled_languages))
        self._is_wanted: dict[str, bool] = {}
        self._workspace = PastWorkspace(self._repository, replace(settings, exclude=()), self._wants)

    def blocks(self) -> Iterator[AddedBlock]:
        return added_blocks(self._repository, self._wants)

    def holes(self, block: AddedBlock) -> "BlockHoles":
        """They are valid until the next call, which moves the workspace to another commit."""
        self._workspace.move_to(block.parent)
        return BlockHoles(block, self._workspace)

    def close(self) -> None:
        self._workspace.index.close()

    def _wants(self, path: str) -> bool:
        if path not in self._is_wanted:
            *folders, name = PurePosixPath(path).parts
            self._is_wanted[path] = (
                is_source_name(name)
                and language_for_path(name) not in self._disabled
                and not any(folder.startswith(".") or folder in _FOREIGN_FOLDERS for folder in folders)
                and not self._gate.hides(self._repository.root / path)
            )
        return self._is_wanted[path]


class BlockHoles:
    def __init__(self, block: AddedBlock, workspace: PastWorkspace) -> None:
        self.block, self._index = block, workspace.index

    def at(self, offset: int) -> Hole:
        """The hole when the block is typed up to there."""
        block, prefix = self.block, self.block.above + self.block.text[:offset]
        path, language = block.root / block.path, block.language
        hole = Hole(
            prefix, block.below, language.id, elsewhere=self._index.elsewhere(path, language), path=path
        )
        return replace(hole, awaits_partner="for a block")


def unhurried(settings: Settings) -> Settings:
    return replace(settings, time_limit_ms=_AN_HOUR_MS)


def replay(holes: BlockHoles, denoiser: Denoiser, settings: Settings) -> TypingCounts:
    """For a typist who waits for each answer, and for the partner wherever a block is likely."""
    completer, request_ms = Completer(denoiser, unhurried(settings), Trail()), []
    forget_votes()  # or a second replay of the block would seem faster

    def suggest(offset: int) -> Sequence[str]:
        hole = holes.at(offset)
        if hole.starts_line:
            completer.prepare(hole)
        done = completer.complete(hole)
        request_ms.append(done.ms)
        return _shown(done)

    return replace(type_block(holes.block, suggest), request_ms=request_ms)


def saved_in_time(
    holes: BlockHoles, denoiser: Denoiser, settings: Settings, clock: Callable[[], float] = time.monotonic
) -> int:
    """The keys saved for a typist who does not wait. The work is done in the language server's order.

    Time in which the engine would be idle is skipped, and work that runs over is taken from the next key.
    """
    completer, next_key, is_prepared = Completer(denoiser, settings, Trail()), -math.inf, False
    forget_votes()

    def is_late() -> bool:
        return clock() > next_key

    def suggest(offset: int) -> Sequence[str]:
        nonlocal next_key, is_prepared
        pressed, hole = clock(), holes.at(offset)
        began = pressed if next_key == -math.inf else min(pressed, next_key)
        next_key = began + (LINE_SECONDS if hole.starts_line else KEY_SECONDS)
        is_prepared &= not hole.starts_line
        shown: Sequence[str] = ()
        with contextlib.suppress(Cancelled):
            done = completer.complete(replace(hole, awaits_partner="never"), is_late)
            stop_if(is_late)
            shown = _shown(done)
            if hole.starts_line and denoiser.info.partner:
                done = completer.complete(hole, is_late)
                stop_if(is_late)
                shown = _shown(done) or shown
            if not is_prepared:
                completer.prepare(hole, is_late)
                is_prepared = True
        return shown

    tally = type_block(holes.block, suggest)
    return tally.characters - tally.keys


def _shown(done: Completion) -> Sequence[str]:
    """The typist adds no closers and takes none, like an editor without snippets."""
    return [done.start.text] if done.start else [done.text] * done.show

"""Asks the engine for a block's suggestions as an editor would, for a typist who waits for each answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.completion.matches import forget_votes
from spanfill.engine.completion.trail import Trail
from spanfill.engine.files.privacy import PrivacyGate
from spanfill.engine.files.settings import Settings
from spanfill.engine.index.indexer import is_source_name
from spanfill.engine.models.interface import Denoiser, IsCancelled, never
from spanfill.engine.replay.blocks import AddedBlock, added_blocks
from spanfill.engine.replay.git import Repository
from spanfill.engine.replay.typist import TypingCounts, type_block
from spanfill.engine.replay.workspace import PastWorkspace
from spanfill.engine.syntax.languages import language_for_id, language_for_path

# With a time limit the model builds on the last key's work, as it does in an editor. This one never passes.
_AN_HOUR_MS = 3_600_000
_RECENT_LINES = 32  # about as many as the language server remembers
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
        path, recent = block.root / block.path, self.recent_lines(offset)
        elsewhere = self._index.elsewhere(path, block.language)
        return Hole(prefix, block.below, block.language.id, elsewhere=elsewhere, path=path, recent=recent)

    def recent_lines(self, offset: int) -> str:
        """What the typist has changed before the cursor's line."""
        typed = self.block.text[:offset].rpartition("\n")[0]
        return "\n".join("\n".join([*self.block.earlier_hunks, typed]).split("\n")[-_RECENT_LINES:])


def unhurried(settings: Settings) -> Settings:
    return replace(settings, time_limit_ms=_AN_HOUR_MS)


def replay(
    holes: BlockHoles, denoiser: Denoiser, settings: Settings, cancelled: IsCancelled = never
) -> TypingCounts:
    """The typist adds no closers and takes none, like an editor without snippets."""
    completer, request_ms = Completer(denoiser, unhurried(settings), Trail()), []
    forget_votes()  # or a second replay of the block would seem faster

    def suggest(offset: int) -> Sequence[str]:
        hole = holes.at(offset)
        if not hole.prefix.rpartition("\n")[2].strip():
            completer.prepare(hole, cancelled)
        done = completer.complete(hole, cancelled)
        request_ms.append(done.ms)
        return [done.start.text] if done.start else [done.text] * done.show

    return replace(type_block(holes.block, suggest), request_ms=request_ms)

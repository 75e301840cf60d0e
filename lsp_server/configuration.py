"""The settings in force for each document, from files, the editor and flags."""

import dataclasses
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.settings import Settings, load_settings
from spanfill.engine.syntax.languages import language_for_id
from spanfill.engine.workspace.privacy import hidden_reason
from spanfill.lsp_server.documents import Document
from spanfill.lsp_server.messages import Messages

SECTION = "spanfill"
SWITCHED_OFF = "spanfill is switched off by the `enabled` setting"
# Files are looked at again on the first use after this long. Nothing polls, so an idle server sleeps.
_FRESH_SECONDS = 2.0
_LOST_EXCLUDES = re.compile(r"(?:\.toml|`exclude`) is ignored")
_FOR_THE_EDITOR = ("serverPath", "trace")  # these share our section, but only the client reads them

Table = Mapping[str, object]


@dataclass(frozen=True)
class Policy:
    settings: Settings
    off: str = ""  # why the document gets no service
    hidden: bool = False  # not even its existence may be logged


class Configuration:
    def __init__(self, flags: Table, messages: Messages) -> None:
        self.roots: list[Path] = []
        self.on_file_change: Callable[[], None] = lambda: None
        self._flags, self._messages = flags, messages
        self._initial: Table = {}
        self._editor: Table = {}
        self._excluded: dict[Path | None, tuple[str, ...]] = {}
        self.by_root: Mapping[Path, Table] = {}
        self._folders: dict[Path | None, tuple[float, Settings]] = {}

    @property
    def main(self) -> Settings:
        """Those of the first root. They choose the model, and serve documents that have no folder."""
        return self.for_folder(self.roots[0] if self.roots else None)

    @property
    def is_enabled_anywhere(self) -> bool:
        return self.main.enabled or any(self.for_folder(root).enabled for root in self.roots)

    def set_initial(self, options: object) -> None:
        table = as_table(options)
        self._initial = as_table(table[SECTION]) if SECTION in table else table
        self.forget_files()

    def set_editor(self, table: Table, by_root: Mapping[Path, Table] | None = None) -> None:
        # Many editors send the same settings both ways. One that the user then removes has to go from both.
        self._initial = {name: value for name, value in self._initial.items() if name not in table}
        self._editor, self.by_root = table, by_root or {}
        self.forget_files()

    def forget_files(self) -> None:
        self._folders.clear()

    def policy(self, document: Document) -> Policy:
        main = self.main  # read in any case, so that a change of model in the user's file is noticed
        settings = self.for_folder(document.path.parent) if document.path else main
        if document.name and (reason := hidden_reason(document.name, self.roots, settings.exclude)):
            return Policy(settings, f"this file is never read: {reason}", hidden=True)
        if document.language_id == "dotenv":
            return Policy(settings, "this file is never read: dotenv files hold secrets", hidden=True)
        if not settings.enabled:
            return Policy(settings, SWITCHED_OFF)
        if any(
            language_for_id(name.lower()).id == document.language.id.lower()
            for name in settings.disabled_languages
        ):
            return Policy(settings, f"{document.language.id} is in the `disabled_languages` setting")
        return Policy(settings)

    def for_folder(self, folder: Path | None) -> Settings:
        read_at, known = self._folders.get(folder, (0.0, None))
        if known and time.monotonic() - read_at < _FRESH_SECONDS:
            return known
        settings = self._read(folder)
        self._folders[folder] = time.monotonic(), settings
        if known and settings != known:
            self._folders = {folder: self._folders[folder]}
            self.on_file_change()
        return settings

    def _read(self, folder: Path | None) -> Settings:
        above = (folder, *folder.parents) if folder else ()
        root = next((parent for parent in above if parent in self.roots), None)
        editor = self.by_root.get(root, self._editor) if root else self._editor
        settings, problems = load_settings(folder, self._initial, editor, self._flags)
        for problem in problems:
            self._messages.show_once(problem)
        # A nested project's own file must not expose what its root hides.
        inherited = self.for_folder(root).exclude if root and root != folder else ()
        if any(map(_LOST_EXCLUDES.search, problems)):  # nor must a typo expose what was hidden before it
            inherited += self._excluded.get(folder, ())
        self._excluded[folder] = tuple(dict.fromkeys(inherited + settings.exclude))
        return dataclasses.replace(settings, exclude=self._excluded[folder])


def as_table(value: object) -> Table:
    """Editors say "no settings" with null, or with Lua's empty list."""
    table = value if isinstance(value, dict) else {}
    return {name: item for name, item in table.items() if name not in _FOR_THE_EDITOR}

"""Decides whether a change that passes the command is safe. Passing is not enough."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spanfill.engine.repairs.check.sabotage import twins
from spanfill.engine.repairs.check.source import is_typo
from spanfill.engine.repairs.check.syntax_fixes import Revisions, SyntaxFixes, texts_of
from spanfill.engine.repairs.check.trials import Trials
from spanfill.engine.repairs.result import Doubt, Fix
from spanfill.engine.text.edits import Edit, apply_edits

_NAME = re.compile(r"[^\W\d]\w*")


class Grader:
    """Its runs of the command come on top of the search's time, and get `seconds` each."""

    def __init__(self, trials: Trials, syntax: SyntaxFixes, complaint: str, seconds: float) -> None:
        self._trials, self._syntax, self._complaint, self._seconds = trials, syntax, complaint, seconds

    def graded(self, revisions: Revisions) -> Revisions:
        """The command has judged them together, so one doubt makes them all unsafe."""
        doubts = {doubt for path in revisions for doubt in self._doubts(revisions, path)}
        doubt = next((doubt for doubt in Doubt if doubt in doubts), None)
        return {
            path: replace(old, fixes=tuple(replace(fix, safe=not doubt, doubt=doubt) for fix in old.fixes))
            for path, old in revisions.items()
        }

    def _doubts(self, revisions: Revisions, path: Path) -> Iterator[Doubt]:
        revision = revisions[path]
        mending = self._syntax.among(path, revision)
        if not mending and self._syntax.is_broken(path):  # a change that gets rid of the broken part
            yield Doubt.GUESS
        for fix in mending:
            lifted = fix.doubt is Doubt.UNCONFIRMED or (
                fix.doubt is Doubt.RIVAL and self._rivals_fail(revisions, path, fix)
            )
            if not fix.safe and not lifted:
                yield fix.doubt or Doubt.GUESS
        for fix in revision.fixes:
            if fix in mending or _respells(path, revision.original, fix, self._complaint):
                continue
            placed = revision.offsets().placed_near(0, len(revision.text))
            edits = (Edit(start, stop, edit.text) for edit, start, stop in placed if edit in fix.edits)
            if not any(self._is_run(revisions, path, edit) for edit in edits):
                yield Doubt.GUESS

    def _rivals_fail(self, revisions: Revisions, path: Path, fix: Fix) -> bool:
        """False if none is known: the command cannot have ruled out what it was never shown."""
        texts = texts_of(revisions)
        rivals = self._syntax.rivals(path, revisions[path], fix)
        return bool(rivals) and all(self._fails({**texts, path: rival}) for rival in rivals)

    def _is_run(self, revisions: Revisions, path: Path, edit: Edit) -> bool:
        texts = texts_of(revisions)
        for harmless, fatal in twins(path, texts[path], edit):
            if (run := self._trials.run({**texts, path: harmless}, self._seconds)) and run.passed:
                return self._fails({**texts, path: fatal})
        return False

    def _fails(self, texts: dict[Path, str]) -> bool:
        """A run that had to be stopped proves nothing."""
        run = self._trials.run(texts, self._seconds)
        return run is not None and run.status not in (None, 0)


def _respells(path: Path, text: str, fix: Fix, complaint: str) -> bool:
    """Whether it only turns a name that the command complains of into the one name that is near it."""
    new = apply_edits(text, fix.edits)
    before, after = _NAME.findall(text), _NAME.findall(new)
    if _NAME.split(text) != _NAME.split(new):
        return False
    changed = {(old, name) for old, name in zip(before, after, strict=True) if old != name}
    if len(changed) != 1:
        return False
    ((old, name),) = changed
    # A name that is used elsewhere too, or that an import would supply, may be the one that was meant.
    if old in after or (path.suffix == ".py" and old in sys.stdlib_module_names):
        return False
    rivals = set(before) - {old, name}
    if any(is_typo(old, rival) for rival in rivals) or rivals & {old + "s", old.removesuffix("s")}:
        return False
    return is_typo(old, name) and old in _NAME.findall(complaint)

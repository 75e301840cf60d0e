"""Turns fixes that were made one after another into fixes of the original text."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from spanfill.engine.repairs.result import Fix
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.text.edits import narrowed


def compose(text: str, steps: Iterable[Fix]) -> list[Fix]:
    """Each step's edits refer to the text that the step before it left. Steps that touch become one fix."""
    fixes = []
    for fix in functools.reduce(Revision.then, steps, Revision.of(text)).fixes:
        edits = [narrowed(text, edit.start, edit.stop, edit.text) for edit in fix.edits]
        fixes.append(replace(fix, edits=tuple(edit for edit in edits if edit.text or edit.start < edit.stop)))
    return [fix for fix in fixes if fix.edits]

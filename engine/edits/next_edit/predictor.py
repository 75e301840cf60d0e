"""From the recent changes to the one edit that is worth offering."""

import re
from collections.abc import Sequence

from spanfill.engine.edits.next_edit.differences import swaps
from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import NextEdit, Page
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled, never


def predict(
    target: Page,
    others: Sequence[Page] = (),
    infiller: Infiller | None = None,
    cancelled: IsCancelled = never,
) -> NextEdit | None:
    changes = sorted((c for page in (target, *others) for c in page.changes), key=lambda change: change.time)
    for last in changes[-1:]:
        for old, new in sorted(swaps(last.old, last.new)):
            if old.isidentifier() and new.isidentifier():
                lines = enumerate(target.text.split("\n"), target.first_row)
                sites = [Change(row, line, re.sub(rf"\b{old}\b", new, line)) for row, line in lines]
                sites = [site for site in sites if site.old != site.new and not target.refusals.forbids(site)]
                if sites:
                    return NextEdit(min(sites, key=lambda s: (s.row < last.row, s.row)), 1.0, tuple(sites))
    return None

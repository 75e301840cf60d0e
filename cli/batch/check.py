"""`--check`: the files are repaired together, and the user's command decides which fixes stay."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from spanfill.cli.batch.outcome import Outcome
from spanfill.cli.batch.pipeline import Scanned
from spanfill.cli.batch.worker import LocalWorker
from spanfill.engine.errors import InputError
from spanfill.engine.files.source import SourceText
from spanfill.engine.repairs.check.search import repair_until_passing


def repair_by_check(
    scanned: Scanned, worker: LocalWorker, command: str, seconds: float, unsafe: bool
) -> Iterator[Outcome]:
    root = Path.cwd()
    outcomes = list(scanned)
    sources: dict[Path, SourceText] = {}
    for outcome, task in outcomes:
        if task and outcome.source:
            path = Path(outcome.target.real)
            if not path.is_relative_to(root):
                raise InputError(
                    f"--check runs in a copy of the working directory, and {outcome.target.name} is not in it"
                )
            sources[path] = outcome.source
    if not sources:
        yield from (outcome for outcome, _ in outcomes)
        raise InputError("--check has no file that it could change")
    repairs = worker.with_model_if_possible(
        lambda: repair_until_passing(
            root,
            {path: source.text for path, source in sources.items()},
            command,
            worker.repairer,
            encode=lambda path, text: sources[path].encode(text),
            seconds=seconds,
            unsafe=unsafe,
        )
    )
    for outcome, _ in outcomes:
        yield dataclasses.replace(outcome, repair=repairs.get(Path(outcome.target.real), outcome.repair))

"""One run of the command on some revised texts, with its complaints in a form that can be compared."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from spanfill.engine.repairs.check.syntax_fixes import Revisions, texts_of
from spanfill.engine.repairs.check.trials import Run, Texts
from spanfill.engine.repairs.findings.complaint import Complaint, NamedFiles
from spanfill.engine.repairs.findings.json_formats import read_json
from spanfill.engine.repairs.findings.text_formats import read_text
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.text.lines import LineIndex

_TESTS_FAIL = re.compile(
    r"\d+ (?:failed|failing)\b|AssertionError|Assertion .* failed|^(?:--- )?FAIL|^not ok ", re.M
)
_TOOL_FAILS = re.compile(
    r"internal (?:compiler )?error|unexpectedly panicked|(?:ruff|gcc|clang) (?:crashed|failed)", re.I
)
_SOMETHING_FAILS = re.compile(
    r"Traceback \(most recent|panicked at|^panic: |Segmentation fault|^Killed", re.M
)


class Identity(NamedTuple):
    """What stays the same about a complaint while other lines change."""

    path: Path
    row: int  # in the original text
    code: str
    gist: str


def surplus(counts: Counter[Identity], others: Counter[Identity]) -> set[Identity]:
    """Those that `others` lacks. One that has only moved, as that of a whole block may, is no surplus."""

    def anywhere(identities: Counter[Identity]) -> Counter[Identity]:
        return Counter(identity._replace(row=0) for identity in identities.elements())

    more = anywhere(counts - others) - anywhere(others - counts)
    return {identity for identity in counts - others if identity._replace(row=0) in more}


def read_complaints(output: str, root: Path, texts: Texts) -> list[Complaint]:
    """`texts` are what the files held when the command ran in `root`."""
    files = NamedFiles(root, texts)
    return [*read_text(output, files), *read_json(output, files)]


class Standing:
    def __init__(self, originals: Texts, revisions: Revisions, run: Run) -> None:
        self.originals, self.revisions, self.run = originals, revisions, run
        self.complaints: dict[Path, list[tuple[Identity, Complaint]]] = {}
        by_path: dict[Path, list[Complaint]] = {}
        for complaint in read_complaints(run.whole_output, run.folder, {**originals, **texts_of(revisions)}):
            by_path.setdefault(complaint.path, []).append(complaint)
        for path, complaints in by_path.items():
            rows = self._original_rows(path, complaints)
            self.complaints[path] = [
                (Identity(path, row, complaint.code, complaint.gist), complaint)
                for row, complaint in zip(rows, complaints, strict=True)
            ]
        pairs = [pair for pairs in self.complaints.values() for pair in pairs]
        self.counts = Counter(identity for identity, _ in pairs)
        self.with_errors = {complaint.path for _, complaint in pairs if not complaint.is_warning}

    def revision(self, path: Path) -> Revision:
        return self.revisions.get(path) or Revision.of(self.originals[path])

    @property
    def has_failed_tests(self) -> bool:
        return _TESTS_FAIL.search(self.run.output) is not None

    def may_have_crashed(self, earlier: "Standing") -> bool:
        """A tool that did not finish has not withdrawn its complaints."""

        def is_new(mark: re.Pattern[str]) -> bool:
            return bool(mark.search(self.run.output) and not mark.search(earlier.run.output))

        if self.run.passed or self.run.status is None:
            return not self.run.passed
        ends_otherwise = self.run.status != earlier.run.status and not self.with_errors
        return is_new(_TOOL_FAILS) or (
            not self.has_failed_tests and (ends_otherwise or is_new(_SOMETHING_FAILS))
        )

    def _original_rows(self, path: Path, complaints: list[Complaint]) -> list[int]:
        if (revision := self.revisions.get(path)) is None:
            return [complaint.row for complaint in complaints]
        old, new, offsets = LineIndex(revision.original), LineIndex(revision.text), revision.offsets()
        return [old.row(offsets.backward(new.offset(complaint.row, 0))) for complaint in complaints]

"""Diagnoses or repairs a file through its regions. No fix gets out that would break the container."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Protocol

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.diagnose import diagnose, is_pasted
from spanfill.engine.repairs.diagnosis.dialects import refuse_conflict
from spanfill.engine.repairs.embedded.fragments import is_fragment, is_transcript, suggests_a_fragment
from spanfill.engine.repairs.embedded.ipython import IPYTHON, ipython_regions
from spanfill.engine.repairs.embedded.markdown import markdown_regions
from spanfill.engine.repairs.embedded.markup import component_regions, page_regions
from spanfill.engine.repairs.embedded.notebook import NotJson, notebook_regions
from spanfill.engine.repairs.embedded.region import CodeRegion
from spanfill.engine.repairs.result import Fix, Problem, Repair, UnsafeReason, apply_all
from spanfill.engine.syntax.languages import Language, language_for_id, language_for_path
from spanfill.engine.text.whitespace import to_plain

RegionReader = Callable[[str], list[CodeRegion]]

_READERS: dict[str, RegionReader] = {
    **dict.fromkeys(("jupyter", "ipynb", "jupyter-notebook", "notebook"), notebook_regions),
    IPYTHON.id: ipython_regions,
    "vue": component_regions,
    "svelte": component_regions,
    "html": page_regions,
    "markdown": markdown_regions,
}
# These are no rows of `Language`, since all of those are indexed and trained on.
_BY_SUFFIX = {
    ".ipynb": "jupyter",
    ".vue": "vue",
    ".svelte": "svelte",
    **dict.fromkeys((".mdx", ".qmd", ".rmd"), "markdown"),
}


class CodeJudge(Protocol):
    """`diagnose` or `Repairer.repair`, for a text that is no container."""

    def __call__(self, text: str, language: Language, /, *, filename: str) -> Repair: ...


@dataclass(frozen=True)
class RegionRepair:
    region: CodeRegion
    repair: Repair  # of the region's code


@dataclass(frozen=True)
class ContainerRepair(Repair):
    regions: tuple[RegionRepair, ...] = ()  # those that are not clean


_Parts = dict[int, RegionRepair]  # by the index of the region


def language_of_file(path: str) -> Language | None:
    container = _BY_SUFFIX.get(os.path.splitext(path)[1].lower())
    return language_for_id(container) if container else language_for_path(path)


def is_container(language: Language) -> bool:
    return language.id in _READERS


def examine(text: str, language: Language, filename: str, judge: CodeJudge, unsafe: bool = False) -> Repair:
    """What `judge` makes of a text, or of each of its regions. `unsafe` is what the judge allows."""
    if not is_container(language):
        return judge(text, language, filename=filename)
    if language.id in ("html", "vue", "svelte") and is_pasted(text, page := language_for_id("html")):
        # The page's scripts come into view once the paste is off, and the next run mends them.
        repair = judge(text, page, filename=filename)
        after = examine(repair.text, language, filename, judge).problems if repair.fixes else repair.remaining
        return replace(repair, remaining=after)
    try:
        return examine_regions(text, _READERS[language.id], filename, judge, unsafe)
    except NotJson:
        return _examine_json(text, language, filename, judge)


def examine_regions(text: str, read: RegionReader, filename: str, judge: CodeJudge, unsafe: bool) -> Repair:
    try:
        regions = read(text)
        parts = {
            index: RegionRepair(region, repair)
            for index, region in enumerate(regions)
            if (repair := _examine_region(region, filename, judge, unsafe)).problems or repair.skipped
        }
        if any(part.repair.problems for part in parts.values()) and "<<<<<<<" in text:
            refuse_conflict(to_plain(text))
        _refuse_if_skipped(text, list(parts.values()))
    except Unchecked as error:
        return Repair.unchecked(text, error)
    except RecursionError:
        return Repair.unchecked(text, Unchecked(SkipCause.OVER_LIMIT, "it is nested too deeply"))
    for index in _harmful(text, read, regions, parts):
        problems = parts[index].repair.problems
        parts[index] = RegionRepair(regions[index], Repair.unfixed(regions[index].code, problems))
    return _assembled(text, read, regions, parts)


def _examine_region(region: CodeRegion, filename: str, judge: CodeJudge, unsafe: bool) -> Repair:
    code, filename = region.code, region.filename or filename
    if not code.strip() or (region.in_docs and is_transcript(code)):
        return Repair(code)
    if region.in_docs:
        repair = examine(code, region.language, filename, _for_docs(judge, unsafe), unsafe)
        return Repair(code) if repair.skip_cause and not repair.skip_cause.fails_a_run else repair
    if region.unchecked and diagnose(code, region.language, filename=filename).problems:
        return Repair.unchecked(code, Unchecked(SkipCause.FOREIGN, region.unchecked))
    return examine(code, region.language, filename, judge, unsafe)


def _for_docs(judge: CodeJudge, unsafe: bool) -> CodeJudge:
    def lenient(text: str, language: Language, /, *, filename: str) -> Repair:
        if is_fragment(text, language):
            return Repair(text)
        repair = judge(text, language, filename=filename)
        offered = (*repair.fixes, *repair.withheld)
        if suggests_a_fragment(text, language, offered):
            return Repair.unfixed(text, tuple(replace(problem, sure=False) for problem in repair.problems))
        graded = tuple(fix.unsafe_for(UnsafeReason.IN_DOCS) for fix in offered)
        others = tuple(fix.unsafe_for(UnsafeReason.IN_DOCS) for fix in repair.alternatives)
        if unsafe:
            return replace(repair, fixes=graded, alternatives=others)
        return replace(
            repair, text=text, fixes=(), withheld=graded, remaining=repair.problems, alternatives=others
        )

    return lenient


def _refuse_if_skipped(text: str, parts: list[RegionRepair]) -> None:
    """A region that is not ours to check does not keep the others from being mended."""
    has_problems = any(problem.sure for part in parts for problem in part.repair.problems)
    for part in parts:
        if (cause := part.repair.skip_cause) and (cause.fails_a_run or not has_problems):
            line = text.count("\n", 0, part.region.start) + 1
            place = part.region.name or ("" if part.region.start == 0 else f"the code at line {line}")
            raise Unchecked(cause, f"{place}: {part.repair.skipped}" if place else part.repair.skipped)


def _examine_json(text: str, language: Language, filename: str, judge: CodeJudge) -> Repair:
    repair = judge(text, language_for_id("json"), filename=filename)
    if not repair.problems and not repair.skipped:
        return Repair.unchecked(text, Unchecked(SkipCause.PARSER_FAILED, "it is not one JSON document"))
    if repair.fixes and not repair.remaining:  # its cells come into view, and the next run mends them
        return replace(repair, remaining=examine(repair.text, language, filename, judge).problems)
    return repair


def _assembled(text: str, read: RegionReader, regions: list[CodeRegion], parts: _Parts) -> ContainerRepair:
    def placed(pick: Callable[[Repair], Sequence[Fix]]) -> tuple[Fix, ...]:
        return tuple(fix for part in parts.values() for fix in part.region.container_fixes(pick(part.repair)))

    fixes = placed(lambda repair: repair.fixes)
    fixed = apply_all(text, fixes)
    after = read(fixed) if fixes else regions
    problems = [_problems(part.region, part.repair, part.repair.problems) for part in parts.values()]
    remaining = [_problems(after[at], part.repair, part.repair.remaining) for at, part in parts.items()]
    return ContainerRepair(
        fixed,
        tuple(chain(*problems)),
        fixes,
        placed(lambda repair: repair.withheld),
        tuple(chain(*remaining)),
        alternatives=placed(lambda repair: repair.alternatives),
        regions=tuple(parts.values()),
    )


def _harmful(text: str, read: RegionReader, regions: list[CodeRegion], parts: _Parts) -> list[int]:
    """The regions whose fixes would change how the container reads, as a new `</script>` does.

    All are tried at once and then by halves, since harm is rare and each try reads the whole container.
    """
    applied = {index: part.repair.fixes for index, part in parts.items()}
    offered = {index: (*part.repair.fixes, *part.repair.withheld) for index, part in parts.items()}
    choices = [offered] if applied == offered else [offered, applied]
    if all(_reads_back(text, read, regions, chosen) for chosen in choices if any(chosen.values())):
        return []
    if len(items := list(parts.items())) == 1:
        return list(parts)
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return [index for half in halves for index in _harmful(text, read, regions, dict(half))]


def _reads_back(
    text: str, read: RegionReader, regions: list[CodeRegion], chosen: dict[int, tuple[Fix, ...]]
) -> bool:
    """Whether the container then has the same regions, with these fixes and no other change."""
    expected = [apply_all(region.code, chosen.get(index, ())) for index, region in enumerate(regions)]
    placed = [fix for index, fixes in chosen.items() for fix in regions[index].container_fixes(fixes)]
    try:
        found = read(apply_all(text, placed))
    except (Unchecked, NotJson, ValueError):
        return False
    is_same = [region.code.rstrip("\r\n") for region in found] == [code.rstrip("\r\n") for code in expected]
    return is_same and len(placed) == sum(map(len, chosen.values()))


def _problems(region: CodeRegion, repair: Repair, problems: Sequence[Problem]) -> list[Problem]:
    """A region that was skipped leaves an unsure problem, so that the file is not called clean."""
    found = [Problem(0, 0, repair.skipped, sure=False)] if repair.skipped else problems
    return [region.container_problem(problem) for problem in found]

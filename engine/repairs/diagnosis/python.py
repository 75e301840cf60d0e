"""Diagnoses Python. Code is broken only if CPython and ruff both reject it."""

import re
from dataclasses import replace

from spanfill.engine.errors import SkipCause, Unchecked
from spanfill.engine.repairs.diagnosis.checker import Reading
from spanfill.engine.repairs.diagnosis.dialects import refuse_foreign
from spanfill.engine.repairs.diagnosis.magics import CELL_MAGIC, MAGIC_IN_SCRIPT
from spanfill.engine.repairs.diagnosis.python_parsers import CPythonChecker, RuffChecker, ask_ruff
from spanfill.engine.repairs.result import FaultKind, Problem
from spanfill.engine.syntax.brackets import pair_brackets
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.lines import line_bounds, lines_around
from spanfill.engine.text.whitespace import indent_of

_CPYTHON = CPythonChecker()
_MAX_PROBLEMS = 20
_MAX_RECOMPILED = 3_000_000  # characters, over all the passes that look for magics or for further problems
# Blanking a broken statement can cause these faults, so they are no sign of a further problem.
_ECHOES = (FaultKind.EMPTY_BLOCK, FaultKind.INDENTATION, FaultKind.MISPLACED, FaultKind.LONE_TRY)
_OLD_EXCEPT = re.compile(r"\s*except\s+(?:[\w.]+|\(.*\))\s*,\s*([a-z_]\w*)\s*:")
_HEADERS = {"elif": "elif 0:", "else": "else:", "try": "try:", "except": "except:", "finally": "finally:"}
_BLOCK_START = re.compile(r"(?:if|elif|else|for|while|try|except|finally|with|def|class|async)\b")


def read_python(text: str, language: Language, filename: str) -> Reading | None:
    """None if the text is valid. Raises Unchecked if it cannot be judged."""
    if not (faults := _CPYTHON.faults(text)):
        return None
    if CELL_MAGIC.match(text):
        raise Unchecked(SkipCause.FOREIGN, "it starts with a notebook's cell magic, so it may not be Python")
    text, faults = _without_magics(text, faults)
    if not faults:
        return None
    refuse_foreign(text, language, filename, faults)
    verdict = ask_ruff(text)
    newer = [problem for problem in verdict.newer if not _is_old_except(text, problem)]
    if newer:
        return Reading(tuple(verdict.faults[:1]), language, RuffChecker(), text) if verdict.faults else None
    if not verdict.faults:
        is_python2 = bool(verdict.newer)  # an old `except`, as all that is really newer was dealt with above
        return Reading((replace(faults[0], sure=is_python2),), language, _CPYTHON, text)
    return Reading(_all_problems(text, language, faults[0], verdict.faults), language, _CPYTHON, text)


def uncover(text: str, language: Language, offset: int) -> str:
    """Blanks faulty statements on other lines, until the fault at `offset` is the one that CPython sees."""
    for _ in range(_MAX_PROBLEMS):
        faults = _CPYTHON.faults(text)
        if not faults or line_bounds(text, faults[0].start) == line_bounds(text, offset):
            break
        text = _without_statement(text, language, faults[0])
    return text


def _without_magics(text: str, faults: list[Problem]) -> tuple[str, list[Problem]]:
    # One at a time, where CPython stops: inside brackets or a string, such a line is no magic.
    for _ in range(max(2, _MAX_RECOMPILED // len(text))):
        start, stop = line_bounds(text, faults[0].start) if faults else (0, 0)
        start += len(indent_of(text[start:stop]))
        if not MAGIC_IN_SCRIPT.match(text, start, stop):
            return text, faults
        text = text[:start] + "0".ljust(stop - start, "#") + text[stop:]
        faults = _CPYTHON.faults(text)
    raise Unchecked(SkipCause.OVER_LIMIT, "it has too many notebook magics to be checked")


def _is_old_except(text: str, problem: Problem) -> bool:
    """`except A, e:` parses again since Python 3.14, but with an undefined `e` it can only be Python 2's."""
    found = _OLD_EXCEPT.match(text, *line_bounds(text, problem.start))
    if found is None:
        return False
    name = found[1]
    return not re.search(
        rf"\b(?:import|class|def)\b.*(?:\b{name}\b|\*)|\b{name}\s*=[^=]|^[ \t]*{name},?$", text, re.M
    )


def _all_problems(
    text: str, language: Language, first: Problem, confirmed: list[Problem]
) -> tuple[Problem, ...]:
    """CPython stops at one fault, so each is blanked to see the next. Ruff's later ones are often echoes."""
    problems = [first]
    for _ in range(min(_MAX_PROBLEMS - 1, _MAX_RECOMPILED // 4 // len(text)) if len(confirmed) > 1 else 0):
        text = _without_statement(text, language, problems[-1])
        faults = _CPYTHON.faults(text)
        if not faults or faults[0].kind in _ECHOES:
            break
        start, stop = line_bounds(text, faults[0].start)
        reach = lines_around(text, start, stop, 0, 1)[1]
        if any(start <= known.start <= stop for known in problems):
            break
        if not any(start <= fault.start <= reach for fault in confirmed):
            break
        problems.append(faults[0])
    return tuple(sorted(problems, key=lambda problem: problem.start))


def _without_statement(text: str, language: Language, fault: Problem) -> str:
    start, stop = line_bounds(text, fault.start)
    before = lex(text, language, 0, start)
    if still_open := pair_brackets(before).still_open:
        start = line_bounds(text, before[still_open[0][0]].start)[0]
    indent = indent_of(text[start:stop])
    start += len(indent)
    header = _BLOCK_START.match(text, start)
    if not header or still_open:
        rest = re.compile(rf"(?:\n+{indent}[ \t)\]}}].*)*").match(text, stop)
        stop = rest.end() if rest else stop
    following = text[stop : lines_around(text, stop, stop, 0, 1)[1]].rpartition("\n")[2]
    has_body = header is not None and len(indent_of(following)) > len(indent)
    stand_in = _HEADERS.get(header[0], "if 0:") if header and has_body else "0"
    if header and header[0] in ("def", "async") and has_body:
        stand_in = "def f():"
    blanked = re.sub(r".", " ", text[start:stop])
    return text[:start] + (stand_in + blanked[len(stand_in) :])[: stop - start] + text[stop:]

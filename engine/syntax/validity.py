"""Says whether an edit adds a syntax error. Errors that were already there do not count against it.

Python is judged by CPython's own parser, which stops at its first error, and the rest by tree-sitter.
"""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.grammars import load_grammar, parse, to_source
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.region import surroundings
from spanfill.engine.text.lines import line_end, line_start
from spanfill.engine.text.whitespace import indent_of, to_plain

_FILE = "<spanfill>"
_CLAUSE = re.compile(r"(elif|else|except|finally|case)\b")
_CLAUSE_OPENERS = {"elif": "if _:", "else": "if _:", "except": "try:", "finally": "try:"}
_DETAIL = re.compile(r"'\w[^']*'| \(.*")  # may quote the user's code
_DEPENDS_ON_THE_REST = re.compile("never closed|unterminated|expected|outside")
_MAX_STATEMENT_LINES = 40  # chosen, not fitted

warnings.filterwarnings("ignore", module=_FILE)  # they are about the user's code


@dataclass(frozen=True)
class Verdict:
    error: str = ""  # holds none of the user's text
    whole: bool = True  # whether the code around the edit then parses as it stands


def is_checked(language: Language) -> bool:
    return language.is_python or load_grammar(language) is not None


def added_error(prefix: str, old: str, new: str, suffix: str, language: Language) -> str:
    """Why replacing `old` by `new` adds a syntax error, or "". The work is bounded."""
    return judge(*surroundings(prefix, suffix, language), to_plain(old), to_plain(new), language).error


def judge(above: str, below: str, old: str, new: str, language: Language) -> Verdict:
    """`above` and `below` come from `surroundings`."""
    if language.is_python:
        return _judge_python(above, below, old, new, language)
    if not _errors(above + new + below, language):
        return Verdict()
    known = _errors(above + old + below, language)
    end, cursor = line_end(below), len(to_source(above))
    line, rest = above + new + below[:end], below[end:]
    before, after = (nesting_of(above + text + below, language) for text in (old, new))
    balanced = after.faults <= before.faults and after.imbalance <= before.imbalance
    first = len(to_source(above[: line_start(above)]))
    unclosed = after.closers(before=line_start(above))
    if unclosed and balanced and not _errors(f"{line}{rest}\n{unclosed}", language):
        return Verdict(whole=False)  # a file that is still being written
    for ending in _endings(line, above, bool(known) and balanced, language):
        errors = _errors(line + ending + rest, language)
        if known and (balanced or ending):
            # Recovery from another error is erratic, so only what it reports at the edit says anything.
            last = len(to_source(line + ending + rest[: len(rest) - len(rest.lstrip())]))
            errors = [
                (start, stop)
                for start, stop in errors
                if (first <= start <= last or first < stop <= last)
                and not (stop < cursor and (start, stop) in known)
            ]
            errors += [(first, last)] * (
                nesting_of(line + ending + rest, language).imbalance > before.imbalance
            )
        if not errors:
            return Verdict(whole=False)
    return Verdict(f"the {language.id} parser finds a new syntax error", whole=False)


def _endings(line: str, above: str, was_unfinished: bool, language: Language) -> list[str]:
    """Nothing, then what the user may have yet to type after the edited line."""
    nesting, code = nesting_of(line, language), line.rstrip()
    endings = [""]
    if code.endswith("{"):  # as in `items.forEach((item) => {`
        endings += ["\n" + nesting.closers(after=line_start(above)) + stop for stop in ("", ";")]
        endings.append("\n} finally {}")
    elif "}" not in language.block_ends:
        endings += [f"\n{ending}" for ending in language.block_ends]
    elif code.endswith((")", "else", ":")):
        endings.append("\n{}")
    if was_unfinished and above[line_start(above) :].strip():
        own = nesting.closers(after=line_start(above), before=len(above))
        endings += [own + stop for stop in ("", ";", ",", " {}", " {")]
    return list(dict.fromkeys(endings))


@functools.lru_cache(maxsize=8)  # the checks of one suggestion ask about the same texts
def _errors(text: str, language: Language) -> list[tuple[int, int]]:
    """Byte ranges."""
    tree = parse(to_source(text), language)
    found, pending = [], [tree.root_node] if tree else []
    while pending:
        node = pending.pop()
        broken = [child for child in node.children if child.has_error or child.is_missing]
        if node.is_error or node.is_missing or (node.has_error and not broken):  # the last: a hidden token
            found.append((node.start_byte, node.end_byte))
        pending += broken
    return found


class _CompileError(NamedTuple):
    description: str  # for people; holds none of the user's text
    line: int = 0
    columns: tuple[int, int] = (0, 0)
    is_indentation: bool = False
    depends_on_the_rest: bool = False  # whether more text after it could mend it


def _judge_python(above: str, below: str, old: str, new: str, language: Language) -> Verdict:
    error = _first_error(above + new + below)
    if error is None:
        return Verdict()
    start, end = line_start(above), line_end(below)
    line, rest = above + new + below[:end], below[end:]
    before, after = (nesting_of(above + text + below, language) for text in (old, new))
    balanced = after.imbalance <= before.imbalance
    # What the user began on this line, and has yet to finish.
    closers = after.closers(start, len(above)) if balanced else ""
    endings = [closers, f"{closers}:", f"{closers}: pass"] if closers or below[:end].strip() else []
    if any(_first_error(text) is None for text in _finishings(line, rest, len(above), endings)):
        return Verdict(whole=False)
    if balanced and _is_in_typed_text(error, above, old + below):
        return Verdict(whole=False)
    refusal = Verdict(f"Python finds a new syntax error: {error.description}", whole=False)
    placeholder = f"{indent_of(above[start:] + old)}pass"
    without_edit = (above + old + below, above[:start] + rest, above[:start] + placeholder + rest)
    if any(_first_error(text) is None for text in without_edit):
        return refusal

    # Something else is wrong too, so the edited statement is judged alone.
    rows = range(above.count("\n") + 1, line.count("\n") + 2)
    if error.is_indentation and error.line in rows and not above[start:].strip():
        return refusal
    for statement, cursor in _statements(above, new + below, len(new), language):
        texts = (statement, *_finishings(statement, "", cursor, endings))
        if any(_first_error(_alone(text), ast.PyCF_ONLY_AST) is None for text in texts):
            return Verdict(whole=False)
    return refusal


def _is_in_typed_text(error: _CompileError, above: str, after_cursor: str) -> bool:
    """Whether the line goes wrong before the cursor, whatever follows it."""
    if error.line != above.count("\n") + 1 or max(error.columns) >= len(above) - line_start(above):
        return False
    return not error.depends_on_the_rest and _first_error(above + after_cursor) == error


def _finishings(line: str, rest: str, cursor: int, endings: list[str]) -> Iterator[str]:
    """The code with what the user has yet to type after `line`."""
    last = line[line_start(line) :]
    yield from (line + ending + rest for ending in endings)
    indent = indent_of(line[line_start(line, cursor) :] if last.lstrip().startswith(")") else last)
    if last.lstrip().startswith("@"):
        yield f"{line}\n{indent}def _(): pass{rest}"
    if ":" in last:
        for body in ("pass", "case _: pass"):
            yield f"{line}\n{indent} {body}{rest}"
        line += f"\n{indent} pass" if last.rstrip().endswith(":") else ""
    for opened in list(re.finditer(r"^([ \t]*)try:", line, re.MULTILINE))[-1:]:
        yield f"{line}\n{opened[1]}finally: pass{rest}"
        yield f"{line}{rest}\n{opened[1]}finally: pass"


def _statements(above: str, after: str, length: int, language: Language) -> Iterator[tuple[str, int]]:
    """Guesses at the statements that the edit touches, each with the cursor's offset in it."""
    nesting = nesting_of(above, language)
    starts = [line_start(above, at) for at, _ in nesting.openers] + [line_start(above)]
    if len(nesting.quote) == 3:
        starts.append(line_start(above, above.rfind(nesting.quote)))
    for start in dict.fromkeys(starts):
        end = line_end(after, length)
        yield above[start:] + after[:end], len(above) - start
        for _ in range(_MAX_STATEMENT_LINES):
            state = nesting_of(above[start:] + after[:end], language)
            if end >= len(after) or not (state.openers or state.quote):
                break
            end = line_end(after, end + 1)
        yield above[start:] + after[:end], len(above) - start


def _alone(statement: str) -> str:
    """Puts lines from inside blocks into blocks of their own, with the clause that they continue."""
    first = indent_of(statement)
    clause = _CLAUSE.match(statement, len(first))
    if clause and clause[1] == "case":
        return f"match _:\n{statement}"
    depths = sorted({len(indent_of(line)) for line in statement.split("\n") if line.strip()} | {0})
    opening = "".join(f"{first[:depth]}if _:\n" for depth in depths if depth < len(first))
    return opening + (f"{first}{_CLAUSE_OPENERS[clause[1]]} pass\n" if clause else "") + statement


def _first_error(code: str, flags: int = 0) -> _CompileError | None:
    indented = code.lstrip(" \t").startswith(("def ", "class ", "async ")) and code[0] in " \t"
    try:
        # A method of a class that starts out of reach. Notebooks may await at the top level.
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        compile(f"if 1:\n{code}" if indented else code, _FILE, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return _CompileError(
            _DETAIL.sub("", error.msg).strip(),
            (error.lineno or 1) - indented,
            (error.offset or 0, error.end_offset or 0),
            isinstance(error, IndentationError),
            bool(_DEPENDS_ON_THE_REST.search(error.msg)),
        )
    except (RecursionError, MemoryError, ValueError):
        return _CompileError("nested too deeply")
    return None

"""Judges an edit to Python with CPython's own parser, which stops at its first error."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from spanfill.engine.syntax.brackets import nesting_of
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.lines import line_end, line_start
from spanfill.engine.text.whitespace import indent_of

_FILE = "<spanfill>"
_CLAUSE = re.compile(r"(elif|else|except|finally|case)\b")
_CLAUSE_OPENERS = {"elif": "if _:", "else": "if _:", "except": "try:", "finally": "try:"}
_DETAIL = re.compile(r"'\w[^']*'| \(.*")  # may quote the user's code
_DEPENDS_ON_THE_REST = re.compile("never closed|unterminated|expected|outside")
_MAX_STATEMENT_LINES = 40  # chosen, not fitted

warnings.filterwarnings("ignore", module=_FILE)  # they are about the user's code


class _CompileError(NamedTuple):
    description: str  # for people; holds none of the user's text
    line: int = 0
    columns: tuple[int, int] = (0, 0)
    is_indentation: bool = False
    depends_on_the_rest: bool = False  # whether more text after it could mend it


def python_error_added(above: str, below: str, old: str, new: str, language: Language) -> tuple[str, bool]:
    """Returns why the edit adds an error (or ""), and whether the code then compiles as it stands."""
    error = _first_error(above + new + below)
    if error is None:
        return "", True
    start, end = line_start(above), line_end(below)
    line, rest = above + new + below[:end], below[end:]
    before, after = (nesting_of(above + text + below, language) for text in (old, new))
    balanced = after.imbalance <= before.imbalance
    # What the user began on this line, and has yet to finish.
    closers = after.closers(start, len(above)) if balanced else ""
    endings = [closers, f"{closers}:", f"{closers}: pass"] if closers or below[:end].strip() else []
    if any(_first_error(text) is None for text in _finishings(line, rest, len(above), endings)):
        return "", False
    if balanced and _is_in_typed_text(error, above, old + below):
        return "", False
    reason = f"Python finds a new syntax error: {error.description}"
    placeholder = f"{indent_of(above[start:] + old)}pass"
    without_edit = (above + old + below, above[:start] + rest, above[:start] + placeholder + rest)
    if any(_first_error(text) is None for text in without_edit):
        return reason, False

    # Something else is wrong too, so the edited statement is judged alone.
    rows = range(above.count("\n") + 1, line.count("\n") + 2)
    if error.is_indentation and error.line in rows and not above[start:].strip():
        return reason, False
    for statement, cursor in _statements(above, new + below, len(new), language):
        texts = (statement, *_finishings(statement, "", cursor, endings))
        if any(_first_error(_alone(text), ast.PyCF_ONLY_AST) is None for text in texts):
            return "", False
    return reason, False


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

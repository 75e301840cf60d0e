"""Builds the canvas for a cursor, choosing its context by syntax."""

import functools

from spanfill.engine.models.interface import Canvas
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.outline import enclosing_signature_rows, import_rows, outer_rows_by_indentation
from spanfill.engine.syntax.symbols import read_symbols
from spanfill.engine.text.lines import line_end, line_start, lines_after, lines_before
from spanfill.engine.text.whitespace import to_canvas_whitespace, without_unparsable

# Chosen, not fitted.
_CHARACTERS_PER_TOKEN = 6  # generous: the denoiser makes the exact cut
_SCOPE_CHARACTERS = 24_000  # how far up an enclosing signature is looked for
_HEAD_CHARACTERS = 3_000
_MAX_TYPED = 160  # characters of the cursor's line that are rerun on every key
_MAX_TAIL = 80
_MAX_LINE = 400
_MAX_IMPORT_LINES = 30


def build_canvas(
    prefix: str, suffix: str, language: Language, context_tokens: int = 384, head: str = "", hint: str = ""
) -> Canvas:
    """The work is bounded however long `prefix` and `suffix` are.

    Nothing on the cursor's line has a say in the context, which is why it stays the same from key to key.
    """
    reach = context_tokens * _CHARACTERS_PER_TOKEN
    start, end = line_start(prefix), line_end(suffix)
    if len(prefix) - start > _MAX_TYPED:  # in steps, so that the context still outlasts many keys
        start += (len(prefix) - start - _MAX_TYPED // 2) // (_MAX_TYPED // 2) * (_MAX_TYPED // 2)
    end = min(end, _MAX_TAIL)
    above = _plain(lines_before(prefix, start, max(reach, _SCOPE_CHARACTERS)))
    below = _plain(lines_after(suffix, end, reach)) or "\n"

    lines = above.split("\n")
    near = range(len(lines) - 1 - lines_before(above, len(above), reach).count("\n"), len(lines))
    signatures, imports = _landmarks(above, below, language)
    if head or start > _SCOPE_CHARACTERS:
        top = _plain(lines_after(head or prefix[: start - _SCOPE_CHARACTERS], 0, _HEAD_CHARACTERS))
        top_lines = [top.split("\n")[row] for row in _landmarks(top, "", language)[1]]
    else:
        top_lines = []
    hints = [_plain(hint), ""] if hint else []
    top_lines = hints + top_lines
    rows = sorted({*signatures, *imports, *near})
    place = {row: len(top_lines) + index for index, row in enumerate(rows)}
    pinned = [*range(len(hints)), *(place[row] for row in (*signatures, *imports)), *range(len(top_lines))]
    kept = [*top_lines, *(lines[row] for row in rows)]
    return Canvas(
        prefix="\n".join([*(line[:_MAX_LINE] for line in kept[:-1]), kept[-1][-_MAX_LINE:]]),
        typed=_plain(prefix[start:]),
        tail=without_unparsable(suffix[:end]),
        suffix="\n".join(line[:_MAX_LINE] for line in below.split("\n")),
        pinned=tuple(dict.fromkeys(pinned)),
    )


def _plain(text: str) -> str:
    return to_canvas_whitespace(text.removeprefix("\ufeff"))


@functools.lru_cache(maxsize=8)
def _landmarks(above: str, below: str, language: Language) -> tuple[list[int], list[int]]:
    """Rows of `above`: the signatures that enclose its end, innermost first, and the imports."""
    symbols = read_symbols(above + below, language)
    if symbols.root is None or not above.strip():
        return [], []
    rows, signatures = above.count("\n"), enclosing_signature_rows(symbols, len(above.rstrip()) - 1)
    if symbols.root.has_error:  # half-typed code, or a window that starts inside a definition
        signatures += outer_rows_by_indentation(above.split("\n"))
    imports = import_rows(symbols)[:_MAX_IMPORT_LINES]
    return [row for row in signatures if row < rows], [row for row in imports if row < rows]

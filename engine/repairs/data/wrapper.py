"""Finds a document inside the Markdown fence or the prose that a language model put round it."""

import re
from dataclasses import replace

from spanfill.engine.repairs.data.json_scalars import STRING
from spanfill.engine.repairs.part import Mending, graded, problem_at
from spanfill.engine.text.edits import Edit

_FENCE = re.compile(r"(?<![^\r\n])(?P<mark>`{3,}|~{3,})[ \t]*(?P<tag>[\w-]*)[ \t]*(?:\r\n?|\n|\Z)")
_ONE_LINE_FENCE = re.compile(r"\s*(`{1,3})(?:json)?[ \t]*([\[{].*?)[ \t]*\1\s*", re.DOTALL | re.IGNORECASE)
_DATA_IN_PROSE = re.compile(
    r"\"\"\"|'''|[\"']\s*:|^[ \t]*(?:[\[{]|[\w.\"-]+\s*=|(?:- )?[a-z_][\w.-]*:\s)", re.MULTILINE
)
_LEAD_IN = re.compile(r"\s*+[^\W\d_][^\[\]{}=]*+(?=[\[{])")
_SIGN_OFF = re.compile(r"\s+[^\W\d_][^\s\[\]{}]* [^\[\]{}]+")


def unwrapped(text: str, language_id: str) -> tuple[int, int, Mending] | None:
    """Where the document is, and the removal of all else. None unless it is one, with a wrapper round it."""
    bounds = _fenced(text)
    if bounds is None and language_id == "json":
        bounds = _in_prose(text)
    if bounds is None:
        return None
    start, stop = bounds
    before, after = text[:start], text[stop:]
    prose = _FENCE.sub("", before) + "\n" + _FENCE.sub("", after.lstrip())
    if not text[start:stop].strip() or _DATA_IN_PROSE.search(prose):
        return None
    only_fence = prose.strip().strip("`").strip().lower() in ("", "json")
    what = "the Markdown fence" if only_fence else "the text round the document"
    edits = [Edit(0, start, ""), Edit(stop, len(text), "")]
    if not text[start:stop].endswith(("\n", "\r")):  # the final line break stays
        edits[1] = Edit(stop, max(stop, len(text.removesuffix("\n").removesuffix("\r"))), "")
    edits = [edit for edit in edits if edit.start < edit.stop]
    problem = problem_at(text, edits[0].start, edits[0].stop, f"{what} is not part of the data")
    fix = replace(graded(f"Remove {what}", tuple(edits), only_fence), unwraps=True)
    return start, stop, Mending((problem,), (fix,))


def _fenced(text: str) -> tuple[int, int] | None:
    fences = list(_FENCE.finditer(text))
    if not fences:
        inline = _ONE_LINE_FENCE.fullmatch(text)
        return inline.span(2) if inline else None
    first, last = fences[0], fences[-1]
    if len(fences) == 1:
        if not first["tag"] and not text[first.end() :].strip():  # the prompt held the opening fence
            return 0, first.start()
        end = len(text.rstrip())
        glued = text.endswith(first["mark"], first.end(), end)
        return first.end(), end - len(first["mark"]) if glued else len(text)
    # With a second block, nothing says which of them is meant.
    return (first.end(), last.start()) if len(fences) == 2 and not last["tag"] else None


def _in_prose(text: str) -> tuple[int, int] | None:
    lead_in = _LEAD_IN.match(text)
    start = lead_in.end() if lead_in and lead_in[0].rstrip(" \t\r").endswith(tuple(":.!\n")) else 0
    end = max(text.rfind("}"), text.rfind("]")) + 1
    bare = re.sub(STRING, "", text[start:end])
    closed = bare.count("{") == bare.count("}") and bare.count("[") == bare.count("]")
    signed_off = closed and end > start and _SIGN_OFF.fullmatch(text, end) and '"' not in text[end:]
    if not text[start:].lstrip().startswith(("{", "[")) or not (start or signed_off):
        return None
    return start, end if signed_off else len(text)

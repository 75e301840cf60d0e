"""Finds text in the file that the hole may repeat, for the denoiser to check in one pass."""

from spanfill.engine.canvas.canvas import Canvas

_LEAST_MATCH = 4  # characters


def drafts_for(canvas: Canvas) -> tuple[str, ...]:
    """The rest of the nearest line that shares the longest run with the end of what is typed."""
    typed = canvas.typed.lstrip()
    for start in range(len(typed) - _LEAST_MATCH + 1):
        for text, find in ((canvas.prefix, str.rfind), (canvas.suffix, str.find)):
            if (at := find(text, typed[start:])) >= 0:
                rest = text[at + len(typed) - start :].partition("\n")[0]
                return (rest,) if rest else ()
    return ()

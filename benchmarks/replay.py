"""Held-out files typed key by key, beside a baseline that copies the most similar line of the file.

The typist indents for free, and accepts a suggestion with one key if the file goes on with exactly that
text. A wrong suggestion counts once, however many keys it stays for. Nothing below the cursor is written yet.
"""

import argparse
import difflib
import random
from collections import Counter
from collections.abc import Callable, Iterator

from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.models.supply.loader import load_denoiser
from spanfill.engine.text.whitespace import indent_of
from spanfill.training.corpus import Corpus, gather
from spanfill.training.examples import draw_row
from spanfill.training.holes import ParsedFile

LANGUAGES = ("python", "javascript", "typescript", "java", "go", "rust", "c", "cpp")
_LINES_IN_A_ROW = 3

Suggest = Callable[[str, str], str]  # (prefix, language) -> what is shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stretches", type=int, default=10, help="runs of three lines for each language")
    parser.add_argument(
        "--finished", type=int, default=200, help="line ends at which to ask in finished code"
    )
    add_model_arguments(parser)
    arguments = parser.parse_args()
    settings = settings_from(arguments)
    completer = Completer(load_denoiser(settings.model_choice), settings)
    corpus = gather([], public=True, report=print).validation

    def ours(prefix: str, language: str) -> str:
        done = completer.complete(Hole(prefix, "\n", language))
        return done.text if done.show else ""

    shown = 0
    for _, (file, row) in zip(range(arguments.finished), _places(corpus), strict=False):
        prefix, suffix = "\n".join(file.lines[: row + 1]), "\n".join(["", *file.lines[row + 1 :]])
        shown += completer.complete(Hole(prefix, suffix, file.language.id)).show
    print(f"suggestions at the end of finished lines: {shown} of {arguments.finished}")
    print(f"{'language':12} {'lines':>5}  keys saved: ours, baseline   wrong per 100 lines: ours, baseline")
    for language in LANGUAGES if arguments.stretches else ():
        tallies: list[Counter[str]] = [Counter(), Counter()]
        for _, (file, row) in zip(range(arguments.stretches), _places(corpus, language), strict=False):
            for tally, suggest in zip(tallies, (ours, similar_line), strict=True):
                tally += replay(file.lines[:row], file.lines[row : row + _LINES_IN_A_ROW], language, suggest)
        saved = "".join(f"{1 - tally['keys'] / tally['characters']:10.1%}" for tally in tallies)
        wrong = "".join(f"{100 * tally['wrong'] / tally['lines']:10.0f}" for tally in tallies)
        print(f"{language:12} {tallies[0]['lines']:5}        {saved}                {wrong}", flush=True)


def replay(above: list[str], lines: list[str], language: str, suggest: Suggest) -> Counter[str]:
    """Suggestions are judged by their first line, as if accepted line by line."""
    tally: Counter[str] = Counter()
    for row, line in enumerate(lines):
        prefix = "".join(f"{earlier}\n" for earlier in (*above, *lines[:row]))
        column, on_screen = len(indent_of(line)), ""
        tally.update(lines=bool(line), characters=len(line) - column)
        while column < len(line):
            if not on_screen:
                on_screen = suggest(prefix + line[:column], language).partition("\n")[0]
                tally["wrong"] += not line.startswith(on_screen, column)
            tally["keys"] += 1
            if on_screen and line.startswith(on_screen, column):
                column, on_screen = column + len(on_screen), ""
            else:
                on_screen = on_screen[1:] if on_screen.startswith(line[column]) else ""
                column += 1
    return tally


def similar_line(prefix: str, language: str) -> str:
    """Of the lines that start with what is typed, the one whose previous line is most like ours."""
    *lines, typed = (line.lstrip() for line in prefix.split("\n"))
    rows = [row for row in range(1, len(lines)) if lines[row].startswith(typed) and lines[row] != typed]

    def likeness(row: int) -> tuple[float, int]:
        return difflib.SequenceMatcher(None, lines[row - 1], lines[-1]).ratio(), row

    return lines[max(rows[-200:], key=likeness)][len(typed) :] if rows else ""


def _places(corpus: Corpus, language: str = "") -> Iterator[tuple[ParsedFile, int]]:
    rng = random.Random(f"replay {language}")
    while True:
        source = corpus.draw(rng)[1]
        if source.language.id == language or (not language and source.language.id in LANGUAGES):
            file = ParsedFile(source)
            if (row := draw_row(file, rng)) is not None and file.lines[row]:
                yield file, row


if __name__ == "__main__":
    main()

"""Examples whose holes call a function that only the canvas's slot of definitions describes."""

import random
import re
from dataclasses import replace

from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.text.whitespace import indent_of
from spanfill.training.corpus import Corpus, SourcePackage
from spanfill.training.examples import Example, are_apart, example_of, window_around, with_decoys
from spanfill.training.holes import CutHole, ParsedFile, between_brackets

_CALL = re.compile(r"\b([A-Za-z_]\w{3,})\(")
# Every number in this file is chosen, not fitted. The shipped adapters were trained with them.
_CONTEXT_SIZES = (96, 128, 192, 256)
_MOST_HOLES, _FILE_TRIES = 4, 30
_MADE_UP_CHANCE, _SHUFFLED_CHANCE, _IN_BRACKETS_CHANCE = 0.6, 0.5, 0.25


def draw_call_example(corpus: Corpus, vocabulary: Vocabulary, rng: random.Random) -> Example | None:
    """None if the corpus seems to have no calls to its own functions."""
    for _ in range(_FILE_TRIES):
        package, source = corpus.draw(rng)
        if calls := _calls(ParsedFile(source), package):
            break
    else:
        return None
    first = rng.choice(list(calls))
    # A made-up name can only be copied from the slot, never recalled.
    names = {
        name: _made_up(rng) if rng.random() < _MADE_UP_CHANCE else name
        for name in dict.fromkeys(calls.values())
    }

    def renamed(text: str) -> str:
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)

    file = ParsedFile(replace(source, text=renamed(source.text)))
    window, _ = window_around(file, first, rng.choice(_CONTEXT_SIZES), vocabulary, rng)
    rows = [first]
    for row in rng.sample(list(calls), len(calls)):
        apart = all(are_apart(file, range(row, row + 1), range(other, other + 1)) for other in rows)
        if len(rows) < _MOST_HOLES and row in window and row > window.start + 2 and apart:
            rows.append(row)
    holes = [_cut_at_call(file, row, names[calls[row]], rng) for row in sorted(rows)]
    chosen = with_decoys([calls[row] for row in rows], package, rng)
    if rng.random() < _SHUFFLED_CHANCE:  # otherwise the most useful come first, as the index has them
        rng.shuffle(chosen)
    definitions = "\n".join(renamed(package.signatures[name]) for name in chosen)
    return example_of(file, window, holes, lambda _: definitions, vocabulary, rng)


def _calls(file: ParsedFile, package: SourcePackage) -> dict[int, str]:
    """The rows in function bodies that call one of the package's definitions, with its name."""
    found = (
        (row, name)
        for row, line in enumerate(file.lines)
        for name in _CALL.findall(line)[:2]
        if name in package.signatures and not package.signatures[name].startswith(line.strip())
    )
    return {row: name for row, name in found if file.appeal(row) == 1}


def _cut_at_call(file: ParsedFile, row: int, name: str, rng: random.Random) -> CutHole:
    line = file.lines[row]
    start = line.index(f"{name}(")
    if rng.random() < _IN_BRACKETS_CHANCE and (hole := between_brackets(file, row, rng)):
        return hole
    places = (len(indent_of(line)), start, start + rng.randint(2, len(name)), start + len(name) + 1)
    column = rng.choices(places, (1, 3, 3, 2))[0]
    return CutHole(range(row, row + 1), line[:column], line[column:])


def _made_up(rng: random.Random) -> str:
    def word() -> str:
        return "".join(
            rng.choice("bcdfghklmnprstvwz") + rng.choice("aeiouy") for _ in range(rng.randint(1, 3))
        )

    first, second = word(), word()
    return rng.choice((first + second, f"{first}_{second}", first + second.title()))

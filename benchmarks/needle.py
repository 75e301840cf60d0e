"""Does a function that is defined once, far away and among decoys, reach the canvas, and is it called right?

The caller holds the function's arguments in variables, among others and in another order. A third of them are
named a little differently from the parameter. Beyond that the hole carries one cue, as a user's code would.
"""

import ast
import itertools
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.haystack import NOUNS, VERBS, Haystack, Plant, build_haystack
from benchmarks.typist import Typist, argument_parser, share
from spanfill.cli.options import settings_from
from spanfill.engine.completion.hole import Hole
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import language_for_id

SIZES = {"4K": 4_000, "32K": 32_000, "128K": 128_000, "1M": 1_000_000}
PLACES = ("imported", "not imported", "far above")
CUES = ("name and bracket", "start of the name", "comment", "variables only")
_PYTHON = language_for_id("python")
_FAR_TOKENS = 1_000  # well beyond the canvas
_WINDOW = 40_000  # characters before the cursor that an editor's request carries
_COMMENTS = ("# {0} every {2}'s {1}", "# now {0} the {1}s for this {2}", "# we need the {1} per {2} here")


@dataclass(frozen=True)
class NeedleCase:
    place: str
    cue: str
    needle: Plant
    arguments: list[str]
    prefix: str  # of the caller's part of the file
    suffix: str


def main() -> None:
    parser = argument_parser(__doc__, cases=240)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    typist = Typist(settings_from(arguments))
    reach: dict[str, list[bool]] = defaultdict(list)
    right: dict[str, list[bool]] = defaultdict(list)
    notes = {}
    for size in arguments.sizes:
        rng = random.Random(f"{arguments.seed} {size}")
        seconds: list[float] = []
        kinds = rng.sample(list(itertools.product(PLACES, CUES)), len(PLACES) * len(CUES))
        while len(reach[size]) < arguments.cases:
            haystack = build_haystack(SIZES[size], typist.vocabulary, rng)
            done = len(reach[size])
            numbers = range(done, min(arguments.cases, done + max(len(kinds), len(haystack.plants) // 2)))
            cases = {n: _case(*kinds[n % len(kinds)], haystack, SIZES[size], rng) for n in numbers}
            for number, hole in _holes(cases, haystack, typist, seconds):
                case = cases[number]
                reached = case.needle.signature in typist.sees(hole)
                text = typist.complete(hole) if number < arguments.sample else None
                for row in (size, case.place, case.cue):
                    reach[row].append(reached)
                    right[row] += [] if text is None else [_is_right(case, text)]
                if arguments.verbose and not (reached and (text is None or right[size][-1])):
                    print(f"--- {case.place}: {case.needle.signature}\n{hole.definitions}")
                    print(f"{case.prefix[case.prefix.rindex('def ') :]}‸{text or ''}", flush=True)
        notes[size] = f"{max(seconds):10.1f} {typist.lookup_times():>26}"
    print(f"{'':18} {'reaches canvas':>15} {'right call':>14} {'indexing s':>10} lookup ms, median / p99")
    for row in (*arguments.sizes, *PLACES, *CUES):
        print(f"{row:18} {share(reach[row]):>15} {share(right[row]):>14} {notes.get(row, '')}")


def _case(place: str, cue: str, haystack: Haystack, tokens: int, rng: random.Random) -> NeedleCase:
    plants = [p for p in haystack.plants if place != "far above" or p.offset < tokens - _FAR_TOKENS]
    needle, *others = rng.sample(plants, 4)
    arguments = [
        rng.choice((p, p, f"{rng.choice(('new', 'old', 'my', 'last'))}_{p}")) for p in needle.parameters
    ]
    variables = [*arguments, *rng.sample([noun for noun in NOUNS if noun not in needle.parameters], 2)]
    rng.shuffle(variables)
    # Two other imports are in use, and one more is as yet unused, like the needle's.
    imported = [] if place == "far above" else [*others, needle] if place == "imported" else others
    imports = sorted(f"from {plant.module} import {plant.name}\n" for plant in imported)
    earlier = [
        f"def {rng.choice(VERBS)}_all({names}):\n    return {plant.name}({names})\n"
        for plant, names in ((other, ", ".join(other.parameters)) for other in others[:2])
    ]
    caller = f"def handle_{rng.choice(NOUNS)}({', '.join(variables[1:])}):\n    {variables[0]} = fetch()\n"
    if cue == "comment":
        caller += f"    {rng.choice(_COMMENTS).format(*needle.purpose)}\n"
    first_word = needle.name.partition("_")[0]
    start = needle.name[: len(first_word) + 3 if first_word in VERBS else 4]
    typed = {"name and bracket": f"{needle.name}(", "start of the name": start}.get(cue, "")
    prefix = "\n\n".join(["".join(imports), *earlier, f"{caller}    result = {typed}"])
    return NeedleCase(
        place, cue, needle, arguments, prefix, ")" * typed.endswith("(") + "\n    return result\n"
    )


def _holes(
    cases: dict[int, NeedleCase], haystack: Haystack, typist: Typist, seconds: list[float]
) -> Iterator[tuple[int, Hole]]:
    """For `far above`, the whole workspace is one unsaved file."""
    for in_one_file in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            above = "\n\n".join(haystack.modules.values()) if in_one_file else ""
            for module, text in () if in_one_file else haystack.modules.items():
                file = Path(folder, *module.split(".")).with_suffix(".py")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")
            path, index = Path(folder, "app", "main.py"), WorkspaceIndex([Path(folder)], typist.settings)
            started = time.perf_counter()
            index.start()
            index.update(path, above.__str__)
            index.wait()
            seconds.append(time.perf_counter() - started)
            for number, case in cases.items():
                if (case.place == "far above") != in_one_file:
                    continue
                # The index has the buffer as it was before the line was typed.
                before = above + case.prefix[: case.prefix.rindex("\n")]
                index.update(path, (before + case.suffix.lstrip(")")).__str__, len(before))
                index.wait()
                prefix = above[-_WINDOW:] + case.prefix
                definitions = typist.type_line(index, path, prefix, case.suffix, _PYTHON)[-1]
                hole = Hole(prefix, case.suffix, "python", 1, explicit=True, definitions=definitions)
                yield number, replace(hole, elsewhere=index.elsewhere(path, _PYTHON))
            index.close()


def _is_right(case: NeedleCase, text: str) -> bool:
    """The needle is called, and each parameter gets its own variable, by position or by keyword."""
    try:
        line = case.prefix.rpartition(" = ")[2] + text + case.suffix.partition("\n")[0]
        call = ast.parse(line.strip(), mode="eval").body
    except SyntaxError:
        return False
    if not isinstance(call, ast.Call) or ast.unparse(call.func) != case.needle.name:
        return False
    given = [
        *zip(case.needle.parameters, call.args, strict=False),
        *((k.arg, k.value) for k in call.keywords),
    ]
    wanted = dict(zip(case.needle.parameters, case.arguments, strict=True))
    count = len(call.args) + len(call.keywords)
    return count == len(wanted) and {name: ast.unparse(value) for name, value in given} == wanted


if __name__ == "__main__":
    main()

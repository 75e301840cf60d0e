"""From an edit to its suggestion, and memory, in an open file and in a workspace of 4K to 1M tokens."""

import contextlib
import random
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.haystack import build_haystack
from benchmarks.infilling_sets import Case, read_cases
from benchmarks.needle import SIZES
from benchmarks.plots import plot
from benchmarks.timing import median_and_p95, milliseconds, speed_parser
from benchmarks.window import Window, engine_process, megabytes, own_engine, window
from spanfill.engine.models.modernbert.vocabulary import Vocabulary
from spanfill.engine.models.supply.checkpoint import Checkpoint

_PLACES = ("one file", "workspace")
_IDLE_PERCENT = 5
_NEAR_TOKENS = 3_000  # this much is the same at every size, so that the model has the same work


def main() -> None:
    parser = speed_parser(__doc__, sample=12)
    parser.add_argument("--plot", type=Path, metavar="PNG")
    arguments = parser.parse_args()
    cases = read_cases(arguments.data, "single-line", arguments.sample + 1)
    vocabulary = Vocabulary(Checkpoint("modernbert-base").folder / "tokenizer.json")
    near = "\n\n".join(build_haystack(_NEAR_TOKENS, vocabulary, random.Random(0)).modules.values())
    far = {
        size: build_haystack(tokens - _NEAR_TOKENS, vocabulary, random.Random(size)).modules
        for size, tokens in SIZES.items()
    }
    settings = {"model": arguments.model, "time_limit_ms": 0}
    print(f"{'':16}{'median':>7}{'p95':>7}{'against 4K':>12}{'server MB':>11}{'engine MB':>11}")
    lines: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for place in _PLACES:
        with own_engine(), contextlib.ExitStack() as stack:
            editors = {}
            for size, modules in far.items():
                root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                above = "\n\n".join(modules.values()) if place == "one file" else _write(root, modules)
                editors[size] = stack.enter_context(window(settings, root))
                editors[size].open(f"{above}\n\n{near}\n\n", "\n")
                while editors[size].process.cpu_percent(1.0) > _IDLE_PERCENT:  # it is still indexing
                    pass
            times = _type_in_turn(editors, cases)
            for size, editor in editors.items():
                median, engine_mb = statistics.median(times[size]), megabytes(engine_process())
                ratio = median / statistics.median(times["4K"])
                row = f"{median_and_p95(times[size])}{ratio:12.2f}{megabytes(editor.process):11.0f}"
                print(f"{f'{place}, {size}':16}{row}{engine_mb:11.0f}", flush=True)
                lines[place][size] = SIZES[size], median
    if arguments.plot:
        plot(arguments.plot, lines, "tokens", "median ms from an edit to its answer", log_x=True)


def _write(root: Path, modules: dict[str, str]) -> str:
    """Returns what the open file has above its near part: nothing."""
    for module, text in modules.items():
        file = root.joinpath(*module.split(".")).with_suffix(".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return ""


def _type_in_turn(editors: dict[str, Window], cases: list[Case]) -> dict[str, list[float]]:
    """Each edit adds the start of a function, so it needs a new context pass. The first is not counted."""
    times: dict[str, list[float]] = defaultdict(list)
    for case in cases:
        for number, (size, editor) in enumerate(editors.items()):
            # The windows share an engine, so each needs a context that the others have not asked about.
            editor.type(f"\n\n# Part {number}.\n")
            times[size].append(milliseconds(editor.type_and_ask, case.hole.prefix))
            editor.type(case.answer + case.hole.suffix)
            time.sleep(0.5)
    return {size: values[1:] for size, values in times.items()}


if __name__ == "__main__":
    main()

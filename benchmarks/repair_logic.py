"""How many of humanevalpack's Python bugs `--check` repairs, with and without the model.

Problems whose number divides by four are for development. The rest are for reporting.
"""

import argparse
import gzip
import json
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.models.interface import Denoiser, ModelChoice, no_progress
from spanfill.engine.repairs.check.search import repair_until_passing
from spanfill.engine.repairs.repairer import Repairer

COMMAND = f"{shlex.quote(sys.executable)} -S test_solution.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sample", type=int, help="a seeded sample; a smaller one is part of a larger one")
    parser.add_argument("--skip", type=int, default=0, help="leave out the start of the sample, to resume")
    parser.add_argument("--part", choices=("report", "development"), default="report")
    parser.add_argument("--seconds", type=float, default=60.0)
    parser.add_argument("--model", default="modernbert-base", help="or `none`")
    options = parser.parse_args()

    with gzip.open(options.data / "humanevalpack.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["language"] == "python"]
    for_development = options.part == "development"
    rows = [row for row in rows if (int(row["task_id"].split("/")[1]) % 4 == 0) == for_development]
    random.Random(0).shuffle(rows)
    rows = rows[options.skip : options.sample]
    get_denoiser = None if options.model == "none" else _loaded(options.model)

    totals: Counter[str] = Counter()
    for row in rows:
        started = time.monotonic()
        text, note, safe = _repaired(row, get_denoiser, options.seconds)
        seconds = time.monotonic() - started
        passed = text is not None and seconds <= options.seconds and _passes(row, text)
        same = passed and "".join((text or "").split()) == "".join(
            (row["prompt"] + row["canonical_solution"]).split()
        )
        totals.update(
            passed=passed, safe=passed and safe, same=same, by_model=passed and "from the model" in note
        )
        verdict = "pass" if passed else "-"
        print(
            f"{row['task_id']:<11} {row['bug_type']:<16} {seconds:5.1f} s  {verdict:<5}{note}",
            file=sys.stderr,
        )
    print(f"\nmodel: {options.model}; n = {len(rows)}; {options.seconds:g} s each at most")
    for name, label in (
        ("passed", "tests pass"),
        ("safe", "written by plain --fix"),
        ("same", "same as the reference"),
        ("by_model", "by a refill"),
    ):
        print(f"{label:<22} {totals[name]:3}  {totals[name] / len(rows):4.0%}")


def _loaded(model: str) -> Callable[[], Denoiser]:
    """Loaded before the clock starts, as the resident engine has it."""
    from spanfill.engine.models.supply.loader import load_denoiser

    denoiser = load_denoiser(ModelChoice(model), no_progress)
    return lambda: denoiser


def _write_project(root: Path, row: dict[str, str], solution: str) -> Path:
    (root / "test_solution.py").write_text(f"from solution import *\n{row['test']}\n", encoding="utf-8")
    (root / "solution.py").write_text(solution, encoding="utf-8")
    return root / "solution.py"


def _repaired(
    row: dict[str, str], get_denoiser: Callable[[], Denoiser] | None, seconds: float
) -> tuple[str | None, str, bool]:
    buggy = row["prompt"] + row["buggy_solution"]
    with tempfile.TemporaryDirectory() as folder:
        path = _write_project(Path(folder), row, buggy)
        try:
            repair = repair_until_passing(
                Path(folder),
                {path: buggy},
                COMMAND,
                Repairer(get_denoiser, Settings()),
                encode=lambda _, text: text.encode(),
                seconds=seconds,
                unsafe=True,
            )[path]
        except InputError as error:
            return None, str(error), False
    if not repair.fixes:
        return None, repair.remaining[0].message.rpartition(", and ")[2], False
    return repair.text, "; ".join(fix.title for fix in repair.fixes), all(fix.safe for fix in repair.fixes)


def _passes(row: dict[str, str], solution: str) -> bool:
    """Judged apart from the search, and only if the tests ran to their end."""
    program = f"{solution}\n{row['test']}\nprint('all tests ran')\n"
    with tempfile.TemporaryDirectory() as folder:
        try:
            run = subprocess.run(
                [sys.executable, "-P", "-"],
                input=program.encode(),
                cwd=folder,
                capture_output=True,
                timeout=30,
            )
        except subprocess.TimeoutExpired:
            return False
    return run.returncode == 0 and b"all tests ran" in run.stdout


if __name__ == "__main__":
    main()

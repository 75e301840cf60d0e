"""Repairs real Python syntax errors, and compares the result with each author's own fix."""

import argparse
import functools
import gzip
import json
import keyword
import random
import re
import warnings
from collections import Counter
from pathlib import Path

from spanfill.cli.options import add_model_arguments, settings_from
from spanfill.engine.models.interface import no_progress
from spanfill.engine.repairs.diagnosis.python_parsers import meaning
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.syntax.languages import language_for_id


def main() -> None:
    arguments = parse_arguments(__doc__)
    rows = part_of(read_rows(arguments.data / "python-syntax-fixes.jsonl.gz"), arguments.part)[
        : arguments.sample
    ]
    print(f"{len(rows)} snippets, {sum(map(is_plain, rows))} of them plain pairs")
    print(f"{'':14}{'compiles':>10}{'same AST':>10}{'plain: written':>16}{'right':>8}")
    for name, repairer in repairers(arguments).items():
        counts = sum((outcome(repairer, row) for row in rows), Counter[str]())
        print(
            f"{name:14}{share(counts['compiles'], len(rows)):>10}{share(counts['same'], len(rows)):>10}"
            f"{share(counts['written'], counts['plain']):>16}{share(counts['right'], counts['written']):>8}",
            flush=True,
        )


def outcome(repairer: Repairer, row: dict[str, str]) -> Counter[str]:
    """One run serves both modes: `--fix` alone writes the same repair if, and only if, all of it is safe."""
    repair = repairer.repair(row["broken"], language_for_id("python"), unsafe=True)
    compiles = _compiles(repair.text)
    same = compiles and meaning(repair.text) == meaning(row["fixed"])
    written = is_plain(row) and bool(repair.fixes) and all(fix.safe for fix in repair.fixes)
    return Counter(compiles=compiles, same=same, plain=is_plain(row), written=written, right=written and same)


def is_plain(row: dict[str, str]) -> bool:
    """The author changed no name, number or word."""
    words = (
        [w for w in re.findall(r"\w+", row[side]) if not keyword.iskeyword(w)] for side in ("broken", "fixed")
    )
    return next(words) == next(words)


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", choices=("report", "tune", "all"), default="report", help="disjoint halves")
    add_repair_arguments(parser)
    return parser.parse_args()


def add_repair_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sample", type=int, help="how many cases")
    parser.add_argument("--no-model", action="store_true", help="leave out the run with the model")
    add_model_arguments(parser)


def repairers(arguments: argparse.Namespace) -> dict[str, Repairer]:
    settings = settings_from(arguments)
    if arguments.no_model:
        return {"without model": Repairer(None, settings)}
    from spanfill.engine.models.supply.loader import load_denoiser

    get_denoiser = functools.cache(lambda: load_denoiser(settings.model_choice, no_progress))
    return {"without model": Repairer(None, settings), "with model": Repairer(get_denoiser, settings)}


def read_rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def part_of(rows: list[dict[str, str]], part: str) -> list[dict[str, str]]:
    """Repair was tuned on the first half of this order, and on the Python fixes past the report's 300th."""
    rows = rows.copy()
    random.Random(0).shuffle(rows)
    return {"tune": rows[: len(rows) // 2], "report": rows[len(rows) // 2 :], "all": rows}[part]


def share(count: int, total: int) -> str:
    return f"{count / total:.1%}" if total else "-"


def _compiles(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<snippet>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


if __name__ == "__main__":
    main()

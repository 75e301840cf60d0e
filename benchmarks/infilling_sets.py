"""The public infilling sets, as holes that an editor would ask about, and their scoring."""

import gzip
import json
import random
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.completion.hole import Hole

FILES = {
    "single-line": "HumanEval-SingleLineInfilling",
    "multi-line": "HumanEval-MultiLineInfilling",
    "random-span": "HumanEval-RandomSpanInfillingLight",
    "santacoder": "santacoder-fim",
}
_LANGUAGES = {"py": "python", "js": "javascript", "java": "java"}
_SECONDS, _BYTES = 5, 2**30


@dataclass(frozen=True)
class Case:
    hole: Hole
    answer: str
    test: str = ""  # code that follows the filled file; without it, the score is exact match

    def is_solved_by(self, text: str) -> bool:
        if not self.test:
            return text.strip() == self.answer.strip()
        return _runs(self.hole.prefix + text + self.hole.suffix + self.test)


def read_cases(data: Path, name: str, sample: int | None = None) -> list[Case]:
    with gzip.open(data / f"{FILES[name]}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    if sample is not None and sample < len(rows):
        rows = random.Random(0).sample(rows, sample)
    return [_case(name, row) for row in rows]


def _case(name: str, row: dict[str, str]) -> Case:
    prefix, answer, suffix = row["prompt"], row["canonical_solution"], row["suffix"]
    if name == "santacoder":  # its rows leave out the line break on both sides
        return Case(Hole(f"{prefix}\n", f"\n{suffix}", _LANGUAGES[row["language"]], 1, explicit=True), answer)
    if name != "random-span":  # the cursor is on an empty line, whose line break belongs to the suffix
        answer, suffix = answer.removesuffix("\n"), f"\n{suffix}"
    hole = Hole(prefix, suffix, "python", 1 if name == "single-line" else None, explicit=True)
    return Case(hole, answer, f"\n{row['test']}\ncheck({row['entry_point']})\n")


def _runs(program: str) -> bool:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))

    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", "-"],
                input=program.encode(),
                cwd=folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=10 * _SECONDS,
                preexec_fn=limit,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return False
    return done.returncode == 0

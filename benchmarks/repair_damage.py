"""Damages one token of a valid program, and counts how often repair restores the very same tokens.

A token is drawn evenly from all of the program's: names and literals as well as punctuation. It is deleted,
or another drawn token is put before it or in its place. Damage that still parses is drawn again.
"""

import random
from collections import Counter
from dataclasses import dataclass

from benchmarks.repair_python import parse_arguments, part_of, read_rows, repairers, share
from spanfill.engine.repairs.diagnosis.python_parsers import CPythonChecker, meaning
from spanfill.engine.repairs.diagnosis.tree_checker import TreeChecker
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.syntax.languages import Language, language_for_id
from spanfill.engine.syntax.lexer import keywords, lex

_LANGUAGES = ("python", "js", "java", "go", "cpp", "rust")
_OPERATIONS = ("delete", "insert", "replace")


@dataclass(frozen=True)
class Case:
    language: Language
    original: str
    damaged: str
    operation: str
    kind: str  # of the token that was lost, or of the one that was inserted


def main() -> None:
    arguments = parse_arguments(__doc__)
    rows = read_rows(arguments.data / "humanevalpack.jsonl.gz")
    cases = make_cases(rows, arguments.part)[: arguments.sample]
    columns: dict[str, Counter[str]] = {"cases": Counter(group for case in cases for group in _groups(case))}
    for name, repairer in repairers(arguments).items():
        columns[name] = Counter(
            group for case in cases if is_restored(repairer, case) for group in _groups(case)
        )
    totals = columns.pop("cases")
    print(f"{'restored':14}{'cases':>6}" + "".join(f"{name:>15}" for name in columns))
    for group in dict.fromkeys(
        group for groups in zip(*map(_groups, cases), strict=True) for group in groups
    ):
        shares = (f"{share(counts[group], totals[group]):>15}" for counts in columns.values())
        print(f"{group:14}{totals[group]:>6}" + "".join(shares))


def make_cases(rows: list[dict[str, str]], part: str) -> list[Case]:
    """One case for each program and operation. A problem is in the same part in all six languages."""
    rng, cases = random.Random(1), []
    for language_id in _LANGUAGES:
        own = [row for row in rows if row["language"] == language_id]
        own.sort(key=lambda row: int(row["task_id"].partition("/")[2]))
        language = language_for_id(language_id)
        for row in part_of(own, part):
            program = row["declaration"] + row["canonical_solution"]
            if parses(program, language):
                cases += [_damage(program, language, operation, rng) for operation in _OPERATIONS]
    rng.shuffle(cases)
    return cases


def is_restored(repairer: Repairer, case: Case) -> bool:
    text = repairer.repair(case.damaged, case.language, unsafe=True).text
    spellings = ([token.text for token in lex(side, case.language)] for side in (text, case.original))
    same_blocks = case.language.id != "python" or meaning(text) == meaning(case.original)
    return same_blocks and next(spellings) == next(spellings)


def _damage(program: str, language: Language, operation: str, rng: random.Random) -> Case:
    tokens = lex(program, language)
    while True:
        token, other = rng.choice(tokens), rng.choice(tokens)
        new = {"delete": "", "insert": f"{other.text} {token.text}", "replace": other.text}[operation]
        before, after = program[: token.start], program[token.stop :]
        # Two words must not fuse, or the damage would be to more than one token.
        before += " " * (before[-1:] + (new + after)[:1]).replace("_", "a").isalnum()
        new += " " * bool(new and (new[-1] + after[:1]).replace("_", "a").isalnum())
        if not parses(before + new + after, language):
            subject = other if operation == "insert" else token
            is_keyword = subject.text in keywords(language)
            kind = "punctuation" if subject.kind == "mark" else "keyword" if is_keyword else "name or value"
            return Case(language, program, before + new + after, operation, kind)


def parses(text: str, language: Language) -> bool:
    return not (CPythonChecker() if language.id == "python" else TreeChecker(language)).faults(text)


def _groups(case: Case) -> tuple[str, ...]:
    return "all", case.language.id, case.operation, case.kind


if __name__ == "__main__":
    main()

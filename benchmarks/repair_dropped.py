"""Drops one bracket, comma or quote from real files, and compares what `--fix` writes with the original.

Whitespace between tokens and trailing commas do not count. Damage that still parses is drawn again.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.repair_damage import parses
from benchmarks.repair_python import add_repair_arguments, repairers, share
from spanfill.engine.repairs.diagnosis.python_parsers import meaning
from spanfill.engine.syntax.brackets import BRACKETS, OPENER_OF
from spanfill.engine.syntax.languages import Language, language_for_id
from spanfill.engine.syntax.lexer import lex

_SUFFIXES = {"python": ".py", "typescript": ".ts", "go": ".go", "rust": ".rs", "java": ".java"}
_SIZES = range(300, 30_000)  # bytes


@dataclass(frozen=True)
class Case:
    language: Language
    original: str
    offset: int  # of the character that is dropped

    @property
    def damaged(self) -> str:
        return self.original[: self.offset] + self.original[self.offset + 1 :]

    @property
    def kind(self) -> str:
        dropped = self.original[self.offset]
        if dropped in BRACKETS:
            return "closer" if dropped in OPENER_OF else "opener"
        return "comma" if dropped == "," else "quote"

    def is_restored(self, text: str) -> bool:
        same_blocks = self.language.id != "python" or meaning(text) == meaning(self.original)
        return same_blocks and _spelling(text, self.language) == _spelling(self.original, self.language)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="clones of repositories")
    add_repair_arguments(parser)
    arguments = parser.parse_args()
    cases = list(make_cases(arguments.folders, arguments.sample or 500))
    for name, repairer in repairers(arguments).items():
        counts: dict[str, Counter[str]] = {group: Counter() for group in ("all", *_SUFFIXES)}
        for case in cases:
            # One run serves both modes: `--fix` alone writes the same repair if all of it is safe.
            repair = repairer.repair(case.damaged, case.language, unsafe=True)
            written = bool(repair.fixes) and all(fix.safe for fix in repair.fixes)
            restored = case.is_restored(repair.text)
            outcome = Counter(cases=1, written=written, right=written and restored, restored=restored)
            for group in ("all", case.language.id, case.kind):
                counts.setdefault(group, Counter()).update(outcome)
        print(f"{name:14}{'cases':>6}{'written':>9}{'right':>8}{'wrong':>7}{'unsafe: restored':>18}")
        for group, count in counts.items():
            print(
                f"  {group:12}{count['cases']:6}{share(count['written'], count['cases']):>9}"
                f"{share(count['right'], count['written']):>8}{count['written'] - count['right']:7}"
                f"{share(count['restored'], count['cases']):>18}",
                flush=True,
            )


def make_cases(folders: Sequence[Path], count: int, seed: int = 0) -> Iterator[Case]:
    """The languages take turns. A file is drawn evenly, and then one of its delimiters."""
    rng = random.Random(seed)
    files = {
        language_id: sorted(
            path for folder in folders for path in folder.rglob(f"*{suffix}") if path.stat().st_size in _SIZES
        )
        for language_id, suffix in _SUFFIXES.items()
    }
    languages = [language_for_id(language_id) for language_id, paths in files.items() if paths]
    made = 0
    while languages and made < count:
        language = languages[made % len(languages)]
        text = rng.choice(files[language.id]).read_text(encoding="utf-8", errors="replace")
        if (offsets := _delimiters(text, language)) and parses(text, language):
            case = Case(language, text, rng.choice(offsets))
            if not parses(case.damaged, language):
                made += 1
                yield case


def _delimiters(text: str, language: Language) -> list[int]:
    offsets = []
    for token in lex(text, language):
        if token.text in BRACKETS or token.text == ",":
            offsets.append(token.start)
        elif token.kind == "string" and token.text[-1] in "\"'`":
            offsets += [text.index(token.text[-1], token.start), token.stop - 1]
    return offsets


def _spelling(text: str, language: Language) -> list[str]:
    tokens = [token.text for token in lex(text, language)]
    return [a for a, b in zip(tokens, [*tokens[1:], ""], strict=True) if not (a == "," and b in OPENER_OF)]


if __name__ == "__main__":
    main()

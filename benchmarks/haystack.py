"""Workspaces for the needle benchmark: the standard library's code, with made-up functions planted in it."""

import ast
import functools
import random
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spanfill.engine.models.modernbert.vocabulary import Vocabulary

_NOUNS = """account address amount angle archive author badge balance basket batch bucket budget buffer cache
channel chunk client color column config contract cursor customer deadline delay depth device digest discount
document draft edge entry event factor field folder frame graph group header height image invoice item journal
label layer ledger level limit locale margin matrix member message metric node offset order owner packet page
palette parcel path payload period pixel policy price profile query queue quota radius rate receipt record
region report request route sample schema score sensor session shape signal source stream table target tenant
ticket timeout token topic track user vector vendor version weight width window zone"""
_VERBS = "apply build check compute convert find format load merge parse rank render scale split update"
NOUNS, VERBS = _NOUNS.split(), _VERBS.split()
_TOKENS_PER_PLANT = 400
_TOKENS_PER_FILE = 1_200  # at least; a file ends with the statement that passes this
_FILES_PER_FOLDER = 12


@dataclass(frozen=True)
class Plant:
    """Any of them may be a needle, and all the others are its decoys."""

    name: str
    parameters: tuple[str, ...]
    purpose: tuple[str, str, str]  # a verb and two nouns
    module: str
    offset: int  # tokens from the start of the workspace

    @property
    def signature(self) -> str:
        return f"def {self.name}({', '.join(self.parameters)}):"

    @property
    def source(self) -> str:
        verb, one, other = self.purpose
        summary = f"{verb.capitalize()} the {one} of each {other}."
        return f'{self.signature}\n    """{summary}"""\n    return _dispatch({verb!r}, locals())\n'


@dataclass(frozen=True)
class Haystack:
    modules: dict[str, str]  # by dotted name
    plants: list[Plant]


def build_haystack(tokens: int, vocabulary: Vocabulary, rng: random.Random) -> Haystack:
    modules: list[tuple[str, list[str]]] = []
    plants: dict[str, Plant] = {}
    spent = 0
    for statement, cost in _statements(vocabulary, rng, max_cost=tokens // 4):
        if spent >= tokens:
            break
        if spent >= len(modules) * _TOKENS_PER_FILE:
            folder = f"app.{NOUNS[len(modules) // _FILES_PER_FOLDER % len(NOUNS)]}"
            modules.append((f"{folder}.{_made_up_word(rng)}{len(modules)}", []))
        module, parts = modules[-1]
        parts.append(statement)
        spent += cost
        while len(plants) * _TOKENS_PER_PLANT < spent:
            # Half begin with a common verb, as real names do, and so share their start with many decoys.
            purpose = rng.choice(VERBS), rng.choice(NOUNS), rng.choice(NOUNS)
            name = f"{purpose[0] if rng.random() < 0.5 else _made_up_word(rng)}_{_made_up_word(rng)}"
            if name not in plants:
                plants[name] = Plant(
                    name, tuple(rng.sample(NOUNS, rng.randint(2, 4))), purpose, module, spent
                )
                parts.append(plants[name].source)
                spent += len(vocabulary.encode(parts[-1]))
    return Haystack({module: "\n\n".join(parts) for module, parts in modules}, list(plants.values()))


def _made_up_word(rng: random.Random) -> str:
    syllables = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 3)))
    return "".join(syllables) + rng.choice("klmnrx")


def _statements(vocabulary: Vocabulary, rng: random.Random, max_cost: int) -> Iterator[tuple[str, int]]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    paths += sorted(Path(sysconfig.get_path("stdlib")).glob("[aehlmux]*/[a-z]*.py"))
    for path in rng.sample(paths, len(paths)):
        yield from (pair for pair in _definitions_in(path, vocabulary) if pair[1] <= max_cost)


@functools.cache
def _definitions_in(path: Path, vocabulary: Vocabulary) -> list[tuple[str, int]]:
    """The top-level functions and classes, each with its cost in tokens."""
    try:
        lines = path.read_text(encoding="utf-8").split("\n")
        body = ast.parse("\n".join(lines)).body
    except (SyntaxError, UnicodeDecodeError):
        return []
    nodes = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    texts = ["\n".join(lines[node.lineno - 1 : node.end_lineno]) + "\n" for node in nodes]
    return [(text, len(vocabulary.encode(text))) for text in texts]

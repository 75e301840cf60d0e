"""Ways to fill a training example's slot of definitions."""

import random
import re
from collections.abc import Callable

from spanfill.training.corpus import SourcePackage
from spanfill.training.holes import Hole, ParsedFile

# (package, file, holes, the code that is visible, rng) -> the slot's text
SlotFiller = Callable[[SourcePackage, ParsedFile, list[Hole], str, random.Random], str]

_NAME = re.compile(r"[A-Za-z_]\w{2,}")


def needed_definitions(
    package: SourcePackage, file: ParsedFile, holes: list[Hole], visible: str, rng: random.Random
) -> str:
    """Mostly nothing. Otherwise the names that the answers use and the context lacks, among decoys."""
    if rng.random() >= 0.25:
        return ""
    signatures = package.signatures
    names = dict.fromkeys(name for hole in holes for name in _NAME.findall(hole.answer))
    needed = [name for name in names if name in signatures and name not in visible][:3]
    decoys = rng.sample(list(signatures), min(len(signatures), rng.randint(1, 3)))
    chosen = list(dict.fromkeys(needed + decoys)) if needed or rng.random() < 0.3 else []
    rng.shuffle(chosen)
    return "\n".join(signatures[name] for name in chosen)


def likely_definitions(
    package: SourcePackage, file: ParsedFile, holes: list[Hole], visible: str, rng: random.Random
) -> str:
    """Names that the rest of the file uses. Like the index, it is blind to the answers."""
    cut = {row for hole in holes for row in hole.rows}
    names = (name for row, line in enumerate(file.lines) if row not in cut for name in _NAME.findall(line))
    known = (package.signatures[name] for name in dict.fromkeys(names) if name in package.signatures)
    unseen = [signature for signature in known if signature not in visible]
    return "\n".join(rng.sample(unseen, min(len(unseen), rng.randint(2, 5))))

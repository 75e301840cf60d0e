"""Exact match on the held-out packages' calls into other files, with the index and without.

Each line is cut once before the called name and once after its opening bracket. The answer is the rest of it.
"""

import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import platformdirs

from benchmarks.typist import Typist, argument_parser, share
from spanfill.cli.options import settings_from
from spanfill.engine.completion.hole import Hole
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.grammars import parse, to_source
from spanfill.engine.syntax.outline import definitions, is_function, last_row, signature_rows
from spanfill.training.corpus import CorpusFile, SourcePackage, read_package
from spanfill.training.packages import fetch, public_packages

CUTS = ("before the name", "after the bracket")
_CALL = re.compile(r"(\.|->)?\b(\w+)\(")
_MAX_LINE = 100


@dataclass(frozen=True)
class CallSite:
    file: CorpusFile
    name: str
    column: int
    row: int

    def around(self) -> tuple[str, str, str]:
        """The text above the line, the line, and the text below."""
        lines = self.file.text.split("\n")
        return "\n".join([*lines[: self.row], ""]), lines[self.row], "\n".join(["", *lines[self.row + 1 :]])


def main() -> None:
    parser = argument_parser(__doc__, cases=40)
    parser.add_argument(
        "--tune-on", nargs="+", metavar="PACKAGE", help="training packages, to tune on instead"
    )
    arguments = parser.parse_args()
    typist = Typist(settings_from(arguments))
    rng = random.Random(arguments.seed)
    holes: list[tuple[str, Hole, str]] = []
    reach: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    for row in public_packages():
        if row.name not in arguments.tune_on if arguments.tune_on else not row.validation:
            continue
        folder = fetch(row, platformdirs.user_cache_path("spanfill") / "corpus")
        sites = list(call_sites(read_package(folder, set())))
        for site, cut, hole, answer in _holes(
            folder, rng.sample(sites, min(len(sites), arguments.cases)), typist
        ):
            holes.append((cut, hole, answer))
            # A signature in the slot, or anything else in the context that shows the name with its bracket.
            shown = re.compile(rf"\b{site.name}\b ?[(<\[:{{=]|\b(?:class|struct) {site.name}\b")
            for indexed, given in ((True, hole), (False, replace(hole, definitions=""))):
                reach[cut, indexed].append(bool(shown.search(typist.sees(given))))
            if arguments.verbose and not reach[cut, True][-1]:
                print(f"--- {site.file.name}\n{hole.definitions}\n{hole.prefix[-200:]}‸{answer}")

    exact: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    for number, cut in enumerate(CUTS):
        of_cut = [(hole, answer) for kind, hole, answer in holes if kind == cut]
        for hole, answer in rng.sample(of_cut, len(of_cut))[: (arguments.sample + number) // len(CUTS)]:
            for indexed, given in ((True, hole), (False, replace(hole, definitions="", elsewhere=None))):
                exact[cut, indexed].append(typist.complete(given).strip() == answer.strip())
    print(f"{'cursor':18} {'index':>6} {'callee in context':>18} {'exact match':>14}")
    for (cut, indexed), outcomes in reach.items():
        print(
            f"{cut:18} {'on' if indexed else 'off':>6} {share(outcomes):>18} {share(exact[cut, indexed]):>14}"
        )
    print(f"changes of the definitions while such a line is typed: {statistics.mean(typist.changes):.2f}")
    print(f"lookup ms, median / p99: {typist.lookup_times()}")


def call_sites(package: SourcePackage) -> Iterator[CallSite]:
    """One-line calls, inside functions, of names that the package defines once and in another file."""
    homes: dict[str, CorpusFile] = {}
    counts: Counter[str] = Counter()
    bodies: list[tuple[CorpusFile, range]] = []
    for file in package.files:
        tree = parse(to_source(file.text), file.language) if file.language.line_comment else None
        for name, node in definitions(tree.root_node) if tree else ():
            homes[name] = file
            counts[name] += 1
            if is_function(node):
                bodies.append((file, range(signature_rows(node).stop, last_row(node) + 1)))
    lines = {file: file.text.split("\n") for file in package.files}
    for file, rows in bodies:
        for row in rows:
            line = lines[file][row]
            if (
                len(line) > _MAX_LINE
                or line.count("(") != line.count(")")
                or re.match(r"\s*(#|/[/*]|\*|>>>)", line)
            ):
                continue
            for call in _CALL.finditer(line):
                home = homes.get(call[2])
                if (
                    home
                    and home is not file
                    and counts[call[2]] == 1
                    and _may_call(file, home, bool(call[1]))
                ):
                    yield CallSite(file, call[2], call.start(2), row)
                    break


def _may_call(file: CorpusFile, home: CorpusFile, is_member: bool) -> bool:
    """Keeps out `items.append(`, where the package happens to define an `append` too."""
    same_family = (
        file.language.id[0] == home.language.id[0] or "script" in file.language.id + home.language.id
    )
    return same_family and (not is_member or PurePosixPath(home.name).stem in file.text)


def _holes(folder: Path, sites: list[CallSite], typist: Typist) -> Iterator[tuple[CallSite, str, Hole, str]]:
    """The index reads the files as they are. The text of the hole's own file has no vote from there."""
    index = WorkspaceIndex([folder], typist.settings)
    index.start()
    index.wait()
    for site in sites:
        above, line, below = site.around()
        seen = typist.type_line(index, folder / site.file.name, above + line, below, site.file.language)
        for cut, column in zip(CUTS, (site.column, site.column + len(site.name) + 1), strict=True):
            hole = Hole(above + line[:column], below, site.file.language.id, 1, explicit=True)
            others = index.elsewhere(folder / site.file.name, site.file.language)
            hole = replace(hole, definitions=seen[column - len(line) - 1], elsewhere=others)
            yield site, cut, hole, line[column:]
    index.close()


if __name__ == "__main__":
    main()

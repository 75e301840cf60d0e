"""Makes a document that parses fit a schema, by changing only the values and members at fault."""

import copy
import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from jsonschema.protocols import Validator

from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled, stop_if
from spanfill.engine.repairs.part import GUESSED, SURE, problem_at
from spanfill.engine.repairs.result import Fix, Problem
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.repairs.schema import guesses
from spanfill.engine.repairs.schema.guesses import MISSING, Guess
from spanfill.engine.repairs.schema.style import member_slot, value_slot, written, written_key
from spanfill.engine.repairs.schema.validator import Violation, violations
from spanfill.engine.repairs.schema.values import Tree, ValuePath, read_json, read_toml, read_yaml
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import narrowed

_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\$\{.+\}|<%.*%>")
_MAX_FIXES = 200
_MAX_ROLLBACKS = 6
_MAX_VALIDATED_CHARACTERS = 20_000_000


@dataclass
class Conformer:
    validator: Validator
    language: Language
    is_valid: Callable[[str], bool]
    plain_json: Callable[[str], str]
    infiller: Infiller | None
    cancelled: IsCancelled
    strict: bool  # a placeholder in a string is then a value like any other
    _rollbacks: int = 0
    _budget: int = 0

    def problems(self, text: str) -> list[Problem]:
        tree, found = self._examine(text)
        problems = []
        for violation in found:
            place = tree.places[violation.path if violation.path in tree.places else violation.path[:-1]]
            start, stop = place.start, place.stop
            if violation.keyword in ("required", "additionalProperties") or "\n" in text[start:stop]:
                start, stop = place.key or (start, start)
            subject = _shown(violation.path)
            problem = problem_at(text, start, stop, f"{subject}: {violation.message}", "schema")
            problems.append(replace(problem, subject=subject))
        return sorted(problems, key=lambda problem: problem.start)

    def conform(self, revision: Revision) -> Revision | None:
        """None if the document cannot be made to validate as a whole."""
        self._rollbacks, self._budget = 0, _MAX_VALIDATED_CHARACTERS
        return self._solve(revision, *self._examine(revision.text), _MAX_FIXES)

    def _solve(self, revision: Revision, tree: Tree, found: list[Violation], room: int) -> Revision | None:
        if not found or len(found) > room:
            return None if found else revision
        # A misspelt key is also a missing member, and renaming it settles both.
        target = min(found, key=lambda violation: violation.keyword != "additionalProperties")
        for fix, changed in self._fixes(revision.text, tree, target):
            stop_if(self.cancelled)
            self._budget -= len(revision.text)
            if self._budget < 0:
                break
            attempt = revision.then(replace(fix, subjects=(_shown(target.path), _shown(changed))))
            if not self.is_valid(attempt.text):
                continue
            new_tree, left = self._examine(attempt.text)
            if not _is_progress(target, changed, found, left) or not _rest_is_same(
                tree, new_tree, target.path, changed
            ):
                continue
            if solved := self._solve(attempt, new_tree, left, room - 1):
                return solved
            self._rollbacks += 1
            # Another value here can help only if this one had a say in what is left.
            if self._rollbacks > _MAX_ROLLBACKS or set(left) <= set(found):
                break
        return None

    def _fixes(self, text: str, tree: Tree, target: Violation) -> Iterator[tuple[Fix, ValuePath]]:
        path, language_id = target.path, self.language.id
        place = tree.places.get(path)
        if target.keyword == "additionalProperties":
            for name in _meant_names(target, tree) if place and place.key else ():
                assert place and place.key
                edit = narrowed(text, *place.key, written_key(name, language_id))
                yield Fix(f"Rename {_shown(path)} to `{name}`", (edit,), False, GUESSED), (*path[:-1], name)
            return
        old = tree.value(path) if place else MISSING
        slot = (
            value_slot(text, place)
            if place
            else member_slot(text, tree, path[:-1], str(path[-1]), language_id)
        )
        if slot is None:
            return
        old_text = text[slot.start : slot.stop]
        wanted = self._wanted(tree, target)

        def all_guesses() -> Iterator[Guess]:
            if old and isinstance(old, dict | list):  # replacing it would throw its contents away
                yield from [Guess([old], "as a list")] if isinstance(old, dict) else []
                return
            yield from guesses.from_schema(old, old_text, wanted, target.keyword)
            if self.infiller and slot:
                name = str(path[-1])
                yield from guesses.from_model(
                    text, slot, name, wanted, self.language, self.infiller, self.cancelled
                )

        for guess in all_guesses():
            new = (
                f"[{old_text}]"
                if guess.source == "as a list"
                else written(guess.value, language_id, old_text)
            )
            if new is not None and new != old_text:
                edit = narrowed(text, slot.start, slot.stop, slot.before + new + slot.after)
                title = f"Set {_shown(path)} to {new[:60]} ({guess.source})"
                yield Fix(title, (edit,), guess.safe, SURE if guess.safe else GUESSED), path

    def _wanted(self, tree: Tree, target: Violation) -> dict[str, Any]:
        """What the schema says of the value at the target."""
        if target.keyword != "required":
            return target.schema
        declared = target.schema.get("properties", {}).get(target.path[-1])
        wanted = dict(declared) if isinstance(declared, dict) else {}
        # The validator follows `$ref` and `allOf` for us, if it is given a value there to object to.
        probe = Tree(copy.deepcopy(tree.documents))
        probe.value(target.path[:-1])[target.path[-1]] = MISSING
        for violation in violations(self.validator, probe):
            if violation.path == target.path:
                wanted = violation.schema | wanted
        return wanted

    def _examine(self, text: str) -> tuple[Tree, list[Violation]]:
        tree, found = self._validate(text)

        def is_placeholder(path: ValuePath) -> bool:
            value = tree.value(path) if path in tree.places else None
            return isinstance(value, str) and _PLACEHOLDER.search(value) is not None

        about_key = "additionalProperties"
        return tree, [v for v in found if self.strict or v.keyword == about_key or not is_placeholder(v.path)]

    def _validate(self, text: str) -> tuple[Tree, list[Violation]]:
        if self.language.id == "yaml":
            tree = read_yaml(text)
            found = violations(self.validator, tree)
            if found:  # a value is wrong only if it is wrong whichever YAML the file's reader speaks
                paths = {v.path for v in violations(self.validator, read_yaml(text, old_rules=True))}
                found = [violation for violation in found if violation.path in paths]
            return tree, found
        tree = read_toml(text) if self.language.id == "toml" else read_json(self.plain_json(text))
        return tree, violations(self.validator, tree)


def _is_progress(
    target: Violation, changed: ValuePath, before: list[Violation], after: list[Violation]
) -> bool:
    """What lies inside a new value, or under a new name, is left for later rounds."""
    if any(violation.path == target.path for violation in after):
        return False
    new = (violation for violation in after if violation not in before)
    return all(v.path[: len(changed)] == changed or v.keyword == "required" for v in new)


def _rest_is_same(old: Tree, new: Tree, *changed: ValuePath) -> bool:
    """An edit can reach further than it was meant to, through a YAML anchor or a block scalar."""

    def rest(tree: Tree) -> dict[ValuePath, str]:
        paths = (path for path in tree.places if not any(path[: len(c)] == c for c in changed))
        values = ((path, tree.value(path)) for path in paths)
        return {path: repr(value) for path, value in values if not isinstance(value, dict | list)}

    try:
        return rest(old) == rest(new)
    except (LookupError, TypeError):  # a key that occurs twice, with different members
        return False


def _meant_names(target: Violation, tree: Tree) -> list[str]:
    def folded(name: str) -> str:
        return name.lower().replace("_", "").replace("-", "")

    given, present = folded(str(target.path[-1])), tree.value(target.path[:-1])
    unused = {folded(name): name for name in target.schema.get("properties", {}) if name not in present}
    cut_short = [name for name in unused if name.startswith(given) and tree.value(target.path) is None]
    return [unused[name] for name in [*difflib.get_close_matches(given, unused, n=2, cutoff=0.7), *cut_short]]


def _shown(path: ValuePath) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path[1:])

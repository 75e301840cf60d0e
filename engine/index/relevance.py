"""Ranks the workspace's definitions by how likely one line is to use them."""

from collections.abc import Collection, Iterable

from spanfill.engine.index.cues import (
    KEYWORDS,
    SELF,
    Reference,
    Surroundings,
    declared_types,
    type_names,
)
from spanfill.engine.index.definition import folded, words_of
from spanfill.engine.index.signatures import required_parameters
from spanfill.engine.index.store import Entry, File, View

# What each piece of evidence adds to a definition's score. They were fitted to calls in the training
# packages, then raised for the cues that finished code seldom or never shows: the last four.
WEIGHTS = {
    "in_reach": 0.01,
    "called": 0.25,
    "echo": 1.5,
    "imported": 0.04,
    "unused": 0.4,
    "own_class": 0.02,
    "topic": 0.2,
    "unused_module": 0.15,
    "recent": 0.2,
    "comment": 0.6,
    "variables": 0.45,
}
WEAK = 0.07  # a definition takes room from the nearby code and may mislead: below this, it is worse than none
_LEXICAL = ("comment", "topic", "variables")
_KIND_WEIGHTS = {"function": 1.0, "type": 0.6, "constant": 0.3}
_FAR, _SIBLING, _IMPORTED, _OWN = 0.15, 0.5, 0.8, 1.0  # how easily the file can reach a definition
_PACKAGE_FAMILIES = ("go", "java", "csharp")  # a folder's files see each other with no import
_IMPLICIT_SELF_FAMILIES = ("java", "csharp", "c", "ruby")
_MIN_TYPED = 3  # characters of a name, before it says enough to be worth a new context pass
_MAX_GUESSES = 6  # with more names to choose from, the next key is worth waiting for
_MAX_IMPORTS = 80


class Relevance:
    def __init__(self, view: View, cues: Surroundings) -> None:
        self._view, self._cues = view, cues
        self._imports = {found.alias: found for found in cues.imports[-_MAX_IMPORTS:] if found.alias}
        self._imported = {found.name: found for found in self._imports.values() if found.name}
        self._path_words = {folded(word) for found in cues.imports for word in found.path}
        self._reaches = {f: _IMPORTED if f.family in _PACKAGE_FAMILIES else _SIBLING for f in view.siblings()}
        modules = self._modules({name for found in cues.imports for name in found.modules})
        self._reaches |= dict.fromkeys(modules, _IMPORTED)
        unused = {folded(name) for alias in cues.unused & self._imports.keys() for name in self._whole(alias)}
        self._unused_modules = [file for file in modules if file.module in unused]
        if view.own:
            self._reaches[view.own] = _OWN
        self._classes = self._with_bases(cues.classes)
        in_scope = set(cues.variables)
        fitting = {
            entry: score * _supplied(entry, in_scope) ** 2
            for entry, score in view.search("parameters", cues.variables).items()
            if not self._encloses(entry)  # it fits its own parameters best, and would dwarf the others
        }
        self._matches = {
            "comment": _relative(view.search("name summary", cues.comment)),
            "topic": _relative(view.search("name summary", cues.topic)),
            "variables": _relative(fitting),
        }
        called = (call.lstrip(".") for call in (*cues.calls, *cues.echoes))
        self._pool = dict.fromkeys(
            [
                *view.named(dict.fromkeys([*called, *self._imported, *cues.recent]), self._reaches),
                *view.within(self._unused_modules),
                *view.within(modules, limit=30),
                *view.members(self._classes, limit=40),
                *(entry for matches in self._matches.values() for entry in matches),
            ]
        )

    def for_line(self) -> list[tuple[Entry, float]]:
        """Before anything is typed. The best comes first, and stands for all that share its name."""
        scored = ((entry, self.score(entry)) for entry in self._pool if not self._encloses(entry))
        ranked = sorted(scored, key=lambda pair: -pair[1])
        homes = {entry.definition.name: _home(entry) for entry, _ in reversed(ranked)}
        return [(entry, score) for entry, score in ranked if homes[entry.definition.name] == _home(entry)]

    def for_call(self, callee: Reference) -> list[Entry]:
        """The definition that is being called, and its overloads."""
        if callee.name in ("super", "__init__") and len(self._classes) > 1:
            callee = Reference(self._classes[1])
        name = callee.name
        if not callee.is_member and name in self._imports:
            name = self._imports[name].name or name
        named = self._view.named([name], self._reaches, 20)
        found, known = self._referred_to(callee, named)
        if not found and len(words_of(name)) > 1:  # we cannot follow the receiver, but the name is telling
            found = [e for e in named if callee.is_member or e.file.family in _IMPLICIT_SELF_FAMILIES]
        if callee.is_member and not known and len(words_of(name)) < 2:  # `x.get(` could be anybody's
            found = [entry for entry in found if self._reach(entry) > _SIBLING]
        found.sort(key=lambda entry: (-self._reach(entry), -self.score(entry)))
        same = [entry for entry in found if _home(entry) == _home(found[0])]
        return [entry for entry in same if entry.definition.kind == "function"] or same

    def for_start(self, typed: Reference) -> list[Entry]:
        """The definitions that a half-typed name, or a receiver and its dot, is likely to go on to."""
        start = typed.name
        if not typed.is_member and (len(start) < _MIN_TYPED or any(k.startswith(start) for k in KEYWORDS)):
            return []
        named = [entry for entry in self._pool if entry.definition.name.startswith(start)]
        named += self._view.starting(start, self._reaches) if start else []
        found, known = self._referred_to(typed, named)
        if len(start.lstrip("_")) < _MIN_TYPED and (not known or typed.receiver in SELF):
            return []
        best: dict[str, Entry] = {}
        for entry in sorted(found, key=lambda entry: (-self.score(entry), entry.definition.kind == "type")):
            if not self._encloses(entry) and not entry.definition.name.startswith("__"):
                best.setdefault(entry.definition.name, entry)
        others = self._cues.near_names if known else self._cues.names
        if start and any(name.startswith(start) and name not in best for name in others):  # likely a variable
            return [entry for name, entry in best.items() if self._is_named_here(name)]
        if typed.is_member and not known and len(start) < 2 * _MIN_TYPED:  # likely a library's method
            return [entry for entry in best.values() if self.score(entry) >= WEAK]
        if len(best) > _MAX_GUESSES and not (known and typed.receiver in self._imports):
            return [e for name, e in best.items() if self.score(e) >= WEAK or name in self._imported]
        return list(best.values())

    def score(self, entry: Entry) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.evidence(entry).items())

    def evidence(self, entry: Entry) -> dict[str, float]:
        cues, (name, owner, kind, _) = self._cues, entry.definition
        imported = None if owner and entry.file.family != "java" else self._imported.get(name)
        spellings = [imported.alias if imported else name] if self._needs_no_receiver(entry) else []
        spellings += [f".{name}"] if owner or entry.file is not self._view.own else []
        calls = sum(cues.calls.get(spelling, 0.0) for spelling in spellings)
        reach, weight = self._reach(entry), _KIND_WEIGHTS[kind]
        facts = {
            "in_reach": 1.0,
            "called": calls / (1 + calls),
            "echo": max(cues.echoes.get(spelling, 0.0) for spelling in spellings),
            "imported": imported is not None,
            "unused": imported is not None and imported.alias in cues.unused,
            "unused_module": entry.file in self._unused_modules,
            "own_class": owner in self._classes,
            "recent": 1 / (1 + cues.recent.index(name) / 3) if name in cues.recent else 0.0,
        }
        evidence = {fact: weight * reach * value for fact, value in facts.items()}
        # Matching words are the only sign of a definition that is not imported yet, so reach matters less.
        return evidence | {k: weight * (0.5 + reach / 2) * self._matches[k].get(entry, 0.0) for k in _LEXICAL}

    def _reach(self, entry: Entry) -> float:
        name, owner = entry.definition[:2]
        reach = self._reaches.get(entry.file, _SIBLING if entry.file.stamp is None else _FAR)
        if entry.file is self._view.own:
            return reach
        if owner in self._classes:
            return max(reach, _IMPORTED)
        if (owner or name) in self._imported:  # perhaps through a module that exports it again
            through = self._path_words.intersection(map(folded, entry.file.path.parts[-4:-1]))
            return max(reach, (_IMPORTED + _SIBLING) / 2 if through else _SIBLING)
        if name.startswith("_") or entry.definition.signature.startswith("private "):
            return _FAR / 3
        if entry.definition.signature.startswith("static ") and entry.file.path.suffix in (
            ".c",
            ".cc",
            ".cpp",
        ):
            return _FAR / 3
        return reach * 0.6 if owner and owner not in self._cues.names else reach

    def _referred_to(self, reference: Reference, named: list[Entry]) -> tuple[list[Entry], bool]:
        """Those of `named` that fit the receiver, or else its members; and whether it is known."""
        named = list(dict.fromkeys(named))
        if not reference.is_member:
            return [entry for entry in named if self._needs_no_receiver(entry)], False
        receiver, start = reference.receiver, reference.name
        declared = declared_types(receiver, self._cues.above) if receiver and receiver not in SELF else []
        imported = self._imports.get(receiver)
        types = [imported.name if imported else receiver, *declared]
        owners = self._classes if receiver in SELF else self._with_bases(types)
        found = self._view.members(owners, start)
        if not found and receiver not in SELF and (imported or not declared):
            modules = self._modules(self._whole(receiver)) or self._modules(
                imported.modules if imported else ()
            )
            found = [*self._view.within(modules, start), *(e for e in named if e.file in modules)]
            found = [entry for entry in found if not entry.definition.owner] or (found if imported else [])
        if found:
            found += [entry for entry in named if entry.definition.owner in owners]
            found = list(dict.fromkeys(found))
            wanted = {entry.definition.name for entry in named}
            return [e for e in found if not start or e.definition.name in wanted] or found, True
        if imported:  # a package that exports its modules' names again, or one from outside the workspace
            package = folded(imported.name or receiver)
            return [entry for entry in named if package in map(folded, entry.file.path.parts[:-1])], False
        return [entry for entry in named if entry.definition.owner], False

    def _needs_no_receiver(self, entry: Entry) -> bool:
        name, owner, kind, _ = entry.definition
        if not owner or name in self._imported:
            return True
        inherited = owner in self._classes or entry.file is self._view.own or kind == "type"
        return inherited and entry.file.family in _IMPLICIT_SELF_FAMILIES

    def _modules(self, names: Collection[str]) -> list[File]:
        """Of modules with one name, those in a folder that an import names, or else beside this file."""
        files = self._view.modules(names)
        fits = {f: (folded(f.path.parent.name) in self._path_words, f in self._reaches) for f in files}
        best = {file.module: fits[file] for file in sorted(files, key=fits.__getitem__)}
        return [file for file in files if fits[file] == best[file.module]]

    def _whole(self, alias: str) -> list[str]:
        """The module that `alias` stands for, if it stands for a whole one."""
        found = self._imports.get(alias)
        if found is None:
            return [alias] if alias else []
        return [found.name] if found.name else list(found.path[-1:])

    def _with_bases(self, names: Iterable[str]) -> list[str]:
        """Adds the classes that these extend, and the types that these functions return."""
        found = fresh = [name for name in names if name]
        for _ in range(3):
            entries = self._view.named(fresh[:6], self._reaches)
            texts = [
                d.signature.partition(d.name)[2] if d.kind == "type" else d.signature.rpartition(")")[2]
                for _, d in entries
                if "\n" not in d.signature
            ]
            fresh = [name for name in dict.fromkeys(type_names(" ".join(texts))) if name not in found]
            found = found + fresh
        return found

    def _is_named_here(self, name: str) -> bool:
        calls = self._cues.calls
        return name in self._imported or name in calls or f".{name}" in calls

    def _encloses(self, entry: Entry) -> bool:
        """The canvas has the enclosing signatures already."""
        name = entry.definition.name
        return entry.file is self._view.own and (name in self._cues.scopes or name in self._cues.classes[:1])


def _supplied(entry: Entry, in_scope: set[str]) -> float:
    """The share of the required parameters that have a word in common with a name in scope."""
    parameters = required_parameters(entry.definition.signature, entry.definition.name)
    return sum(not in_scope.isdisjoint(words_of(text)) for text in parameters) / max(1, len(parameters))


def _home(entry: Entry) -> tuple[File, str]:
    return entry.file, entry.definition.owner


def _relative(scores: dict[Entry, float]) -> dict[Entry, float]:
    """From 0 to 1: high for a match that is strong, and close to the best one."""
    best = max(scores.values(), default=0.0)
    return {entry: (score / best) ** 2 * best / (1 + best) for entry, score in scores.items() if score > 0}

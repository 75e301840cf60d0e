"""The cases in which the code itself says more than the gate can, each with a threshold of its own.

The gate learns from commits, in which a line counts as wrong if its author also changed something else in
it. But a use of a name that is gone, or a call that no longer fits, has to change whatever else does.
In a few cases the code speaks against an edit that looks likely. The first case that fits counts.
"""

from typing import NamedTuple

from spanfill.engine.edits.next_edit.rule import Evidence


class Case(NamedTuple):
    threshold: float  # chosen from how often each is right in the commits that the gate is fitted on
    holds: tuple[str, ...]
    fails: tuple[str, ...] = ()

    def covers(self, evidence: Evidence) -> bool:
        return all(map(evidence.get, self.holds)) and not any(map(evidence.get, self.fails))


_PROSE = ("in a comment", "in a string", "from a comment", "from a string")
_RENAME = ("renames", "explains the last")
_ANOTHER_NAME = (*_PROSE, "member of another", "name is kept")
_OF_A_DEFINITION = ("kind argument", "of a definition", "explains the last")

BOUND_ANEW = Case(
    0.8, ("renames", "was its binding", "leaves the function", "bound again"), ("some of the line",)
)
_CASES = (
    BOUND_ANEW,
    # A method that only shares its name with a field.
    Case(0.8, ("renames", "member of another", "call differs"), ("name is capital", "from a header")),
    # An argument that means nothing in the other function.
    Case(0.75, ("by argument", "puts a name of another scope", "leaves the function"), ("names at hand",)),
    # A number or a sign that was changed once, with no name to tie it to the site.
    Case(0.75, ("kind swap",), ("takes a name", "repeated", "names beside", "inserts", "same line again")),
    # A use of a name that is now bound nowhere, or only in another scope.
    Case(0.1, (*_RENAME, "was its binding"), (*_ANOTHER_NAME, "name is bound")),
    Case(0.3, ("renames", "was its binding"), (*_ANOTHER_NAME, "name is bound")),
    Case(0.3, (*_RENAME, "was its binding"), (*_ANOTHER_NAME, "leaves the function", "bound again", "above")),
    Case(0.05, (*_RENAME, "was its binding", "other file", "in an import"), _ANOTHER_NAME),
    Case(0.3, ("masked", "kind unbound"), ("name is bound", "age", "member differs")),
    # A new name that nothing binds yet.
    Case(
        0.0,
        (*_RENAME, "new name is fresh", "binds it", "same function"),
        (*_ANOTHER_NAME, "new name is bound"),
    ),
    Case(0.1, (*_RENAME, "new name is fresh", "name is bound"), (*_ANOTHER_NAME, "new name is bound")),
    Case(0.1, (*_RENAME, "on the last line"), _ANOTHER_NAME),
    # A getter, a setter or a constant that is named after what was renamed.
    Case(0.0, ("named after it", "was its binding", "explains the last"), (*_PROSE, "form exists")),
    # A call that no longer fits its function, and a use that no longer fits its type.
    Case(0.1, (*_OF_A_DEFINITION, "names at hand"), ("optional", "to a definition")),
    Case(0.3, (*_OF_A_DEFINITION, "masked"), ("optional",)),
    Case(0.15, ("masked", "kind retyped")),
    # The same argument, for the next call of the same function.
    Case(0.15, ("by argument", "inserts", "repeated", "same call", "same as the last"), (*_PROSE, "above")),
    Case(
        0.1,
        ("by argument", "inserts", "explains the last"),
        (
            *_PROSE,
            "masked",
            "of a definition",
            "in a header",
            "above",
            "sites passed over",
            "puts a name of another scope",
        ),
    ),
)


def own_threshold(evidence: Evidence) -> float | None:
    return next((case.threshold for case in _CASES if case.covers(evidence)), None)

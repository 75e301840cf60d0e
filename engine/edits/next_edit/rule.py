"""A change that was learnt from the user, and the places where it could be made again."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from spanfill.engine.edits.next_edit.history import Change
from spanfill.engine.edits.next_edit.page import Page
from spanfill.engine.text.edits import Edit

MASK = "\0"  # in a site's text, stands for what the model is to write
Kind = Literal["swap", "form", "analogy", "argument", "unbound", "retyped", "indent", "added"]
Evidence = dict[str, float]


class Lesson(NamedTuple):
    change: Change
    page: Page
    age: int  # how many changes have been made since


@dataclass(frozen=True)
class Site:
    row: int
    edits: tuple[Edit, ...]  # with offsets in the line
    fit: float = 0.0  # how like the lesson's its surroundings are, against the rule's other sites
    evidence: Evidence = field(default_factory=dict)
    adds_line: bool = False  # the one edit's text goes above the row


@dataclass(frozen=True)
class Rule:
    kind: Kind
    lessons: list[Lesson]  # those that it explains, the latest first
    sites: list[Site]
    evidence: Evidence = field(default_factory=dict)
    name: str = ""  # the name that the lessons changed, or that they changed something beside
    new_name: str = ""
    column: int = 0  # of the change in the first lesson's old line

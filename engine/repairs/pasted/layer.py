"""A text that may have been pasted, and one form that came with it, such as a fence or line numbers."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from spanfill.engine.errors import SkipCause
from spanfill.engine.repairs.result import Repair, UnsafeReason
from spanfill.engine.repairs.view import PlainText
from spanfill.engine.syntax.fences import literals
from spanfill.engine.syntax.grammars import parse
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import delimiter_pattern
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits
from spanfill.engine.text.lines import LINE, LineIndex

_QUOTED_LINES, _QUOTED_CHARACTERS = 3, 40  # of what is dropped, in a fix's title
# Grammars have no common name for a node that holds text.
_TEXT_NODE = re.compile("text|heredoc|nowdoc|comment|regex|block_scalar|character_reference")
_MARKUP = re.compile(r"</[\w.]*>|\?>\s*<")  # JSX, or a page round PHP


class Certainty(Enum):
    """How plainly a form shows."""

    POSSIBLE = auto()  # it counts if a real parser rejects the text, and accepts what is inside
    LIKELY = auto()  # it counts if a real parser rejects the text, even if the inside has faults too
    PLAIN = auto()  # no program looks like this, so a grammar's rejection is enough


@dataclass(frozen=True)
class Layer:
    message: str  # of the problem
    title: str  # of the fix; it says what is dropped
    edits: Sequence[Edit]  # in order; empty if it is not known which part to keep
    certainty: Certainty
    unsafe_reason: UnsafeReason | None = None  # None only if all that the edits drop is known markup
    is_answer: bool = False  # a model wrote the text, so its JSON is meant for a strict reader


class Row(NamedTuple):
    start: int
    stop: int  # after the line break
    text: str  # without the line break

    def removal(self, characters: int | None = None) -> Edit:
        """Of the whole line, or of its first characters."""
        return Edit(self.start, self.stop if characters is None else self.start + characters, "")


class PastedText(PlainText):
    """The text is diagnosed only once a form has found its marks, since that may start a process."""

    def __init__(
        self, outer: str, language: Language, diagnose: Callable[[str], Repair], is_inner: bool = False
    ) -> None:
        """`is_inner` says that this is not the file itself, but what some layer was round."""
        super().__init__(outer, language)
        self.language, self.diagnose, self.is_inner = language, diagnose, is_inner

    @functools.cached_property
    def verdict(self) -> Repair:
        return self.diagnose(self.outer)

    @property
    def is_valid(self) -> bool:
        return not self.verdict.skipped and all(p.code != "syntax" for p in self.verdict.problems)

    @property
    def is_broken(self) -> bool:
        return any(problem.sure and problem.code == "syntax" for problem in self.verdict.problems)

    @property
    def is_rejected(self) -> bool:
        """By a real parser; or by a grammar, if a layer has come off already and the lexer is reliable."""
        has_parser = self.language.is_python or self.language.is_data or self.language.is_script
        # A paste can look like a template, which is skipped after its parser has rejected it.
        if self.is_broken or (has_parser and self.verdict.skip_cause is SkipCause.FOREIGN):
            return True
        return self.is_inner and self.language.has_strict_names and not self.is_valid

    @functools.cached_property
    def rows(self) -> list[Row]:
        return [Row(*found.span(), found[0].removesuffix("\n")) for found in LINE.finditer(self.text)]

    def in_literal(self, offset: int) -> bool:
        """Whether a string, a comment or a heredoc is open there."""
        at = bisect.bisect_left(self._literals, (offset, 0))
        return at > 0 and offset < self._literals[at - 1][1]

    def outside_markup(self, edits: list[Edit]) -> list[Edit]:
        """Without the edits that the grammar finds in text which the lexer takes for code, such as JSX's."""
        if not edits or self.language.is_python:
            return edits
        offsets, edited = OffsetMap(edits), apply_edits(self.text, edits)
        after = _is_text_at(edited, self.language, [max(offsets.forward(e.stop) - 1, 0) for e in edits])
        # Decoding `&lt;` in JSX text breaks the markup, so the tree of the old text is asked too.
        before = _is_text_at(self.text if "</" in self.text else "", self.language, [e.start for e in edits])
        return [edit for edit, *is_text in zip(edits, before, after, strict=True) if not any(is_text)]

    def certainty_of(self, edits: Sequence[Edit]) -> Certainty:
        """For edits inside lines. One may be in a string that lost a quote, or in JSX that a fault hides."""
        lines, marks = LineIndex(self.text), delimiter_pattern(self.language).finditer(self.text)
        rows = {lines.row(found.start()) for found in marks if found["mark"] in ("'", '"', "`")}
        has_markup = (self.language.is_script or self.language.is_markup) and _MARKUP.search(self.text)
        may_be_text = has_markup or any(lines.row(edit.start) in rows for edit in edits)
        return Certainty.POSSIBLE if may_be_text else Certainty.LIKELY

    @functools.cached_property
    def _literals(self) -> list[tuple[int, int]]:
        return list(literals(self.text, self.language))


def _is_text_at(text: str, language: Language, offsets: Sequence[int]) -> Iterator[bool]:
    tree, done, byte = parse(f"{text}\n".encode(), language), 0, 0
    for offset in offsets:
        done, byte = offset, byte + len(text[done:offset].encode())
        leaf = tree.root_node.descendant_for_byte_range(byte, byte + 1) if tree else None
        yield leaf is not None and _TEXT_NODE.search(leaf.type) is not None


def quoted(lines: Iterable[str], kind: str) -> str:
    """Such as `2 lines of prose ("Sure!", "It adds.")` for the kind "{} of prose". Empty if all are blank."""
    kept = [line.strip() for line in lines if line.strip()]
    shown = [f'"{line[:_QUOTED_CHARACTERS]}{"..." * (len(line) > _QUOTED_CHARACTERS)}"' for line in kept]
    listed = ", ".join(shown[:_QUOTED_LINES] + ["..."] * (len(kept) > _QUOTED_LINES))
    return f"{len(kept)} {kind.format('line' if len(kept) == 1 else 'lines')} ({listed})" if kept else ""


def removal_title(what: str, *dropped: str) -> str:
    losses = " and ".join(filter(None, dropped))
    return f"Remove {what}, and drop {losses}" if losses else f"Remove {what}"


def all_but(text: str, start: int, stop: int) -> list[Edit]:
    """Removes what is round that range, except the text's final line break."""
    end = len(text) if text.endswith("\n", start, stop) else max(stop, len(text.removesuffix("\n")))
    return [edit for edit in (Edit(0, start, ""), Edit(stop, end, "")) if edit.start < edit.stop]

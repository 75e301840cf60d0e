"""Withholds a fix wherever text may be missing, unless something outside the fix shows that none is.

`shutil.rmtree(path)` parses once it is dedented, and `json.dump(data` once it is closed. Each looks the same
whether a mark slipped, or `if force:` and `, out)` were lost. So that it parses is no evidence.
"""

import bisect
import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from spanfill.engine.repairs.losses.history import FileHistory
from spanfill.engine.repairs.result import UnsafeReason
from spanfill.engine.syntax.brackets import BRACKETS, OPENER_OF, pair_brackets
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, lex
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_bounds, lines_around
from spanfill.engine.text.whitespace import indent_of

# Nothing can stand between these and their colon, but for the `-> int` of a file that has annotations.
_WHOLE_HEADER = re.compile(r"\s*(?:else|try|finally|class \w+\(.*\))\s*")
_WHOLE_DEFINITION = re.compile(r"\s*(?:async )?def \w+\(.*\)\s*")
_INDENT = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)
_TERMINATORS = frozenset(",;)]}")
_LITERALS = frozenset(("true", "false", "null", "nil", "True", "False", "None"))
_ENDS_TO_ONE = 12  # a habit has so many endings for each exception; chosen on `benchmarks repair files`
_LONGEST_LINE = 400  # characters that are looked at on either side of an edit
_MOST_LOOKUPS = 50  # for one file; each reads the whole file, and may search the project


class LossEvidence:
    """For one text with LF line ends. `last_good` gives "" if there is no such version."""

    def __init__(
        self,
        text: str,
        language: Language,
        parses: Callable[[str], bool],
        history: FileHistory,
        last_good: Callable[[], str],
    ) -> None:
        self._text, self._language, self._parses = text, language, parses
        self._history, self._last_good = history, last_good
        self._end, self._lookups = len(text.rstrip()), 0

    def reason_against(self, edits: Sequence[Edit]) -> UnsafeReason | None:
        """For the edits of one fix."""
        exposed = [edit for edit in edits if self._may_hide_a_loss(edit) and not self._is_plain_slip(edit)]
        if edits[0].text.startswith("("):  # `print x` was whole before it was wrapped
            exposed = [edit for edit in exposed if edit is edits[0] or not edit.text.endswith(")")]
        if not exposed:
            return None
        self._lookups += 1
        may_look, last = self._lookups <= _MOST_LOOKUPS, exposed[-1]
        if may_look and self.is_as_last_good(edits):
            return None
        if self._is_in_last_line(last):  # no other line can show that this one was the last
            return UnsafeReason.CUT_OFF if self._seems_cut_off(last) else UnsafeReason.TEXT_MAY_BE_LOST
        if may_look and len(edits) == 1 and (self._ends_by_habit(last) or self._stands_elsewhere(last)):
            return None
        return UnsafeReason.TEXT_MAY_BE_LOST

    def is_as_last_good(self, edits: Sequence[Edit]) -> bool:
        """Whether the last good version has the lines that the edits leave, between the same neighbours."""
        if not (last_good := self._last_good()):
            return False
        start, stop = lines_around(self._text, edits[0].start, edits[-1].stop, 1, 1)
        result = apply_edits(self._text[start:stop], (edit.moved(-start) for edit in edits))
        # NUL stands for the start and the end of a text, which are neighbours too.
        result = "\0\n" * (not self._text[:start].strip()) + result + "\n\0" * (stop >= self._end)
        return _as_lines(result) in _as_lines(f"\0\n{last_good}\n\0")

    def _may_hide_a_loss(self, edit: Edit) -> bool:
        """A lost line, or the lost rest of one, shows only at the edges of lines."""
        before, after = self._around(edit)
        old, new = self._text[edit.start : edit.stop], edit.text
        if not (before + old + new).strip():
            return True  # the indentation changes
        if any(map(str.isalnum, old)):
            return False  # a word is respelt, as `improt` is
        if not before.strip() or "\n" in old + new:
            return not BRACKETS.isdisjoint(old + new)
        if not after.strip() or after.lstrip().startswith((self._language.line_comment or "//", "/*")):
            return bool((old + new).strip())
        # The closer of `f(a, b` may be put after `a`, but the line is as open at its end.
        if new not in OPENER_OF or after.lstrip()[0] in ";:)]}":
            return False
        end = edit.stop + len(after.rstrip())
        return after.strip() == "," or self._parses(apply_edits(self._text, [Edit(end, end, new)]))

    def _is_plain_slip(self, edit: Edit) -> bool:
        """The slips that lost text does not look like, in `python -m benchmarks repair files`."""
        before, after = self._around(edit)
        old, new = self._text[edit.start : edit.stop], edit.text
        if not (before + old + new).strip() and "\n" not in old + new:
            if self._language.is_data and "\t" in old:
                return True  # YAML's tabs become spaces in every line at once
            # A lost line shifts its neighbours by a whole level.
            was, now = (len(indent_of(before + one + after).expandtabs(4)) for one in (old, new))
            return abs(was - now) < self._level
        if before.isspace() and new in OPENER_OF and not old:
            # The closer's line is still there, with its indentation or its `;`.
            return after.strip() in ("", ";", ",", ":") and edit.stop < self._end
        if old in OPENER_OF and _is_open_in(before, new):
            return True  # `max(a, b]` was ended, though with the wrong closer
        if (self._language.is_python or self._language.is_data) and old in OPENER_OF and not new:
            # A closer that starts its line may be all that is left of a lost line's brackets.
            return bool(before.strip())
        if self._language.is_data:
            # Only a comma can follow a whole value. A `"` that replaces a `'` ends nothing new.
            return {old.strip(), new.strip()} <= {"", ",", ";"} or len(old) == len(new)
        if self._language.is_python and new == ":" and not old:
            is_bare = "->" not in self._text and _WHOLE_DEFINITION.fullmatch(before)
            return bool(is_bare or _WHOLE_HEADER.fullmatch(before))
        return False

    def _stands_elsewhere(self, edit: Edit) -> bool:
        """Whether other lines start as the edited one does, and every one of them ends as the edit has it."""
        before, after = self._around(edit)
        typed = before.strip()
        if edit.start < edit.stop or "\n" in edit.text or not re.search(r"\w", typed):
            return False
        start, stop = line_bounds(self._text, edit.start)
        lines = (*(self._text[:start] + self._text[stop:]).split("\n"), *self._history.lines_with(typed))
        alike = {line for line in map(str.strip, lines) if line.startswith(typed)}
        return alike == {(before + edit.text + after).strip()}

    def _ends_by_habit(self, edit: Edit) -> bool:
        """Whether a `;`, a `,` or a `{` follows what this file hardly ever goes on from.

        It may end every `assertEquals(...)` and every number, and go on from `builder()` and from strings.
        A closer never counts, since any call may have had one more argument.
        """
        mark = edit.text.strip()
        if edit.start < edit.stop or mark not in (";", ",", "{") or "\n" in edit.text:
            return False
        at = bisect.bisect_right(self._tokens, edit.start, key=lambda token: token.stop) - 1
        if self._tokens[at].kind == "word" and self._ending(at) != "literal":
            return False  # a name is used in too many ways
        followers = self._followers[self._ending(at)] - Counter([self._tokens[at + 1].text])
        goes_on = sum(count for text, count in followers.items() if text not in (mark, *_TERMINATORS))
        is_literal = self._ending(at) == "literal" and mark != "{"
        return (is_literal or followers[mark] > 0) and _ENDS_TO_ONE * goes_on <= followers.total() - goes_on

    def _ending(self, at: int) -> str:
        """What the expression that ends at this token is known by: a call's name, or the token's kind."""
        token = self._tokens[at]
        if token.text == ")" and (opener := self._opener_of.get(at, 0)):
            return f"{self._tokens[opener - 1 - (self._tokens[opener - 1].text == '!')].text}()"  # `format!(`
        is_literal = token.kind == "number" or token.text in _LITERALS
        return "literal" if is_literal else "string" if token.kind == "string" else token.text

    def _seems_cut_off(self, edit: Edit) -> bool:
        """A last line that ends in a line break, and lacks one closer of its own, hardly was."""
        before, after = self._around(edit)
        if not edit.text.strip() or edit.stop < self._end:
            return False
        is_ended = edit.stop + len(after) < len(self._text) and not before.rstrip().endswith(",")
        return not (is_ended and _is_open_in(before, edit.text))

    def _is_in_last_line(self, edit: Edit) -> bool:
        return line_bounds(self._text, edit.stop)[1] >= self._end

    def _around(self, edit: Edit) -> tuple[str, str]:
        """The edit's line before it, and after it."""
        before = self._text[max(0, edit.start - _LONGEST_LINE) : edit.start].rpartition("\n")[2]
        return before, self._text[edit.stop : edit.stop + _LONGEST_LINE].partition("\n")[0]

    @functools.cached_property
    def _level(self) -> int:
        """The smallest step of indentation in the file, in columns. One column is a slip, and no step."""
        widths = [len(indent.expandtabs(4)) for indent in _INDENT.findall(self._text)]
        return min(
            (inner - outer for outer, inner in itertools.pairwise(widths) if inner > outer + 1), default=2
        )

    @functools.cached_property
    def _tokens(self) -> list[Token]:
        """With one more for the end of the text, so that every token has a next one."""
        return [*lex(self._text, self._language), Token("mark", ";", len(self._text), len(self._text) + 1, 0)]

    @functools.cached_property
    def _opener_of(self) -> dict[int, int]:
        return {closer: opener for opener, closer in pair_brackets(self._tokens).closer_of.items()}

    @functools.cached_property
    def _followers(self) -> dict[str, Counter[str]]:
        followers: dict[str, Counter[str]] = defaultdict(Counter)
        for at, following in enumerate(self._tokens[1:]):
            followers[self._ending(at)][following.text] += 1
        return followers


def _is_open_in(line: str, closer: str) -> bool:
    return closer in OPENER_OF and line.count(OPENER_OF[closer]) > line.count(closer)


def _as_lines(text: str) -> str:
    return "".join(f"\n{line.rstrip()}" for line in text.split("\n") if line.strip()) + "\n"

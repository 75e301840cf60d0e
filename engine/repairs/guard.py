"""The limits on what a syntax fix may do. They are read off the texts, whatever proposed the fix."""

import bisect
import itertools
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from spanfill.engine.repairs.result import Fix, UnsafeReason
from spanfill.engine.repairs.run_ons import run_ons
from spanfill.engine.repairs.runaways import lost_ends
from spanfill.engine.repairs.view import PlainText
from spanfill.engine.syntax.grammars import parse
from spanfill.engine.syntax.languages import Language
from spanfill.engine.syntax.lexer import Token, keywords, lex
from spanfill.engine.text.edits import Edit, OffsetMap, apply_edits
from spanfill.engine.text.lines import line_bounds
from spanfill.engine.text.spelling import misspells

MAX_LOST_WORDS = 3  # "a few": names, numbers and the words of strings, in one repair
_WORD = re.compile(r"(?<![\w\\])\w+")  # an escape is no word
_WORD_START, _WORD_END = re.compile(r"\\?\w*\Z"), re.compile(r"\w*")
_STATEMENT_WORDS = frozenset(keyword.kwlist) - {"True", "False", "None", "not", "lambda", "await"}
_LONGEST_WORD = 200
_QUOTES = frozenset("\"'`“”„‘’´«»")
# What follows one of these marks is text and not code, as after `?>` in PHP. The lexer knows none of them.
_STARTS_TEXT = {
    "php": re.compile(r"\?>|<<<"),
    "ruby": re.compile(r"<<[-~]?['\"`]?[A-Za-z_]|^=begin|^__END__", re.MULTILINE),
    "shellscript": re.compile(r"<<-?[ \t]*['\"\\]?[A-Za-z_]"),
}
_TAG = re.compile(r"(?<![\w)\]]) ?</?[A-Za-z]")
_RUNS_ON = re.compile(r"""(["'])(?!\1\1)[\s\S]*?(?<!\\)\n|`.*;\n""")
_STARTS_CODE = {"php": re.compile(r"<\?(?:php\s|=)", re.IGNORECASE)}  # without it, the code is text


def guarded(text: str, language: Language, fixes: Sequence[Fix]) -> tuple[Fix, ...]:
    """The fixes of one repair, made unsafe where they have to be; or none, if they would do harm.

    What `pasted` takes off is gone by then, and is the one exception. A fix for a schema is no syntax fix.
    """
    judged = [fix for fix in fixes if not fix.subjects]
    if not judged:
        return tuple(fixes)
    edits = [edit for fix in judged for edit in fix.edits]
    plain = PlainText(text, language)
    ends = lost_ends(plain.text, language)
    if any(edits == [plain.outer_edit(end)] for end in ends):
        return tuple(fix.unsafe_for(UnsafeReason.CHANGES_STRING) for fix in fixes)
    if ends and language.is_python:
        return ()  # any other way to make it parse leaves the code below that docstring inside a string
    change = Alteration(text, language, edits)
    if change.is_harmful():
        return ()
    doubt = change.doubt()
    return tuple(fix.unsafe_for(doubt) for fix in fixes)


class Alteration:
    """A text before and after some edits."""

    def __init__(self, text: str, language: Language, edits: Iterable[Edit]) -> None:
        self._language, self._is_data = language, language.is_data
        self._map = OffsetMap(edits)
        self._edits = self._map.edits
        self._old, self._new = _with_line_feeds(text), _with_line_feeds(apply_edits(text, self._edits))
        self._before, self._after = lex(self._old, language), lex(self._new, language)
        self._lost, self._is_reworded = self._lost_words()
        unchanged = {(token.start, token.text) for token in self._after}
        # Names, numbers and strings that no longer read as they did, with the token that each is now in.
        self._altered = [
            (token, _token_at(self._after, self._map.forward(token.start)))
            for token in self._before
            if token.kind != "mark" and (self._map.forward(token.start), token.text) not in unchanged
        ]

    def is_harmful(self) -> bool:
        return self._lost > MAX_LOST_WORDS or self._hides_code() or self._joins_statements()

    def doubt(self) -> UnsafeReason | None:
        commented = (
            token
            for token, now in self._altered
            if not now and not self._map.overlaps(token.start, token.stop)
        )
        if (
            self._lost
            or self._is_reworded
            or any(self._split_at_remark(token)[0].strip() for token in commented)
        ):
            return UnsafeReason.LOSES_CONTENT
        # The repair of data knows the spelling of its strings itself.
        changes_string = not self._is_data and any(token.kind == "string" for token, _ in self._altered)
        return UnsafeReason.CHANGES_STRING if changes_string else None

    def _lost_words(self) -> tuple[int, bool]:
        """How many words go, a line of comment counting as one; and whether any gives way to another."""
        known, rewritten = keywords(self._language), []
        for edit in self._edits:
            head = _WORD_START.search(self._old, max(0, edit.start - _LONGEST_WORD), edit.start)
            tail = _WORD_END.match(self._old, edit.stop, edit.stop + _LONGEST_WORD)
            assert head and tail
            removes_word = re.search(r"\w", self._old[edit.start : edit.stop])
            old = list(_WORD.finditer(self._old, head.start(), tail.end())) if removes_word else []
            new = head[0] + edit.text + tail[0] if removes_word else edit.text
            rewritten.append((old, _WORD.findall(new), new))
        spare = Counter(word for _, words, _ in rewritten for word in words)
        lost, is_reworded = set(), False
        for old, words, new in rewritten:
            for word in old:
                spare[word[0]] -= 1
                token = _token_at(self._before, word.start())
                in_string = token is not None and token.kind == "string"
                if spare[word[0]] >= 0 or (word[0] in new if in_string else word[0] in known):
                    continue
                heirs = [heir for heir in words if heir in known or (heir[0] + word[0][0]).isdigit()]
                if heirs and not in_string:
                    is_reworded |= not any(_is_respelling(word[0], heir) for heir in heirs)
                else:
                    lost.add(word.start() if token else line_bounds(self._old, word.start())[0])
        return len(lost), is_reworded

    def _hides_code(self) -> bool:
        if self._gain_in(_STARTS_TEXT) > 0 or self._gain_in(_STARTS_CODE) < 0 or self._undoes_jsx():
            return True
        for token, now in self._altered:
            if self._map.overlaps(token.start, token.stop):
                continue
            if now is None and not self._is_in_prose(token):
                return True
            if now and now.kind == "string" and token.kind != "string" and not self._is_meant_as_text(now):
                return True
        # Where strings may span lines, a quote in the wrong place turns all of them inside out.
        requotes = any(_QUOTES.intersection(e.text + self._old[e.start : e.stop]) for e in self._edits)
        return requotes and any(_RUNS_ON.match(token.text) for token in self._after)

    def _undoes_jsx(self) -> bool:
        """Without its `{` an expression is text there, and so is a tag without its `<`."""
        if not self._language.is_script or "</" not in self._old:
            return False
        for edit in self._edits:
            if edit.stop > edit.start and "<" not in edit.text and _TAG.match(self._old, edit.start):
                return True
            if self._old[edit.start : edit.stop].strip() == "{" and "{" not in edit.text:
                blanked = self._old[: edit.start].ljust(edit.stop) + self._old[edit.stop :]
                tree, at = parse(blanked.encode(), self._language), len(blanked[: edit.stop].encode())
                leaf = tree.root_node.descendant_for_byte_range(at, at + 1) if tree else None
                if leaf and leaf.type == "jsx_text":
                    return True
        return False

    def _gain_in(self, marks: dict[str, re.Pattern[str]]) -> int:
        mark = marks.get(self._language.id)
        return len(mark.findall(self._new)) - len(mark.findall(self._old)) if mark else 0

    def _is_meant_as_text(self, string: Token) -> bool:
        """The user wrote both quotes, or one if no statement is taken in. Bare words in data are text."""
        edges = (string.start + len(string.text) - len(string.text.lstrip("bcfrtuBFRTU#@$")), string.stop - 1)
        written = sum(map(self._was_quote, edges))
        if "\n" in string.text:
            return written == 2 or (written == 1 and self._is_data and "=" not in string.text)
        return written > 0 or self._is_data

    def _was_quote(self, offset: int) -> bool:
        return not any(
            start <= offset < stop and _QUOTES.isdisjoint(self._old[edit.start : edit.stop])
            for edit, start, stop in self._map.placed_near(offset, offset + 1)
        )

    def _is_in_prose(self, token: Token) -> bool:
        """In what was a comment already, in another language's way: it cannot be read as a division."""
        code, remark = self._split_at_remark(token)
        known = keywords(self._language) - {"as", "in", "is"}
        names = [word.kind == "word" and word.text not in known for word in lex(remark, self._language)]
        follows_text = self._is_data and code.rstrip().endswith(('"', "'", "]", "}"))
        return bool(remark) and (not code.strip() or follows_text or any(map(all, itertools.pairwise(names))))

    def _split_at_remark(self, token: Token) -> tuple[str, str]:
        """The token's line, cut at the last foreign comment mark before it."""
        start, stop = line_bounds(self._old, token.start)
        marks = ("//", ";") if self._is_data else ("//",)
        at = max(self._old.rfind(mark, start, token.start) for mark in marks)
        return (self._old[start:at], self._old[at:stop]) if at >= 0 else (self._old[start:stop], "")

    def _joins_statements(self) -> bool:
        if any(self._removes_line_break(*placed) for placed in self._map.placed_near(0, len(self._new))):
            return True
        if self._is_data:
            return False
        # Only its author knows the rest of an unfinished line, so it is neither joined nor trimmed.
        for run_on in run_ons(self._before):
            # Python's line cannot have been meant to go on into a keyword, so its rest may be guessed.
            may_guess = self._language.is_python and run_on.first.text in _STATEMENT_WORDS
            line_stop = run_on.last.stop if may_guess else run_on.first.start
            kept = (
                (line_bounds(self._old, run_on.last.start)[0], line_stop),
                (run_on.first.start - 1, run_on.stop),
            )
            if run_on.dangles and any(self._map.overlaps(*span) for span in kept):
                return True
        return any(
            start <= joiner.start < stop
            for run_on in run_ons(self._after)
            for joiner in run_on.joiners
            for _, start, stop in self._map.placed_near(joiner.start, joiner.stop)
        )

    def _removes_line_break(self, edit: Edit, start: int, stop: int) -> bool:
        if "\n" in self._new[start:stop] or "\n" not in self._old[edit.start : edit.stop]:
            return False
        inside, (first, last) = _token_at(self._after, start), line_bounds(self._new, start)
        sides = self._new[first:start], self._new[stop:last]
        return not (inside and inside.kind == "string") and all(re.search(r"\w", side) for side in sides)


def _is_respelling(old: str, new: str) -> bool:
    """A keyword's slip, or the same number without Python 2's marks."""
    return old.lstrip("0").rstrip("lL") == new.lstrip("0") if old[0].isdigit() else misspells(old, new)


def _token_at(tokens: Sequence[Token], offset: int) -> Token | None:
    at = bisect.bisect_right(tokens, offset, key=lambda token: token.stop)
    return tokens[at] if at < len(tokens) and tokens[at].start <= offset else None


def _with_line_feeds(text: str) -> str:
    """Offsets stay as they are."""
    return text.replace("\r\n", " \n").replace("\r", "\n")

"""Finds the cheapest edits that make a text JSON, by a beam search over the states of a parser.

Readings that reach the same place in the same state are merged. If they cost about the same, the winner is
marked as a guess.
"""

import functools
import heapq
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from spanfill.engine.models.interface import IsCancelled, stop_if
from spanfill.engine.repairs.data.json_scalars import STRING, cut_off, inserted, read_scalar, slip
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.brackets import CLOSER_OF, OPENER_OF
from spanfill.engine.text.edits import Edit, insertion
from spanfill.engine.text.lines import line_ending, line_start
from spanfill.engine.text.whitespace import indent_of

# Chosen, not fitted.
_BEAM_WIDTH, _BEAM_COST = 16, 3.0
_CLOSE_CALL = 0.5
_CEILINGS = (0.9, 1.9, 3.9, math.inf)  # of a whole reading: enough for habits alone, for one slip, for a few
_MISALIGNED = 0.8  # the cost of a reading that the indentation speaks against
_MAX_DEPTH, _MAX_STEPS, _LONGEST_LINE = 200, 600_000, 400

COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_GAP = re.compile(rf"(?:[ \t\r\n]++|{COMMENT})*+", re.DOTALL)
_LATE_GAP = re.compile(r"(?:[ \t\r\n]++|//[^\r\n]*)*+")
_ODD_GAP = re.compile(r"[\u00a0\u200b\ufeff]+|#[ \t][^\r\n]*")
_KEY_AHEAD = re.compile(rf"""(?:{STRING}|'[^'\r\n]*'|[A-Za-z_$][\w$-]*)\s*:""")
_COLON = re.compile(r"[:,\uff1a]|=>?")
# After a number, `// 2` may be a division, and hold the comma or bracket that seems to be missing.
_FALSE_COMMENT = re.compile(
    r"(?<=[0-9])[ \t]*//(?:[^A-Za-z\r\n]*|[^\r\n]*[\]}]|(?P<unsure>[^\r\n]*,))[ \t]*(?![^\r\n])"
)

Expecting = Literal["value", "first", "next", "key", "colon", "end"]


class _Open(NamedTuple):
    """A bracket that is not closed yet."""

    outer: "_Open | None"
    closer: str
    indent: int  # of its line; -1 once the indentation has been charged for
    depth: int


class _Change(NamedTuple):
    earlier: "_Change | None"
    change: Proposal


class _State(NamedTuple):
    at: int  # the end of the last token read
    expecting: Expecting
    inside: _Open | None
    cost: float = 0.0
    trail: _Change | None = None
    guessed: bool = False

    def to(self, at: int, expecting: Expecting, inside: _Open | None, *changes: Proposal) -> "_State":
        cost, trail = self.cost, self.trail
        for change in changes:
            cost += change.cost
            trail = _Change(trail, change) if change.edits else trail
        return _State(at, expecting, inside, cost, trail, self.guessed)


class JsonSearch:
    def __init__(self, text: str, *, trailing_commas: bool, non_finite: bool, is_record: bool) -> None:
        self._text, self._end = text, len(text)
        self._trailing_commas, self._is_record = trailing_commas, is_record
        self._read_scalar = functools.cache(functools.partial(read_scalar, text, non_finite=non_finite))
        head, mark, tail = text.rpartition("*/")  # a later `/*` is no comment, and would be slow to rule out
        self._last_comment_end = len(head + mark)
        bare = re.sub(rf"{STRING}|{COMMENT}", "", head + mark + tail.replace("/*", ""), flags=re.DOTALL)
        self._unclosed = {closer: bare.count(OPENER_OF[closer]) - bare.count(closer) for closer in "}]"}
        self._ends_closed = bare.rstrip().endswith(("}", "]"))
        self._last_token = len(text.rstrip(" \t\r\n,"))  # from here on, every open bracket has to be closed
        self._indented = re.search(r"[\r\n][ \t]", text) is not None

    def cheapest(self, cancelled: IsCancelled) -> list[Proposal] | None:
        """The changes in the order of the text; None if there are none that will do."""
        for most in _CEILINGS:  # a low one spares most readings, and finds the same if it finds any
            if (done := self._search(most, cancelled)) and done.cost + _CLOSE_CALL <= most:
                return _changes(done)
        return None

    def _search(self, most: float, cancelled: IsCancelled) -> _State | None:
        """Among the readings that cost no more than `most`."""
        waiting: dict[int, dict[tuple[Expecting, _Open | None], _State]] = {}
        places: list[int] = []

        def add(state: _State) -> bool:
            if state.at not in waiting:
                waiting[state.at] = {}
                heapq.heappush(places, state.at)
            key = state.expecting, state.inside
            rival = waiting[state.at].get(key)
            best = state if rival is None or state.cost < rival.cost - 1e-9 else rival
            # The same reading comes again if it met its rival only after it had moved on.
            is_close = rival and abs(state.cost - rival.cost) < _CLOSE_CALL and not best.guessed
            if rival and is_close and (state.guessed or state.trail is not rival.trail):
                best = best._replace(guessed=True)
            waiting[state.at][key] = best
            return best is not rival

        add(_State(0, "value", None))
        steps = 0
        while places[0] <= self._end and steps < _MAX_STEPS:
            stop_if(cancelled)
            at = places[0]
            here = waiting[at]
            fresh = dict.fromkeys(here)  # ordered, so that ties fall the same way in every run
            ceiling = min(state.cost for state in here.values()) + _BEAM_COST
            # A move that reads nothing comes back to this place.
            for _ in range(_BEAM_WIDTH if at < self._last_token else 2 * _MAX_DEPTH):
                key = min(fresh, key=lambda key: here[key].cost, default=None)
                if key is None or here[key].cost > ceiling:
                    break
                del fresh[key]
                steps += 1
                for state in self._moves(here[key]):
                    if state.cost <= most and add(state) and state.at == at:
                        fresh[state.expecting, state.inside] = None
            del waiting[heapq.heappop(places)]
            if not places:
                return None
        return waiting.get(self._end + 1, {}).get(("end", None)) if steps < _MAX_STEPS else None

    def _moves(self, state: _State) -> Iterator[_State]:
        start = self._skip(state.at)
        if odd := _ODD_GAP.match(self._text, start):
            is_comment = odd[0][0] == "#"
            edit = Edit(*odd.span(), "" if is_comment else " " * odd[0].count("\u00a0"))
            what = "the `#` comment" if is_comment else "the invisible character"
            change = slip(0.1, f"{what} is not JSON", f"Remove {what}", edit, safe=not is_comment)
            yield state.to(odd.end(), state.expecting, state.inside, change)
        elif state.expecting == "value":
            yield from self._value(state, start)
        elif state.expecting == "key":
            yield from self._scalar(state, start, "colon")
        elif state.expecting == "colon":
            yield from self._colon(state, start)
        elif state.inside is None:
            yield from self._after_document(state, start)
        else:
            yield from self._between_members(state, state.inside, start)

    def _value(self, state: _State, start: int) -> Iterator[_State]:
        char, inside = self._text[start : start + 1], state.inside
        in_object = inside is not None and inside.closer == "}"
        if in_object and char in ("", ",", "}"):
            at = start if char == "," else state.at + self._text.startswith(" ", state.at)
            null = inserted(1.5, "the value is missing", at, "null", safe=False)
            yield state.to(at, "next", inside, null if char else cut_off(0.1, null.title, *null.edits))
        if not char or (inside and inside.depth >= _MAX_DEPTH):
            return
        if char in "{[":
            yield state.to(start + 1, "first", self._opened(inside, CLOSER_OF[char], start))
            if self._text.startswith(char, start + 1):
                yield state.to(start + 1, "value", inside, self._removal(start, 1.3))
        elif char == ":" and in_object:
            yield state.to(start + 1, "value", inside, self._removal(start, 1.0))
        elif inside is not None or char in "\"'“":
            yield from self._scalar(state, start, "next")
        if inside is not None and min(self._unclosed.values()) >= 0:
            return  # no opener is missing
        for opener, closer in (("{", "}"), ("[", "]")):
            fits = _KEY_AHEAD.match(self._text, start) or char == "}" if closer == "}" else True
            wrapping = inside is None and closer == "]" and char == "{" and not self._is_record
            if fits and (self._unclosed[closer] < 0 or wrapping or (inside is None and closer == "}")):
                at = state.at + self._text.startswith(" ", state.at) if in_object else start
                is_idle = wrapping and self._unclosed[closer] >= 0  # no closer is waiting for it
                cost = 0.5 if self._steps_in(state.at, start) else 1.2 + is_idle
                if inside is None and self._text[:start].isspace() and self._text[0] in "\r\n":
                    at = 0  # on the line that it left empty
                if wrapping and self._unclosed[closer] < 0 and self._text.rstrip().endswith("]"):
                    cost = 1.0  # likelier than a stray `]` after the whole document
                change = inserted(cost, f"a `{opener}` is missing", at, opener, closer == "}")
                yield state.to(at, "first", self._opened(inside, closer, at)._replace(indent=-1), change)

    def _scalar(self, state: _State, start: int, then: Expecting) -> Iterator[_State]:
        if start < self._end:
            for stop, changes in self._read_scalar(start, then == "colon"):
                yield state.to(stop, then, state.inside, *changes)

    def _colon(self, state: _State, start: int) -> Iterator[_State]:
        found = _COLON.match(self._text, start)
        if found and found[0] == ":":
            yield state.to(found.end(), "value", state.inside)
        elif found:
            edit = Edit(*found.span(), ":")
            change = slip(1.2, "expected `:`", f"Replace `{found[0]}` with `:`", edit, safe=found[0] != ",")
            yield state.to(found.end(), "value", state.inside, change)
        elif start == self._end:
            yield state.to(
                state.at, "value", state.inside, cut_off(0.1, "Insert `:`", insertion(state.at, ":"))
            )
        else:
            yield state.to(state.at, "value", state.inside, inserted(1, "a `:` is missing", state.at, ":"))

    def _between_members(self, state: _State, inside: _Open, start: int) -> Iterator[_State]:
        text, commas = self._text, []
        while text.startswith((",", ";", "\uff0c"), start):
            commas.append(start)
            start = self._skip(start + 1)
        char, first = text[start : start + 1], state.expecting == "first"
        indent = self._indent_if_first(start) if inside.indent >= 0 else None
        outdented = indent is not None and indent + (char == inside.closer) <= inside.indent
        charge = (slip(_MISALIGNED, "", ""),) if outdented else ()
        comment = _FALSE_COMMENT.match(text, state.at)
        if comment and not comment["unsure"] and not commas and char != inside.closer:
            return

        if not char:
            edit = Edit(state.at, commas[-1] + 1 if commas else state.at, inside.closer)
            if text[edit.start : edit.stop].strip(" \t\r\n,;"):  # a comment lies between
                return
            change = cut_off(0.01 if inside.outer else 1.0, "Close the document", edit)
            yield state.to(edit.stop, "next", inside.outer, change)
            return
        if char in "}]":
            kept = int(self._trailing_commas and not first)
            trailing = [self._removal(comma, 0.1, "trailing ") for comma in commas[kept:]]
            if char == inside.closer:
                yield state.to(start + 1, "next", inside.outer, *trailing, *charge)
            else:
                edit = Edit(start, start + 1, inside.closer)
                swap = slip(1.2, f"expected `{inside.closer}`", f"Write `{inside.closer}`", edit)
                yield state.to(start + 1, "next", inside.outer, *trailing, swap)
            # Of two like brackets side by side, it makes no difference which goes.
            if self._unclosed[char] < 0 and not commas and not text.startswith(char, start + 1):
                # Dearer than the opener that it may have lost: without it, two objects run into one.
                yield state.to(start + 1, state.expecting, inside, self._removal(start, 1.25))
            misfit = char != inside.closer
        else:
            stays = inside._replace(indent=-1) if outdented else inside
            then: Expecting = "key" if inside.closer == "}" else "value"
            at = commas[-1] + 1 if commas else state.at
            yield state.to(at, then, stays, *self._separation(state, inside, commas, start), *charge)
            misfit = (_KEY_AHEAD.match(text, start) is None) == (inside.closer == "}")
        anywhere = self._unclosed[inside.closer] > 0 and self._ends_closed and text[state.at] != inside.closer
        if inside.outer and (misfit or outdented or anywhere):
            early = indent is not None and indent > inside.indent
            # With no other sign, a bracket is closed as late as it can be.
            cost = 1.0 + _MISALIGNED * early + (0 if misfit or outdented else 0.2 - 0.1 * start / self._end)
            closing = inserted(cost, f"a `{inside.closer}` is missing", state.at, inside.closer)
            yield state.to(state.at, "next", inside.outer, closing)

    def _separation(self, state: _State, inside: _Open, commas: list[int], start: int) -> list[Proposal]:
        """What leaves one comma before a member, or none before the first."""
        wanted = int(state.expecting == "next")
        if len(commas) < wanted:
            # `[1 000]` and `["a" "b"]` may each be one value.
            glued = inside.closer == "]" and not re.search(r"[\r\n]", self._text[state.at : start])
            is_key = inside.closer == "}" or self._text[start] in "{["
            cost = 1.0 if start > state.at or is_key or self._text[start] == '"' else 1.3
            safe = (not glued or is_key) and not _FALSE_COMMENT.match(self._text, state.at)
            return [inserted(cost, "a `,` is missing", state.at, ",", safe)]
        # In `[1,,2]` a value may be what is missing.
        changes = [self._removal(comma, 1.0, safe=inside.closer == "}") for comma in commas[wanted:]]
        if wanted and (other := self._text[commas[0]]) != ",":
            edit = Edit(commas[0], commas[0] + 1, ",")
            changes.insert(0, slip(0.5, "expected `,`", f"Replace `{other}` with `,`", edit))
        return changes

    def _after_document(self, state: _State, start: int) -> Iterator[_State]:
        char = self._text[start : start + 1]
        if not char:
            yield state.to(self._end + 1, "end", None)
        elif char in "]},;":
            yield state.to(start + 1, "next", None, self._removal(start, 1.1))
        elif char in "{[" and self._is_record:
            change = inserted(1.0, "two records share a line", state.at, line_ending(self._text))
            yield state.to(start, "value", None, change)

    def _removal(self, at: int, cost: float, kind: str = "extra ", safe: bool = True) -> Proposal:
        what = f"{kind}`{self._text[at]}`"
        # A `[` fits before any value, and a bracket that was opened may be closed in many places.
        safe = safe and self._text[at] not in "[]{"
        return slip(cost, what, f"Remove the {what}", Edit(at, at + 1, ""), safe=safe)

    def _opened(self, outer: _Open | None, closer: str, at: int) -> _Open:
        lead = self._lead(at)
        return _Open(
            outer, closer, -1 if lead is None else len(indent_of(lead)), outer.depth + 1 if outer else 1
        )

    def _steps_in(self, comma_end: int, start: int) -> bool:
        """Whether a member is indented further than the one before it."""
        lead, indent = self._lead(comma_end) or "", self._indent_if_first(start)
        return indent is not None and lead.endswith(",") and indent > len(indent_of(lead))

    def _indent_if_first(self, at: int) -> int | None:
        lead = self._lead(at)
        return None if lead is None or lead.strip(" \t") else len(lead)

    def _lead(self, at: int) -> str | None:
        """The line up to `at`. None if the text has no indentation, or the line is very long."""
        window = self._text[max(0, at - _LONGEST_LINE) : at]
        start = line_start(window)
        return window[start:] if self._indented and (start or at <= _LONGEST_LINE) else None

    def _skip(self, at: int) -> int:
        gap = (_GAP if at < self._last_comment_end else _LATE_GAP).match(self._text, at)
        return gap.end() if gap else at


def _changes(state: _State) -> list[Proposal]:
    changes, trail = [], state.trail
    while trail:
        changes.append(replace(trail.change, conservative=False) if state.guessed else trail.change)
        trail = trail.earlier
    return changes[::-1]

"""The steps of the search in source code: each gets past one fault, and is ranked and graded."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.code.consultant import Consultant
from spanfill.engine.repairs.code.costs import Option, shares
from spanfill.engine.repairs.code.excerpt import ANY_DEPTH, excerpt_of
from spanfill.engine.repairs.code.options import FINISHED, ParserJudge, gather
from spanfill.engine.repairs.code.proposals.python2 import needs_porting, silent_prints
from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.code.rivals import doubt_about
from spanfill.engine.repairs.diagnosis.checker import WHOLE_UP_TO, Reading
from spanfill.engine.repairs.guard import Alteration
from spanfill.engine.repairs.part import GUESSED
from spanfill.engine.repairs.result import Fix, Problem, UnsafeReason
from spanfill.engine.repairs.revision import Revision
from spanfill.engine.repairs.runaways import lost_ends
from spanfill.engine.repairs.search import MAX_STEPS, Progress, RepairStep, search
from spanfill.engine.repairs.view import View
from spanfill.engine.syntax.brackets import pair_brackets, suspect
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.edits import narrowed
from spanfill.engine.text.lines import line_bounds

# These bound the work, and were chosen on the tuning halves of the repair benchmarks.
MAX_WORK = 60_000_000  # characters parsed for one file
_MAX_DEAD_ENDS = 4
_BRANCHES = 3
_MAX_LONG_SHOTS = 3  # close together
_MAX_DROPPED_WORDS, _LINES_FOR_MORE = 1, 40  # in a file, and one more for every so many lines
_LEXING_WORK = 4  # lexing a character costs as much as parsing so many
_LIKELY_SHARE = 0.85
_MAX_COST = 15.0  # nats
_SAME_PLACE, _SAME_FAULT = 80, 200  # characters


class CodeSearch:
    def __init__(self, reading: Reading, infiller: Infiller | None, cancelled: IsCancelled) -> None:
        self._reading, self._consultant = reading, Consultant(infiller) if infiller else None
        self._judge = ParserJudge(reading.checker, MAX_WORK, cancelled)
        self._start = Progress(Revision.of(reading.text), self._judge.faults(reading.text))

    def repair(self, wants_guesses: bool) -> list[Fix]:
        """Fixes after which the text parses, or none.

        No fix that follows a long shot can be safe. So without `wants_guesses` the search ends at one.
        """
        onward = functools.partial(self._onward, wants_guesses=wants_guesses)
        done = search(self._start, self._judge, onward, _MAX_DEAD_ENDS if wants_guesses else 0)
        if done is None:
            return []
        is_python2 = any(step.proposal and step.proposal.is_python2 for step in done.steps)
        return self._with_rest_of_python2(done.revision) if is_python2 else _narrowed(done.revision)

    def alternatives(self, offset: int | None, limit: int) -> list[Fix]:
        """For the fault at `offset`, or the first. Those before it are repaired first, and then left out."""
        state = self._start
        while state.faults and offset is not None and len(state.path) < MAX_STEPS:
            text, fault = state.revision.text, state.faults[0]
            line = line_bounds(text, state.revision.offsets().forward(offset))
            if (
                self._reading.checker.stuck_at(text, fault) >= line[0]
                or line_bounds(text, fault.start) == line
            ):
                break
            if (step := next(self._steps(text, state.faults, 1), None)) is None:
                return []
            state = state.after(step)
        steps = self._steps(state.revision.text, state.faults, limit) if state.faults else ()
        earlier = _narrowed(state.revision)
        return [fix for step in steps for fix in _narrowed(state.after(step).revision) if fix not in earlier]

    def _with_rest_of_python2(self, revision: Revision) -> list[Fix]:
        text, language = revision.text, self._reading.language
        site = FaultSite(text, language, lex(text, language), Problem(0, 0, ""), 0)
        if edits := silent_prints(site):
            revision = revision.then(Fix("Call `print` with parentheses", edits, confidence=1.0))
        reason = UnsafeReason.PYTHON_2 if needs_porting(site) else None
        return [fix.unsafe_for(reason) for fix in _narrowed(revision)]

    def _steps(
        self, text: str, faults: list[Problem], limit: int, wants_guesses: bool = True
    ) -> Iterator[RepairStep[Problem]]:
        """Ways past the first of the faults, the likeliest first. Each is verified on the whole text."""
        for end in lost_ends(text, self._reading.language):
            if self._judge.faults_after(text, (end,)) == []:
                fix = Fix(f"Insert `{end.text.strip()}`", (end,), confidence=GUESSED)
                yield RepairStep(fix.unsafe_for(UnsafeReason.CHANGES_STRING), [])
                return
        whole, excerpt, site = self._locate(text, faults[0])
        options = gather(site, self._judge, wants_guesses)
        ranked = unaided = shares(site, options)
        if self._consultant:
            ranked = shares(site, self._consultant.reconsider(site, options, self._judge))
        # The guard would refuse the whole repair for one harmful edit, where the next option may do.
        harmless = (
            (option, share)
            for option, share in ranked
            if option.cost - option.unfinished <= _MAX_COST
            and not Alteration(site.text, site.language, option.proposal.edits).is_harmful()
        )
        for option, share in itertools.islice(harmless, 2 * limit):
            if self._judge.budget < 0:
                return
            edits = tuple(map(excerpt.outer_edit, option.proposal.edits))
            left = self._judge.faults_after(text, edits)
            if left is None or (left and self._reading.one_fix_only):
                continue
            if left and site is not whole and not self._is_progress(whole, faults, option, excerpt, left):
                continue
            proposal = option.proposal
            doubt = doubt_about(proposal, share, unaided, site, self._judge)
            is_long_shot = share < _LIKELY_SHARE or (doubt is UnsafeReason.GUESS and proposal.cost > 0)
            fix = Fix(proposal.title, edits, proposal.kind, confidence=share).unsafe_for(doubt)
            yield RepairStep(fix, left, proposal, is_long_shot)
            if not (limit := limit - 1):
                return

    def _onward(self, state: Progress[Problem], wants_guesses: bool) -> Iterator[RepairStep[Problem]]:
        text, long_shots = state.revision.text, [step.fix for step in state.steps if step.is_long_shot]
        # Text that needs several guesses in one place is not code with a slip in it.
        nearby = sum(abs(fix.edits[0].start - state.faults[0].start) < _SAME_PLACE for fix in long_shots)
        if nearby >= _MAX_LONG_SHOTS or (long_shots and not wants_guesses):
            return
        allowed = _MAX_DROPPED_WORDS + text.count("\n") // _LINES_FOR_MORE
        for step in self._steps(text, state.faults, _BRANCHES, wants_guesses):
            if (
                sum(taken.proposal.dropped_words for taken in (*state.steps, step) if taken.proposal)
                <= allowed
            ):
                yield step

    def _locate(self, text: str, fault: Problem) -> tuple[FaultSite, View, FaultSite]:
        """The fault in the whole text, an excerpt to work on, and the fault in that."""
        language, checker = self._reading.language, self._reading.checker
        tokens = lex(text, language)
        self._judge.budget -= _LEXING_WORK * len(text)
        whole = FaultSite(text, language, tokens, fault, checker.stuck_at(text, fault))
        if len(text) > WHOLE_UP_TO:
            lone = [token.start for token in suspect(tokens, pair_brackets(tokens)) or ()]
            wider = [whole.stuck, fault.stop, *lone]
            for anchors, depth in (
                ([whole.stuck, *lone], ANY_DEPTH),
                (wider, ANY_DEPTH),
                (wider, 1),
                (wider, 0),
            ):
                excerpt = excerpt_of(text, tokens, anchors, depth)
                if faults := self._judge.faults(excerpt.text):
                    stuck = checker.stuck_at(excerpt.text, faults[0])
                    site = FaultSite(excerpt.text, language, lex(excerpt.text, language), faults[0], stuck)
                    if _is_same_fault(whole, excerpt, site):
                        return whole, excerpt, site
        return whole, View(text), whole

    def _is_progress(
        self, whole: FaultSite, faults: list[Problem], option: Option, excerpt: View, left: list[Problem]
    ) -> bool:
        edits = tuple(map(excerpt.outer_edit, option.proposal.edits))
        if len(left) < len(faults) or (
            option.unfinished == FINISHED and left[0].start > edits[-1].stop + _SAME_FAULT
        ):
            return True
        return self._judge.unfinished(whole, edits, left) < math.inf


def _narrowed(revision: Revision) -> list[Fix]:
    """Its fixes, each cut down to what differs. One step may have changed text that the next changed back."""
    fixes, text = [], revision.original
    for fix in revision.fixes:
        edits = [narrowed(text, edit.start, edit.stop, edit.text) for edit in fix.edits]
        fixes.append(replace(fix, edits=tuple(edit for edit in edits if edit.text or edit.start < edit.stop)))
    return [fix for fix in fixes if fix.edits]


def _is_same_fault(whole: FaultSite, excerpt: View, site: FaultSite) -> bool:
    """Leaving blocks out may hide a fault, or make one."""
    stuck = excerpt.outer_offset(site.stuck)
    if whole.pairing.unpaired and site.pairing.unpaired and not whole.language.is_python:
        here, there = suspect(site.tokens, site.pairing), suspect(whole.tokens, whole.pairing)
        if here and there and excerpt.outer_offset(here[0].start) == there[0].start <= stuck:
            return True
    return (
        min(whole.stuck, whole.fault.start) - _SAME_FAULT
        <= stuck
        <= max(whole.stuck, whole.fault.stop) + _SAME_FAULT
    )

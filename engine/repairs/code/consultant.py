"""Asks the denoiser when the statistics leave a fault open: to rank a short list, and to add to it."""

import difflib
import math
from collections.abc import Iterator
from dataclasses import replace

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.repairs.code.costs import Option, rank, shares, with_guess
from spanfill.engine.repairs.code.options import Judge, verified
from spanfill.engine.repairs.code.proposals import prior
from spanfill.engine.repairs.code.proposals.site import Site
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.lexer import lex
from spanfill.engine.text.edits import Edit, apply_edits
from spanfill.engine.text.lines import line_bounds

# Costs are in nats. These numbers were chosen on the tuning halves of the repair benchmarks.
_SETTLED = 0.998  # the share above which the model is not asked
_MIN_SHARE = 0.0005
_SHORT_LIST = {"low": 4, "normal": 6, "high": 12}
_CONTEXT_TOKENS = {"low": 128, "normal": 192, "high": 384}
_MAX_SCORED = 240  # characters of a hole
_MAX_CONSULTATIONS = 12  # for one file
_POOR_COST = 4.0  # if the best edit costs more, the line is refilled too
_MODEL_WEIGHT, _STATISTICS_WEIGHT = 0.6, 0.5
_MAX_REFILL_CHANGES = 4  # tokens
_GUESS_TOKENS, _LINE_TOKENS = 6, 32  # the most that a refill may write
_FILLINGS = 3
_SCORED_AFTER = 8  # tokens past the last edit
_REFILL_COST, _UNSCORED_COST = 2.0, 1.0


class Consultant:
    """Serves one file."""

    def __init__(self, infiller: Infiller) -> None:
        settings = infiller.settings
        size = min(infiller.window, _CONTEXT_TOKENS[settings.effort])
        self._infiller = replace(infiller, settings=replace(settings, context_tokens=size))
        self._effort = settings.effort
        self._consultations = 0

    def reconsider(self, site: Site, options: list[Option], judge: Judge) -> list[Option]:
        """`options` and the result are in order of cost."""
        ranked = shares(site, options)
        best = ranked[0][0] if ranked else None
        is_poor = best is None or best.cost - best.unfinished > _POOR_COST
        is_settled = best is not None and ranked[0][1] >= _SETTLED and best.proposal.guess is None
        if (is_settled and not is_poor) or self._consultations >= _MAX_CONSULTATIONS:
            return options
        self._consultations += 1
        listed = [option for option, share in ranked[: _SHORT_LIST[self._effort]] if share >= _MIN_SHARE]
        refills = [
            *self._refill_guess(site, listed, judge),
            *(self._refill_line(site, judge) if is_poor else ()),
        ]
        if added := list(verified(site, judge, refills)):
            options = rank(site, [*options, *added])
            wanted = {option.proposal.edits for option in (*listed, *added)}
            listed = [
                option for option, _ in shares(site, [o for o in options if o.proposal.edits in wanted])
            ]
        return self._rescore(site, options, listed, judge)

    def _rescore(self, site: Site, options: list[Option], listed: list[Option], judge: Judge) -> list[Option]:
        """One hole covers all that the listed edits touch, so that their scores compare."""
        scored: list[Option] = []
        for option in listed:
            start, stop = _hole(site, [*scored, option])
            scored += [option] if stop - start <= _MAX_SCORED else []
        if len(scored) < 2 or scored[0] is not listed[0]:
            return options
        start, stop = _hole(site, scored)
        mask = Mask.over(site.text, start, stop, site.language)
        texts = (apply_edits(mask.old, (edit.moved(-start) for edit in o.proposal.edits)) for o in scored)
        scores = self._infiller.score(mask, texts, judge.cancelled)
        blended = [
            _STATISTICS_WEIGHT * option.surprise - _MODEL_WEIGHT * score.log_probability
            for option, score in zip(scored, scores, strict=True)
        ]
        # The model only moves belief within the list: the list's best costs what it cost before.
        costs = [o.cost - o.surprise + surprise for o, surprise in zip(scored, blended, strict=True)]
        shift = min(option.cost for option in scored) - min(costs)
        rescored = [
            replace(o, surprise=surprise + shift) for o, surprise in zip(scored, blended, strict=True)
        ]
        others = [option for option in listed if option not in scored]
        others += [option for option, _ in shares(site, options)[len(listed) :] if option not in listed]
        others = [replace(option, surprise=option.surprise + _UNSCORED_COST) for option in others]
        return sorted([*rescored, *others], key=lambda option: option.cost)

    def _refill_guess(self, site: Site, listed: list[Option], judge: Judge) -> Iterator[Proposal]:
        """Where a name or a value is missing, the model may know one that the file does not have."""
        proposal = next((option.proposal for option in listed[:2] if option.proposal.guess), None)
        if proposal is None or proposal.guess is None:
            return
        edited, offset = apply_edits(site.text, proposal.edits), proposal.edits[0].start
        start, stop = (offset + at for at in proposal.guess)
        for text in self._fill(Mask.over(edited, start, stop, site.language), _GUESS_TOKENS, judge):
            if len(lex(text, site.language)) == 1:
                yield with_guess(proposal, text.strip())

    def _refill_line(self, site: Site, judge: Judge) -> Iterator[Proposal]:
        """Masks from just before the fault to the end of its line."""
        tokens = site.line_tokens
        if not tokens or tokens[-1].stop > site.line[1]:
            return
        at = max(0, min(len(tokens), site.index_at(site.stuck) - site.index_at(tokens[0].start)) - 2)
        start, stop = tokens[at].start, tokens[-1].stop
        mask = Mask.over(site.text, start, stop, site.language)
        for text in self._fill(mask, _LINE_TOKENS, judge) if stop - start <= _MAX_SCORED else ():
            if proposal := _as_token_edits(site, start, stop, text):
                yield proposal

    def _fill(self, mask: Mask, max_tokens: int, judge: Judge) -> list[str]:
        (found,) = self._infiller.fill(
            [mask], judge.cancelled, max_lines=1, max_tokens=max_tokens, candidates=_FILLINGS
        )
        return [candidate.text for candidate in found[:_FILLINGS] if "\n" not in candidate.text]


def _hole(site: Site, options: list[Option]) -> tuple[int, int]:
    """From the token before the first edit to the end of the last edit's line, or some tokens along it."""
    start = min(option.proposal.edits[0].start for option in options)
    stop = max(option.proposal.edits[-1].stop for option in options)
    before, after = site.index_at(start) - 1, site.index_at(stop) + _SCORED_AFTER
    start = min(start, max(line_bounds(site.text, start)[0], site.tokens[before].start if before >= 0 else 0))
    reach = site.tokens[after].stop if after < len(site.tokens) else math.inf
    return start, int(min(line_bounds(site.text, stop)[1], reach))


def _as_token_edits(site: Site, start: int, stop: int, text: str) -> Proposal | None:
    """A refill as a few edits, so that the rest keeps its bytes. None if it rewrites too much."""
    old, new = lex(site.text, site.language, start, stop), lex(text, site.language)
    matcher = difflib.SequenceMatcher(None, [t.text for t in old], [t.text for t in new], autojunk=False)
    edits, cost, changes, dropped = [], 0.0, 0, 0
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if tag == "equal":
            continue
        gone, added = old[old_from:old_to], new[new_from:new_to]
        cost += sum(prior.stray(t, site.word_counts[t.text] > 1) for t in gone) + len(added)
        changes += max(len(gone), len(added))
        dropped += sum(token.kind != "mark" for token in gone)
        low, high = (
            old[old_from - 1].stop if old_from else start,
            old[old_to].start if old_to < len(old) else stop,
        )
        left = new[new_from - 1].stop if new_from else 0
        edits.append(
            Edit(low, high, text[left : new[new_to].start if new_to < len(new) else len(text.rstrip())])
        )
    if not edits or not new or changes > _MAX_REFILL_CHANGES or dropped > 1:
        return None
    return Proposal(f"Rewrite as `{text.strip()}`", tuple(edits), _REFILL_COST + cost, dropped_words=dropped)

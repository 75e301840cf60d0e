"""Peels pasted forms off a text, one after another, and carries the repair of the inside back out.

Nothing comes off a text that its parser accepts. The one exception is a chat's answer with a fence, which
JavaScript, shell and HTML accept by accident.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.repairs.diagnosis.grammars import allows_safe_fixes
from spanfill.engine.repairs.part import GUESSED, SURE, PartialRepair, problem_at
from spanfill.engine.repairs.pasted import answers, diffs, escapes, line_numbers, prompts, prose, typography
from spanfill.engine.repairs.pasted.layer import Certainty, Layer, PastedText
from spanfill.engine.repairs.result import Fix, FixKind, Problem, Repair, UnsafeReason, all_or_nothing
from spanfill.engine.repairs.revision import Revision, joined
from spanfill.engine.repairs.runaways import lost_ends
from spanfill.engine.repairs.view import View
from spanfill.engine.syntax.languages import Language
from spanfill.engine.text.edits import apply_edits
from spanfill.engine.text.lines import line_end

# The forms that cover the whole text come first, since they hide the marks of the others.
_FORMS = (
    escapes.colour_codes,
    escapes.escaped_file,
    escapes.escaped_page,
    escapes.doubled_quotes,
    answers.copy_button,
    line_numbers.line_numbers,
    diffs.whole_diff,
    prose.tags,
    answers.fenced_answer,
    diffs.loose_diff,
    prompts.prompts,
    escapes.stray_entities,
    typography.typography,
    escapes.markdown_escapes,
    escapes.stray_escapes,
    prose.bare_prose,
)
_MAX_READINGS = 12  # texts that are diagnosed in looking for the inside; chosen, not fitted

_Reading = tuple[tuple[tuple[PastedText, Layer], ...], PastedText]  # each layer with its text; the inside


@dataclass(frozen=True)
class Paste:
    removal: Revision  # from the original to the inside
    problems: tuple[Problem, ...]  # one for each layer
    inside: PastedText | None  # None if it is not known which part is meant
    is_answer: bool

    def problems_with(self, inner: Sequence[Problem]) -> tuple[Problem, ...]:
        """The layers' problems, and those of the inside at their places in the original."""
        return (*self.problems, *map(self._view().outer_problem, inner))

    def repair_with(self, parts: Sequence[PartialRepair]) -> PartialRepair:
        """The removal together with the guarded fixes of the inside; no fix at all if a sure fault stays."""
        problems = self.problems_with([problem for part in parts for problem in part.problems])
        broken = [part for part in parts if any(p.sure and p.code == "syntax" for p in part.problems)]
        if self.inside is None or not all(part.fixes for part in broken):
            return PartialRepair(problems)
        view, touching, apart = self._view(), [], []
        for fix in (fix for part in parts for fix in part.fixes):
            if any(next(view.offsets.placed_near(edit.start, edit.stop), None) for edit in fix.edits):
                touching.append(fix)  # edits may not overlap, so the removal absorbs this fix
            else:
                apart.append(view.outer_fix(fix))
        removal = (self.removal.then(joined(touching)) if touching else self.removal).fixes
        fixes = tuple(sorted((*removal, *apart), key=lambda fix: fix.edits[0].start))
        needed = [*removal, *(fix for part in broken for fix in part.fixes)]
        return PartialRepair(problems, fixes if all(fix.safe for fix in needed) else all_or_nothing(fixes))

    def _view(self) -> View:
        return View(self.removal.original, self.removal.offsets().edits)


def find_paste(text: str, language: Language, diagnose: Callable[[str], Repair]) -> Paste | None:
    """`diagnose` judges a text as it stands. A reading whose inside is valid beats one with faults inside."""
    pasted = PastedText(text, language, diagnose)
    if language.grammar is None or _has_only_an_open_docstring(pasted):
        return None
    with_faults = None
    for layers, inside in _readings(pasted, iter(range(_MAX_READINGS))):
        if inside.is_valid and layers[-1][1].edits:
            return _paste(layers, inside)
        if with_faults is None and all(_counts_despite_faults(*step) for step in layers):
            with_faults = _paste(layers, inside)
    return with_faults


def _has_only_an_open_docstring(pasted: PastedText) -> bool:
    """If so, the prompts and fences in the later docstrings only seem to be outside of strings."""
    ends = lost_ends(pasted.text, pasted.language) if pasted.language.is_python else ()
    closed = (apply_edits(pasted.text, [end]) for end in ends)
    return any(PastedText(text, pasted.language, pasted.diagnose).is_valid for text in closed)


def _readings(outer: PastedText, budget: Iterator[int]) -> Iterator[_Reading]:
    """Each way to peel the text. More layers come first: a diff inside a fence may parse as it is."""
    for form in _FORMS:
        is_settled = False
        for layer in form(outer):
            is_plain = layer.certainty is Certainty.PLAIN
            if not is_plain and not outer.is_rejected:
                continue
            if not outer.is_inner and outer.is_valid and form is not answers.fenced_answer:
                continue
            is_settled |= is_plain
            if not layer.edits:
                yield ((outer, layer),), outer
                continue
            if next(budget, None) is None:
                return
            text = apply_edits(outer.outer, _fix(outer, layer).edits)
            inner = PastedText(text, outer.language, outer.diagnose, is_inner=True)
            if not inner.text.strip() or not (is_plain or _has_structure(inner)):
                continue
            is_bare = True
            for layers, inside in _readings(inner, budget):
                is_bare &= layers[0][1].certainty is not Certainty.PLAIN
                yield ((outer, layer), *layers), inside
            if is_bare:
                yield ((outer, layer),), inner
        if is_settled:
            return


def _has_structure(inner: PastedText) -> bool:
    """Almost any words are valid YAML, as one string, so only a key or an item shows that it is YAML."""
    return inner.language.id != "yaml" or any(
        ": " in f"{row.text} " or row.text.lstrip().startswith("- ") for row in inner.rows
    )


def _counts_despite_faults(outer: PastedText, layer: Layer) -> bool:
    return layer.certainty is Certainty.PLAIN or (layer.certainty is Certainty.LIKELY and outer.is_broken)


def _fix(outer: PastedText, layer: Layer) -> Fix:
    confidence = GUESSED if layer.unsafe_reason else SURE
    fix = Fix(layer.title, tuple(layer.edits), FixKind.PASTE, confidence=confidence)
    return outer.outer_fix(fix.unsafe_for(layer.unsafe_reason))


def _paste(layers: Sequence[tuple[PastedText, Layer]], inside: PastedText) -> Paste:
    original = layers[0][0].outer
    is_confirmed = allows_safe_fixes(inside.language) and (inside.is_valid or inside.is_broken)
    removal, problems = Revision.of(original), []
    for outer, layer in layers:
        fix = _fix(outer, layer).unsafe_for(None if is_confirmed else UnsafeReason.UNCONFIRMED)
        first, stop = (fix.edits[0].start, fix.edits[0].stop) if fix.edits else (0, len(removal.text))
        start = removal.offsets().backward(first)
        stop = min(start + stop - first, line_end(original, start))
        problems.append(problem_at(original, start, stop, layer.message))
        removal = removal.then(fix) if fix.edits else removal
    is_answer = any(layer.is_answer for _, layer in layers)
    return Paste(removal, tuple(problems), inside if layers[-1][1].edits else None, is_answer)

"""Changes for a complaint that names no remedy: what the model writes at the place, and swapped arguments."""

import itertools
import math
import re
from collections.abc import Iterator

from tree_sitter import Node

from spanfill.engine.infill.infiller import Infiller, Mask
from spanfill.engine.models.interface import IsCancelled
from spanfill.engine.repairs.check.source import Source
from spanfill.engine.repairs.findings.complaint import Complaint
from spanfill.engine.repairs.findings.names import UnknownName
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.syntax.outline import ancestors

# Chosen, not fitted.
_MAX_MASKS, _CANDIDATES, _SPARE_TOKENS, _LONGEST_MASK = 4, 4, 8, 120
_MAX_ARGUMENTS, _MIN_CHANCE, _SWAPPED = 5, 0.005, 0.3
_ARGUMENTS = re.compile(r"argument_list|arguments")
_SPEAKS_OF_ARGUMENTS = re.compile(r"argument|overload|mismatched types|cannot use", re.IGNORECASE)
_PLACES = re.compile(
    r"argument_list|arguments|return_statement|type|type_annotation|binary_\w+|assignment|\w+_declarator"
)


def refills(
    source: Source,
    complaint: Complaint,
    unknown: UnknownName | None,
    infiller: Infiller,
    cancelled: IsCancelled,
) -> Iterator[Proposal]:
    spans = [(unknown.start, unknown.stop)] if unknown else _spans(source, complaint)
    if not spans:
        return
    masks = [Mask.over(source.text, *span, source.language) for span in spans]
    tokens = _SPARE_TOKENS + max(len(mask.old) for mask in masks) // 2
    found = infiller.fill(masks, cancelled, max_lines=1, max_tokens=tokens, candidates=_CANDIDATES)
    for span, mask, fillings in zip(spans, masks, found, strict=True):
        for filling in fillings:
            # The model tends to write on into the rest of the line.
            for text in dict.fromkeys([filling.text, *re.findall(r"^[\w$]+", filling.text)[: bool(unknown)]]):
                chance = math.exp(filling.log_probability)
                if text.strip() and (unknown or chance >= _MIN_CHANCE):
                    yield source.proposal(*span, mask.in_file(text), chance, "the model")


def reorderings(
    source: Source, complaint: Complaint, infiller: Infiller | None, cancelled: IsCancelled
) -> Iterator[Proposal]:
    if not _SPEAKS_OF_ARGUMENTS.search(complaint.message):
        return
    lists = {
        node
        for leaf in _on_the_line(source, complaint)
        for node in ancestors(leaf)
        if _ARGUMENTS.fullmatch(node.type)
    }
    for node in sorted(lists, key=lambda node: node.byte_range)[-_MAX_MASKS:]:
        given = [
            part for part in node.named_children if not re.search("comment|keyword|splat|spread", part.type)
        ]
        if not 1 < len(given) <= _MAX_ARGUMENTS:
            continue
        text, (start, stop) = source.text, (source.span(given[0])[0], source.span(given[-1])[1])
        orders = [
            text[start:a] + text[c:d] + text[b:c] + text[a:b] + text[d:stop]
            for (a, b), (c, d) in itertools.combinations(map(source.span, given), 2)
        ]
        scores = [0.0] * len(orders)
        if infiller and len(orders) > 1 and stop - start <= _LONGEST_MASK:
            mask = Mask.over(text, start, stop, source.language)
            scores = [score.log_probability for score in infiller.score(mask, orders, cancelled)]
        for order, score in zip(orders, scores, strict=True):
            yield source.proposal(start, stop, order, _SWAPPED * math.exp(score - max(scores)), "a swap")


def _on_the_line(source: Source, complaint: Complaint) -> list[Node]:
    """The smallest node at each word, the nearest to the column first."""
    start, stop = source.code_span(min(complaint.row, len(source.lines) - 1))
    words = sorted(
        re.compile(r"\w+|\S").finditer(source.text, start, stop),
        key=lambda w: abs(w.start() - complaint.start),
    )
    return [node for word in words[:_LONGEST_MASK] if (node := source.node_at(word.start()))]


def _spans(source: Source, complaint: Complaint) -> list[tuple[int, int]]:
    """The range that the tool gave, the operands, arguments and types near it, and the whole line."""
    line = source.code_span(min(complaint.row, len(source.lines) - 1))
    spans = [(complaint.start, complaint.stop)] if line[0] <= complaint.start < complaint.stop else []
    parts = dict.fromkeys(node for leaf in _on_the_line(source, complaint) for node in ancestors(leaf))
    inner = []
    for node in parts:
        parent = node.parent
        if parent and node.is_named and _PLACES.fullmatch(parent.type):
            is_target = any(parent.child_by_field_name(role) == node for role in ("name", "declarator"))
            if not is_target and not (parent.type == "assignment" and node == parent.children[0]):
                inner.append(source.span(node))
        elif _ARGUMENTS.fullmatch(node.type):
            inner.append((source.span(node)[0] + 1, source.span(node)[1] - 1))
    within = [s for s in dict.fromkeys([*spans, *inner]) if line[0] <= s[0] and s[1] <= line[1] and s != line]
    chosen = [*within[: _MAX_MASKS - 1], line]
    return [(start, stop) for start, stop in chosen if stop - start <= _LONGEST_MASK]

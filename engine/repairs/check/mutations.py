"""The classic mutation operators, run backwards: small edits that undo common slips in any language."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from tree_sitter import Node

from spanfill.engine.repairs.check.parts import Part
from spanfill.engine.repairs.findings.source import Source
from spanfill.engine.repairs.result import Proposal
from spanfill.engine.text.edits import Edit, apply_edits

# (start, stop, the new text, how likely it is beside the other kinds). Those odds are chosen, not fitted.
Mutation = tuple[int, int, str, float]

# Each operator's replacements, the likeliest first.
# fmt: off
_OPERATORS = {
    "<": "<= > >= != ==", "<=": "< >= > ==", ">": ">= < <= != ==", ">=": "> <= < ==",
    "==": "!= <= >= < >", "!=": "== < >", "===": "!== <= >=", "!==": "===",
    "+": "- *", "-": "+ *", "*": "+ / ** -", "/": "* // % -", "//": "/ % *", "%": "/ // *", "**": "*",
    "+=": "-= = *=", "-=": "+= = /= //=", "*=": "+= = /=", "/=": "*= //=", "//=": "/= %=", "%=": "//= /=",
    "=": "+= -=", "&&": "||", "||": "&&", "and": "or", "or": "and",
    "&": "| ^", "|": "& ^", "^": "& |", "<<": ">>", ">>": "<<",
    "++": "--", "--": "++", "..": "..=", "..=": "..", "|=": "&=", "&=": "|=",
}
_NEGATED = {"in": "not in", "not in": "in", "is": "is not", "is not": "is"}
_OPPOSITES = (
    "min max", "any all", "some every", "lower upper", "islower isupper", "toLowerCase toUpperCase",
    "floor ceil round", "startswith endswith", "startsWith endsWith", "strip lstrip rstrip", "find rfind",
    "indexOf lastIndexOf", "keys values items", "append extend", "pop shift", "int float", "sum len",
    "left right", "first last", "True False", "true false", "break continue",
)
# fmt: on
_OPPOSITE = {word: [o for o in group.split() if o != word] for group in _OPPOSITES for word in group.split()}
_BINARY = re.compile(r"binary(?:_\w+)?|boolean_operator|comparison_operator")
_UNARY = re.compile(r"unary(?:_\w+)?|not_operator")
_CALL = re.compile(r"call(?:_expression)?|method_invocation|invocation_expression|function_call")
_INDEXING = re.compile(r"subscript(?:_expression)?|index_expression|array_access|slice(?:_expression)?")
_NUMBER = re.compile(r"integer|float|number|(?:\w*integer|int|float|number|decimal_floating_point)_literal")
_IDLE = re.compile(r"[-+] 0(?![\w.])|[^*]\* 1(?![\w.])|(?<![\w)\]+])\+1\b")
_EXCHANGED = (("and", "or"), ("&&", "||"), ("True", "False"), ("true", "false"), ("<", ">"), ("min", "max"))
_ORDERED = ("-", "/", "//", "%", "+", "**", "in")  # their operands cannot change places
_MAX_NAMES, _MAX_EXCHANGED, _MAX_DROPPED_LINES = 12, 4, 3


def mutations(part: Part) -> Iterator[Proposal]:
    source = part.source
    variables = [
        (source.span(node)[0], source.text_of(node)) for node in part.nodes if _is_variable(source, node)
    ]
    for start, stop, new, likelihood in _all_exchanged(source, part):
        if part.may_change(start, stop):
            yield source.guess(start, stop, new, likelihood, "a mutation")
    for node in part.nodes:
        found = [*_of_tokens(source, node), *_of_expression(source, node), *_of_statement(source, node)]
        if _is_variable(source, node) or _NUMBER.fullmatch(node.type):
            found += _other_variables(source, node, variables)
        for start, stop, new, likelihood in found:
            # `n + 0` is `n`, and another mutation spells it so.
            around = source.text[max(0, start - 3) : start] + new + source.text[stop : stop + 3]
            if new != source.text[start:stop] and part.may_change(start, stop) and not _IDLE.search(around):
                yield source.guess(start, stop, new, likelihood, "a mutation")


def _all_exchanged(source: Source, part: Part) -> Iterator[Mutation]:
    """A condition or a result that is the wrong way round is so in every place."""
    leaves = [leaf for node in part.nodes for leaf in node.children if not leaf.child_count]
    for pair in _EXCHANGED:
        spans = sorted(source.span(leaf) for leaf in leaves if source.text_of(leaf) in pair)
        rows = [list(row) for _, row in groupby(spans, key=lambda span: source.lines.row(span[0]))]
        for group in (group for group in (*rows, spans) if 1 < len(group) <= _MAX_EXCHANGED):
            start, stop = group[0][0], group[-1][1]
            edits = (Edit(a - start, b - start, pair[source.text[a:b] == pair[0]]) for a, b in group)
            yield start, stop, apply_edits(source.text[start:stop], edits), 0.4


def _of_tokens(source: Source, node: Node) -> Iterator[Mutation]:
    for token in (child for child in node.children if not child.is_named):
        old = source.text_of(token)
        is_negatable = old in _NEGATED and "for" not in node.type
        for rank, new in enumerate([_NEGATED[old]] if is_negatable else _OPERATORS.get(old, "").split()):
            yield *source.span(token), new, (0.15 if old == "=" else 1.0) / (1 + rank / 2)
    old, (start, stop) = source.text_of(node), source.span(node)
    if "string" in node.type and (short := re.fullmatch(r"""(["'])([^\\]{0,8})\1""", old)):
        for new in ("", " ", short[2].strip(), short[2] + " ", short[2].swapcase()):
            yield start, stop, short[1] + new + short[1], 0.2
    if node.named_child_count:
        return
    for new in _OPPOSITE.get(old.rstrip(";"), ()):
        yield start, start + len(old.rstrip(";")), new, 0.8
    if _NUMBER.fullmatch(node.type) and (number := re.fullmatch(r"([0-9]{1,18})(\.0*)?", old)):
        value = int(number[1])
        near = ((value + 1, 0.9), (value - 1, 0.9), (0, 0.5), (1, 0.5), (2, 0.3), (-value, 0.2))
        for other, likelihood in (*near, (value + 2, 0.15), (value - 2, 0.15), (value * 10, 0.1), (10, 0.1)):
            yield start, stop, f"{other}{number[2] or ''}", likelihood


def _of_expression(source: Source, node: Node) -> Iterator[Mutation]:
    whole, (start, stop), parts = source.text_of(node), source.span(node), node.named_children
    is_python = source.language.is_python
    arguments = node.child_by_field_name("arguments")
    if _BINARY.fullmatch(node.type) and len(parts) >= 2:
        yield from ((start, stop, source.text_of(one), 0.6) for one in (parts[0], parts[-1]))
        operator = source.text_of(node.children[1]) if node.child_count == 3 else ""
        if operator in _ORDERED:
            yield _swapped(source, parts[0], parts[-1], 0.3)
        if is_python and operator == "-":
            yield start, stop, f"abs({whole})", 0.3
    elif (_UNARY.fullmatch(node.type) or node.type == "parenthesized_expression") and len(parts) == 1:
        yield start, stop, source.text_of(parts[0]), 0.6 if _UNARY.fullmatch(node.type) else 0.15
    elif _CALL.fullmatch(node.type) and arguments:
        given = arguments.named_children if arguments.type != "generator_expression" else []
        yield from ((start, stop, source.text_of(argument), 0.4 / len(given)) for argument in given)
        if parts[0].named_child_count > 1:  # a method call that is one too many
            yield start, stop, source.text_of(parts[0].named_children[0]), 0.4
    elif re.fullmatch(r"argument_list|arguments|tuple|expression_list|list|array", node.type):
        yield from (_swapped(source, left, right, 0.3) for left, right in pairwise(parts[:_MAX_NAMES]))
    if likelihood := _may_be_off_by_one(source, node):
        yield from ((stop, stop, step, likelihood) for step in (" + 1", " - 1"))


def _of_statement(source: Source, node: Node) -> Iterator[Mutation]:
    is_python = source.language.is_python
    if condition := node.child_by_field_name("condition"):
        old = source.text_of(condition)
        negated = f"not ({old})" if _BINARY.fullmatch(condition.type) else f"not {old}"
        with_mark = f"(!{old})" if old.startswith("(") else f"!({old})"
        yield *source.span(condition), negated if is_python else with_mark, 0.25
    if node.type in ("expression_statement", "break_statement", "continue_statement", "if_statement"):
        start, stop = source.span(node)
        first, last = source.lines.row(start), source.lines.row(stop - 1)
        has_own_lines = source.code_span(first)[0] == start and source.code_span(last)[1] == stop
        if has_own_lines and last - first < _MAX_DROPPED_LINES:
            yield source.lines.starts[first], source.lines.offset(last + 1, 0), "", 0.2


def _other_variables(source: Source, node: Node, variables: list[tuple[int, str]]) -> Iterator[Mutation]:
    start, stop = source.span(node)
    if node.parent and "parameter" in node.parent.type:
        return
    nearest = dict.fromkeys(name for _, name in sorted(variables, key=lambda pair: abs(pair[0] - start)))
    seen = {name for at, name in variables if at < start}
    is_target = node.parent and node.parent.type == "assignment" and node.parent.children[0] == node
    weight = 0.08 if not _is_variable(source, node) else 0.2 if is_target else 0.5
    is_operand = _is_variable(source, node) and node.parent and _BINARY.fullmatch(node.parent.type)
    for rank, name in enumerate([name for name in nearest if name in seen][:_MAX_NAMES]):
        yield start, stop, name, weight / (1 + rank / 4)
        if source.language.is_python and is_operand:
            yield start, stop, f"len({name})", 0.08 / (1 + rank / 4)


def _is_variable(source: Source, node: Node) -> bool:
    """One that holds a value, and is not the name of a function or a type."""
    use = None if node.named_child_count > 1 else source.symbols.at(source.span(node)[0])
    if use is None or use.node != node or not use.is_variable or use.kind in ("function", "type"):
        return False
    is_called = node.parent is not None and node.parent.child_by_field_name("function") == node
    return not is_called and node.type != "type_identifier"


def _may_be_off_by_one(source: Source, node: Node) -> float:
    parent = node.parent
    if parent is None or not (
        _is_variable(source, node) or _CALL.fullmatch(node.type) or "binary" in node.type
    ):
        return 0.0
    in_range = parent.parent is not None and source.text.startswith("range(", source.span(parent.parent)[0])
    is_index = _INDEXING.fullmatch(parent.type) and (parent.type == "slice" or node != parent.children[0])
    if in_range or is_index:
        return 0.45
    return 0.1 if _BINARY.fullmatch(parent.type) or parent.type == "return_statement" else 0.0


def _swapped(source: Source, left: Node, right: Node, likelihood: float) -> Mutation:
    (start, left_stop), (right_start, stop) = source.span(left), source.span(right)
    between = source.text[left_stop:right_start]
    return start, stop, source.text_of(right) + between + source.text_of(left), likelihood

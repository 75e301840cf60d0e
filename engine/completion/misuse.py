"""Counts places where Python code plainly takes a sequence for a number, or a number for a sequence."""

import ast
import re

_SEQUENCE_TYPE = re.compile(r"(?:list|str|tuple|set|dict|sequence)\b", re.IGNORECASE)


def misuses(tree: ast.AST) -> int:
    nodes = list(ast.walk(tree))
    sequences = {name for node in nodes if (name := _sequence_in(node))}
    return sum(_is_misuse(node, sequences) for node in nodes)


def _sequence_in(node: ast.AST) -> str:
    """The name that this node shows to be a sequence, if any."""
    match node:
        case ast.Subscript(value=ast.Name(id=name)) | ast.For(iter=ast.Name(id=name)):
            return name
        case ast.Call(func=ast.Name(id="len" | "sorted" | "enumerate"), args=[ast.Name(id=name)]):
            return name
        case ast.arg(annotation=ast.expr() as kind) if _SEQUENCE_TYPE.match(ast.unparse(kind)):
            return node.arg
    return ""


def _is_misuse(node: ast.AST, sequences: set[str]) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="range")):
            return any(isinstance(bound, ast.Name) and bound.id in sequences for bound in node.args)
        case ast.For(target=ast.Name(id=item), iter=ast.Name(id=items)):
            return item == items
        case ast.For(iter=ast.Constant(value=int())):
            return True
        case ast.Assign(targets=[ast.Tuple()], value=ast.Constant(value=int() | float())):
            return True
        case ast.Compare(left=ast.Name(id=name), comparators=[ast.Constant(value=int())]):
            return name in sequences
    return False

"""What Python code that parses says against itself: unbound names, unused names and dead code."""

import ast
import builtins
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from spanfill.engine.completion.misuse import misuses

_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_EFFECTS = (ast.Call, ast.Await, ast.Yield, ast.YieldFrom, ast.NamedExpr)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BRANCHES = (
    ast.If,
    ast.IfExp,
    ast.For,
    ast.While,
    ast.Try,
    ast.BoolOp,
    ast.Match,
    ast.Lambda,
    *_COMPREHENSIONS,
)
_NEVER = (10**9, 0)

Place = tuple[int, int]


@dataclass(frozen=True)
class Flaws:
    faults: int = 0  # names read before they are bound, misused values, and dead or idle statements
    unused: int = 0


def python_flaws(code: str, new_rows: range, is_known_elsewhere: Callable[[str], bool]) -> Flaws | None:
    """None if it does not parse. A name first bound in `new_rows` (from 1) is not expected to be used yet."""
    indented = re.match(r"[ \t]+\w", code) is not None
    try:
        tree = ast.parse(f"if 1:\n{code}" if indented else code, "<spanfill>")
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        return None
    bound: dict[str, Place] = {}
    read: dict[str, Place] = {}
    for name, place, binds in _uses(tree):
        table = bound if binds else read
        table[name] = min(place, table.get(name, place))
    unbound = sum(
        bound.get(name, _NEVER) > place and not hasattr(builtins, name) and not is_known_elsewhere(name)
        for name, place in read.items()
    )
    unused = sum(
        name not in read and row - indented not in new_rows and not name.startswith(("_", "self", "cls"))
        for name, (row, _) in bound.items()
    )
    return Flaws(unbound + misuses(tree) + sum(map(_is_pointless, ast.walk(tree))), unused)


def _uses(tree: ast.AST) -> Iterator[tuple[str, Place, bool]]:
    """(name, when it happens, whether it binds). All scopes count as one."""
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=name)):
                yield name, (node.lineno, node.col_offset), False
            case ast.Assign():  # the value is computed first
                yield from _bindings(node.targets, _end(node.value))
            case ast.For() | ast.AsyncFor():
                yield from _bindings([node.target], _end(node.iter))
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                yield from _bindings(
                    [loop.target for loop in node.generators], (node.lineno, node.col_offset)
                )
            case ast.AnnAssign(target=target) | ast.NamedExpr(target=target):
                yield from _bindings([target], (node.lineno, 0))
            case ast.withitem(optional_vars=ast.expr() as names):
                yield from _bindings([names], (names.lineno, 0))
            case ast.arg():
                yield node.arg, (node.lineno, 0), True
            case ast.alias():
                yield (node.asname or node.name).partition(".")[0], (0, 0), True
            case _ if isinstance(defined := getattr(node, "name", None), str):  # others may use a definition
                yield from ((defined, (0, 0), binds) for binds in (True, False))


def _bindings(targets: list[ast.expr], place: Place) -> Iterator[tuple[str, Place, bool]]:
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return ((name.id, place, True) for name in names if isinstance(name.ctx, ast.Store))


def _end(node: ast.expr) -> Place:
    return node.end_lineno or 0, node.end_col_offset or 0


def _is_pointless(node: ast.AST) -> bool:
    blocks = (getattr(node, field, None) for field in ("body", "orelse", "finalbody"))
    if any(isinstance(line, _JUMPS) for block in blocks if isinstance(block, list) for line in block[:-1]):
        return True
    match node:
        case ast.Expr(value=value) if not isinstance(value, ast.Constant):
            return not any(isinstance(part, _EFFECTS) for part in ast.walk(value))
        case ast.Compare(left=ast.Name(id=left), comparators=[ast.Name(id=right)]):
            return left == right
        case ast.Assign(targets=[ast.Name(id=left)], value=ast.Name(id=right)):
            return left == right
        case ast.FunctionDef(name=name, args=arguments) if not any(a.arg == "self" for a in arguments.args):
            parts = list(ast.walk(node))
            recurses = any(isinstance(p, ast.Call) and getattr(p.func, "id", "") == name for p in parts)
            return recurses and not any(isinstance(part, _BRANCHES) for part in parts)
    return False

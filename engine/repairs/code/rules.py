"""The mistakes in code that take more than one token to undo. `proposals/token_edits.py` tries single tokens.

Costs are in nats, and were chosen on the tuning halves of the repair benchmarks.
"""

from spanfill.engine.repairs.code.proposals import delimiters, indentation, python2, python_habits, quotes
from spanfill.engine.repairs.code.proposals.python_habits import rewrite
from spanfill.engine.repairs.code.proposals.site import FaultSite
from spanfill.engine.repairs.rule import RepairRule as Rule

_PYTHON, _SCRIPTS = ("python",), ("typescriptreact", "typescript", "javascript")

# ruff: noqa: E501 (one row a line)
# fmt: off
RULES: list[Rule[FaultSite]] = [
    Rule("block end", "function f(a)\n  if a then\n    g(a)\n⟦  end\n⟧  return a\nend\n", -2, delimiters.block_ends, ("lua", "*")),
    Rule("block start", "class A\n{\n  void f()\n  {\n    if ( a )\n⟦    {\n⟧      g();\n      h();\n    }\n  }\n}\n", 1, delimiters.block_starts, ("java", "*")),
    Rule("then or do", "if [ -f a ]⟦; then⟧\n  rm a\nfi\n", -8, delimiters.body_words, ("shellscript", "lua")),
    Rule("several closers", "h(os.path.join(a, 'b'⟦))⟧\nx = 1\n", -4, delimiters.closers, ("python", "*")),
    Rule("end of a statement", "class A {\n  int f(int a) {\n    log.info(a⟦);⟧\n    return 1;\n  }\n}\n", -4, delimiters.statement_ends, ("java", "*")),
    Rule("end of a JSX field", "const a = () => <p>{user.name⟦}⟧</p>;\n", -12, delimiters.field_ends, _SCRIPTS),
    Rule("lone quote", 'print("hello⟦"⟧)\n', 4, quotes.quote_edits, ("python", "*")),
    Rule("colon", "if ready⟦:⟧\n⟦    ⟧start(engine)\n", 0, python_habits.lost_colon, _PYTHON),
    Rule("empty block", "def f():⟦\n    pass⟧\n", 0, indentation.empty_block, _PYTHON),
    Rule("tabs and spaces", "if a:\n⟪\t⟫⟦    ⟧b()\n    c()\n⟪\t⟫⟦    ⟧d()\n    e()\n", 0, indentation.tab_conversions, _PYTHON),
    Rule("indentation", "def go():\n⟦    ⟧return 1\n", 0, indentation.shifts, _PYTHON),
    Rule("Python 2 statement", "print⟪ ⟫⟦(⟧'a', b⟦)⟧\n", -8, python2.statement_calls, _PYTHON),
    Rule("Python 2 except", "try:\n    f()\nexcept OSError⟪,⟫⟦ as⟧ e:\n    g(e)\n", -4, python2.old_except, _PYTHON),
    Rule("<>", "a = b ⟪<>⟫⟦!=⟧ c\n", 0, rewrite(r"<>", "!=", True, is_python2=True), _PYTHON),
    Rule("long", "a = 10⟪L⟫\n", -2, rewrite(r"(?<![\w.])(0[xX][\da-fA-F]+|\d+)[lL]\b", r"\1", True, is_python2=True), _PYTHON),
    Rule("octal", "mode = 0⟦o⟧755\n", -1, rewrite(r"(?<![\w.])0+([0-7]{3,})\b(?!\.)", r"0o\1", True, is_python2=True), _PYTHON),
    Rule("ur prefix", "a = ⟪u⟫r'b'\n", -2, rewrite(r"\b[uU]([rR])(?=['\"])", r"\1", True, is_python2=True), _PYTHON),
    Rule("backticks", "a = ⟪`b`⟫⟦repr(b)⟧\n", 4, rewrite(r"`([^`]+)`", r"repr(\1)", is_python2=True), _PYTHON),
    Rule("else if", "if a:\n    b()\n⟪else if⟫⟦elif⟧ c:\n    d()\n", -3, rewrite(r"\belse\s+if\b|\belse?if\b", "elif", True), _PYTHON),
    Rule("new or var", "a = ⟪new ⟫Row()\n", 3, rewrite(r"\b(?:new|var|let|const) +(?=\w)", ""), _PYTHON),
    Rule("&&, || and !", "if a ⟪&&⟫⟦and⟧ b ⟪||⟫⟦or⟧ ⟪!⟫⟦not ⟧c:\n    go()\n", 0, python_habits.logic_words, _PYTHON),
    Rule("=<", "if n ⟪=>⟫⟦>=⟧ 10:\n    a()\n", 1, rewrite(r"=([<>])", r"\1=", True), _PYTHON),
    Rule("++", "a⟪++⟫⟦ += 1⟧\n", -3, rewrite(r"(?<=[\w\])])([+-])\1(?=\s*(?:;|#|$))", r" \1= 1"), _PYTHON),
    Rule("padded digit", "day = ⟪0⟫7\n", -1, rewrite(r"(?<![\w.])0+(\d)\b(?!\.)", r"\1", True), _PYTHON),
    Rule("no parameters", "def main⟦()⟧:\n    a()\n", -2, rewrite(r"(?<=def )(\s*\w+)(?=\s*:)", r"\1()", True), _PYTHON),
    Rule("lambda tuple", "f = lambda ⟪(⟫a, b⟪)⟫: a\n", 3, rewrite(r"(?<=lambda) ?\(([^()]*)\)(?=\s*:)", r" \1"), _PYTHON),
    Rule("bold", "a = ⟪**⟫b⟪**⟫\n", 5, rewrite(r"\*\*(\S(?:.*?\S)?)\*\*", r"\1"), _PYTHON),
    Rule("from alone", "⟪from⟫⟦import⟧ os\n", 1, rewrite(r"^from(?= [\w.]+(?: as \w+)?$)", "import"), _PYTHON),
    Rule("relative import", "⟪import .⟫⟦from . import ⟧rows\n", 0, rewrite(r"^import (\.+)(?=\w+$)", r"from \1 import "), _PYTHON),
    Rule("bare tuple", "a = [⟦(⟧b, c⟦)⟧ for b, c in d]\n", -3, rewrite(r"(?<=[\[{(])([^][(){},]+(?:,[^][(){},]+)+?)(?= for )", r"(\1)"), _PYTHON),
    Rule("// comment", "⟪//⟫⟦#⟧ the first one\na = 1\n", 4, python_habits.slash_comment, _PYTHON),
    Rule("raw string", "path = ⟦r⟧'C:\\Users'\n", 0, python_habits.raw_string, _PYTHON),
    Rule("run-on line", "n = a +⟦ \\⟧\n    b\n", -9, python_habits.line_joins, _PYTHON),
    Rule("bare items", '⟦{⟧"a": 1, "b": 2⟦}⟧\n', -4, python_habits.bare_items, _PYTHON),
]
# fmt: on

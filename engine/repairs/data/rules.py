"""The slips in YAML and TOML. JSON has a search of its own, over the states of a parser.

Costs are chosen, not fitted: about 1 for one slip, and near 0 for a habit that runs through a document.
"""

from spanfill.engine.repairs.data import line_search, toml_syntax, yaml_syntax
from spanfill.engine.repairs.data.line_search import Spot
from spanfill.engine.repairs.data.toml_syntax import KEY, rewrite
from spanfill.engine.repairs.rule import RepairRule as Rule

_YAML, _TOML = ("yaml",), ("toml",)

# ruff: noqa: E501 (one row a line)
# fmt: off
RULES: list[Rule[Spot]] = [
    Rule("look-alike mark", "a: 1\nb⟪\N{FULLWIDTH COLON}⟫⟦: ⟧2\nc: 3\n", 0.3, line_search.twins, ("yaml", "toml")),
    Rule("YAML backslash", 'a: "C:\\⟦\\⟧dir"\n', 0.8, yaml_syntax.backslashes, _YAML),
    Rule("text in brackets", 'run: ⟦"⟧[ -d a ] || b⟦"⟧\n', 1.0, yaml_syntax.bracketed_text, _YAML),
    Rule("bullet", "- a\n⟪\N{BULLET}⟫⟦-⟧ b\n- c\n", 0.3, yaml_syntax.bullet, _YAML),
    Rule("lost dash", "- a: 1\n⟦- ⟧b: 2\n  c: 3\n", 0.8, yaml_syntax.lost_dash, _YAML),
    Rule("YAML value", 'a: ⟦"⟧@scope/x⟦"⟧\n', 0.9, yaml_syntax.bare_value, _YAML),
    Rule("YAML key", "a: 1\nb⟦:⟧ 2\nc: 3\n", 0.6, yaml_syntax.key_separator, _YAML),
    Rule("YAML quote", "a: 'it⟦'⟧'s'\n", 0.9, yaml_syntax.quotes, _YAML),
    Rule("YAML bracket", "a: [1, 2⟦]⟧\nb: 3\n", 0.9, yaml_syntax.brackets, _YAML),
    Rule("tabs", "a:\n⟪\t⟫⟦  ⟧b: 1\n⟪\t⟫⟦  ⟧c:\n⟪\t\t⟫⟦    ⟧- d\n", 0.3, yaml_syntax.tabs, _YAML),
    Rule("YAML indentation", "a:\n  - b\n⟪ ⟫c: 2\nd: 3\n", 1.0, yaml_syntax.indentation, _YAML),
    Rule("TOML backslash", "a = ⟪\"C:\\dir\"⟫⟦'C:\\dir'⟧\n", 0.8, toml_syntax.backslashes, _TOML),
    Rule("lost list", 'a = ⟦[⟧\n  "x",\n  "y",\n]\n', 0.9, toml_syntax.lost_list, _TOML),
    Rule("TOML comment", "⟪//⟫⟦#⟧ why\na = 1\n", 0.5, toml_syntax.comment, _TOML),
    Rule("table header", "[tool⟦]⟧\na = 1\n", 0.4, toml_syntax.header, _TOML),
    Rule("TOML key", '⟦"⟧first name⟦"⟧ = 1\n', 1.2, toml_syntax.bare_key, _TOML),
    Rule("key: value", "a⟪:⟫⟦ =⟧ 1\n", 0.6, rewrite(rf'^\s*(?:{KEY}|"+)( *: *| *== *)', " = "), _TOML),
    Rule("{key: value}", "a = {b⟪:⟫⟦ =⟧ 1}\n", 0.6, rewrite(r'(?<=[{,]) *(?:[\w-]+|"+)( *: *)', " = "), _TOML),
    Rule("True", "a = ⟪T⟫⟦t⟧rue\n", 0.3, rewrite(r"\b(True|TRUE)\b(?! *=)", "true"), _TOML),
    Rule("False", "a = ⟪F⟫⟦f⟧alse\n", 0.3, rewrite(r"\b(False|FALSE)\b(?! *=)", "false"), _TOML),
    Rule(".5", "a = ⟦0⟧.5\n", 0.4, rewrite(r"(?<=[\s=\[,])(\.)(?=[0-9]+\b(?!\.))", "0."), _TOML),
    Rule("5.", "a = 5.⟦0⟧\n", 0.4, rewrite(r"(?<=[\s=\[,])[0-9]+(\.)(?![\w.])", ".0", False), _TOML),
    Rule("TOML value", 'version = ⟦"⟧1.2.3⟦"⟧\n', 1.0, toml_syntax.bare_value, _TOML),
    Rule("TOML quote", 'a = "x⟦"⟧\nb = 1\n', 1.0, toml_syntax.quotes, _TOML),
    Rule("TOML bracket", "a = [1, 2⟦]⟧\nb = 3\n", 0.9, toml_syntax.brackets, _TOML),
    Rule("TOML cut off", 'a = """one\ntwo⟦"""⟧', 0.8, toml_syntax.cut_off, _TOML),
]
# fmt: on

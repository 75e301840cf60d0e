import ast
import inspect
import random
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanfill.engine.syntax.grammars import load_grammar
from spanfill.engine.syntax.languages import BUNDLE, LANGUAGES, language_for_id
from spanfill.engine.syntax.region import region_at
from spanfill.engine.syntax.validity import added_error

# (language, a hole, a good filling, a bad one)
CASES = [
    ("python", "x = ‸\n", "1 + 2", "1 +* 2"),
    ("python", "def f():\n    ‸\n", "return 1", "return )"),
    ("python", "def f(a):\n    ‸\n", "for x in a:", "for x a:"),
    ("python", "def f(a):\n    ‸\n    return a\n", "try:", "else:"),
    ("python", "def f(a):\n    try:\n        ‸\n", "a()", "a("),
    ("python", "def f(a):\n    ‸\n", "match a:", "match a b:"),
    ("python", "class A:\n    ‸\n", "@property", "@ = 1"),
    ("python", "def f(a):\n    a += 1\n‸\n", "    return a", "return a"),
    ("python", "def f(a):\n    a += 1\n‸\n", "    return a", "        return a"),
    ("python", "f(‸)\n", "a, b=1", "b=1, a"),
    ("python", "x = f(‸\n", "a, b", "a b"),
    ("python", "y = = 2\nx = ‸\n", "1", "1 +"),
    ("python", "y = (\n\nx = ‸\n", "1", "1 +* 2"),
    ("python", "def f(a):\n    x = ‸\n    y = = 2\n", "1", "(1"),
    ("python", "def f(a):\n    1 1\n    if a:\n        pass\n    ‸\n", "elif b:", "elif:"),
    ("python", "!ls\nx = [\n    1,\n    ‸\n]\n", "2,", "2 3"),
    ("python", "x = $ + f(‸)\n", "1", "(1"),
    ("python", "type A[T = int] = list[T]\nx = ‸\n", "1", "1 1"),
    ("javascript", "function f(a) {\n  ‸\n}\n", "return a + 1;", "return a +* ;"),
    ("javascript", "function f(a) {\n  ‸\n}\n", "if (a) {", "if (a {"),
    ("javascript", "function f(a) {\n  ‸\n}\n", "a.forEach((x) => {", "a.forEach((x) => ("),
    ("javascript", "function f(a) {\n  ‸", "return a;", "return a));"),
    ("javascript", "let = = 1;\n\nfunction f(a) {\n  ‸\n}\n", "return a;", "return a a a;"),
    ("typescript", "const x: number = ‸;\n", "1", "1 1"),
    ("typescriptreact", "const x = ‸;\n", "<a>b</a>", "<a>b</a"),
    ("go", "package a\n\nfunc f() int {\n\t‸\n}\n", "return 1", "return (1"),
    ("rust", "fn f<'a>(c: &'a str) -> bool {\n    ‸\n}\n", 'c == "("', "c == == 1"),
    ("java", "class A {\n  int f() {\n    ‸\n  }\n}\n", "return 1;", "return 1"),
    ("java", "class A {\n  void f() {\n    g(‸)\n  }\n}\n", "1, 2", "1,, 2"),
    ("c", "int f(void) {\n  int x = ‸;\n}\n", "1 + 2", "1 + + / 2"),
    ("cpp", "int f() {\n  ‸\n}\n", "return std::max(1, 2);", "return std::max(1, 2;"),
    ("csharp", "class A {\n  int F() {\n    ‸\n  }\n}\n", "return 1;", "return 1 1;"),
    ("json", '{\n  "a": ‸\n}\n', "[1, 2]", "[1, 2"),
    ("yaml", "a: 1\nb: ‸\n", "[1, 2]", "[1, 2"),
    ("toml", "[a]\nb = ‸\n", '"c"', '"c'),
    ("shellscript", "a=1\n‸\n", 'if [ "$a" ]; then', 'echo "a'),
    ("lua", "local a = 1\n‸\n", "if a then", "if then a"),
    ("ruby", "a = 1\n‸\n", "def f(b)", "def f(b))"),
    ("php", "<?php\n$a = ‸;\n", "1", "1 1"),
]


@pytest.mark.parametrize(("language", "marked", "good", "bad"), CASES)
def test_only_a_new_error_is_refused(language, marked, good, bad):
    prefix, suffix = marked.split("‸")
    assert added_error(prefix, "", good, suffix, language_for_id(language)) == ""
    assert "syntax error" in added_error(prefix, "", bad, suffix, language_for_id(language))


@pytest.mark.parametrize(
    ("language", "opening", "member", "line"),
    [
        ("python", "class A:\n", "    def f(self):\n        a = 1\n‸        return a\n\n", "        a += 2"),
        ("java", "class A {\n", "  int f() {\n    int a = 1;\n‸    return a;\n  }\n\n", "    a += 2;"),
        ("javascript", "class A {\n", "  f() {\n    let a = 1;\n‸    return a;\n  }\n\n", "    a += 2;"),
    ],
)
def test_the_middle_of_a_huge_class_is_still_checked(language, opening, member, line):
    above, below = member.split("‸")
    prefix, suffix = opening + (above + below) * 5000 + above, "\n" + below + (above + below) * 5000 + "}"
    assert added_error(prefix, "", line, suffix, language_for_id(language)) == ""
    assert added_error(prefix, "", line.replace("2", "(2"), suffix, language_for_id(language))
    assert added_error(prefix, "", line.replace("2", "2 2 *"), suffix, language_for_id(language))


def test_real_code_may_be_put_back():
    source, rng = inspect.getsource(shlex), random.Random(0)
    for _ in range(200):
        start = rng.randrange(len(source) - 1)
        stop = source.index("\n", start)
        assert (
            added_error(source[:start], "", source[start:stop], source[stop:], language_for_id("python"))
            == ""
        )


@given(st.lists(st.sampled_from([*"ab1()[],+*=. '", " if ", " else ", "not ", "lambda"]), max_size=8))
def test_what_passes_between_brackets_parses(pieces):
    prefix, text, suffix = "def f(a, b):\n    return g(", "".join(pieces), ")\n"
    if not added_error(prefix, "", text, suffix, language_for_id("python")):
        ast.parse(prefix + text + suffix)


@pytest.mark.parametrize(
    ("marked", "kind"),
    [
        ("f(‸)\n", "expression"),
        ("x = ‸\n", "line"),
        ("x = 1\n‸\n", "lines"),
        ("def f():\n    ‸\n\nx = 1\n", "body"),
        ("x = 1  # why‸\n", "comment"),
        ("x = 1  # why\n‸\n", "lines"),
        ('x = "a‸"\n', "string"),
        ('x = "a‸\n', "string"),
        ('x = "a"‸\n', "line"),
        ('x = f"{a‸}"\n', "expression"),
        ('x = "#" + ‸\n', "line"),
    ],
)
def test_the_region_at_the_cursor(marked, kind):
    assert region_at(*marked.split("‸"), language_for_id("python")).kind == kind


def test_every_official_grammar_loads():
    official = [row for row in LANGUAGES if row.grammar and row.grammar[0] != BUNDLE]
    assert len(official) >= 17
    assert [row.id for row in official if load_grammar(row) is None] == []

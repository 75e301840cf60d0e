"""What a model says, against what the user may be shown."""

import pytest

from spanfill.engine.completion.completer import Completer
from spanfill.engine.completion.hole import Hole
from spanfill.engine.files.settings import Settings
from tests.scripted import ScriptedDenoiser


def accepted(marked, *fillings, language="python"):
    prefix, suffix = marked.split("‸")
    done = Completer(ScriptedDenoiser(*fillings), Settings()).complete(Hole(prefix, suffix, language))
    return prefix + done.text + suffix if done.text else done.reason


@pytest.mark.parametrize(
    ("marked", "filling", "result"),
    [
        ('print("hel‸")\n', 'lo")', 'print("hello")\n'),
        ("f(g(‸)\n", "x)", "f(g(x))\n"),
        ("f(g(‸))\n", "x))", "f(g(x))\n"),
        ("f(‸)\n", "g(x)", "f(g(x))\n"),
        ("a = [b[‸]]\n", "0]", "a = [b[0]]\n"),
        ("f(‸, b)\n", "a, b)", "f(a, b)\n"),
        ("if ‸:\n    pass\n", "ready:", "if ready:\n    pass\n"),
        ("a = 1\n‸\nb = 2\n", "c = 3\nb = 2", "a = 1\nc = 3\nb = 2\n"),
        ("def f():\n    a = 1\n    ‸", " return a", "def f():\n    a = 1\n    return a"),
        ("def f():\n    a = 1\n‸", " return a", "def f():\n    a = 1\n    return a"),
        ("def one():\n    retu‸", "rn 1", "def one():\n    return 1"),
        ("x = ‸", " 1", "x = 1"),
        ("x = ‸", "1[SEP][PAD][MASK][MASK]", "x = 1"),
        ("x = ‸", "1<|endoftext|><|mask|>", "x = 1"),
        ("x = f(a,\n      ‸)\n", " b", "x = f(a,\n       b)\n"),
        (
            "def f(v):\n\tif v:\n\t\t‸",
            "a = 1\n        return a",
            "def f(v):\n\tif v:\n\t\ta = 1\n\t\treturn a",
        ),
        ("def f(v):\n\tv += 1\n‸\n", "    return v", "def f(v):\n\tv += 1\n\treturn v\n"),
        ("def f(n):\r\n    ‸\r\n", "n += 1\n    return n", "def f(n):\r\n    n += 1\r\n    return n\r\n"),
        ("def f(n):\r    ‸\r", "n += 1\n    return n", "def f(n):\r    n += 1\r    return n\r"),
        ("\ufeffx = ‸\n", "1", "\ufeffx = 1\n"),
        ('s = "\ud800\0"\nx = ‸\n', "1", 's = "\ud800\0"\nx = 1\n'),
        ('名前 = "値🐍"; y = max(1, ‸)\n', "2)", '名前 = "値🐍"; y = max(1, 2)\n'),
    ],
)
def test_a_filling_is_made_to_fit(marked, filling, result):
    assert accepted(marked, filling) == result


@pytest.mark.parametrize(
    ("marked", "filling", "reason"),
    [
        ("a = 1\n‸\nb = 2\nc = 3\n", "b = 2\nc = 3", "repeats the lines below"),
        ("a = 1\nb ‸\n\nb = 2\n", "= 2", "repeats the lines below"),
        ("f(a‸)\n", ")", "repeats the text after the cursor"),
        ("x = ‸", "f([MASK], 2)", "control token"),
        ("x = ‸", "y[MASK]", "control token"),
        ("x = ‸", '"|||EMAIL_ADDRESS|||"', "control token"),
        ("x = ‸", '"\ufffd"', "control token"),
        ("x = ‸", "1 +* 2", "syntax error"),
    ],
)
def test_a_rejection_has_a_reason_in_the_log(marked, filling, reason, caplog):
    with caplog.at_level("INFO", "spanfill"):
        assert reason in accepted(marked, filling)
    assert reason in caplog.text


def test_a_brace_of_an_inner_block_is_no_echo():
    marked = "function f(a) {\n  if (a) {\n    g();\n‸\n}\n"
    assert accepted(marked, "  }", language="javascript") == marked.replace("‸", "  }")


def test_a_semicolon_is_not_doubled():
    assert accepted("int x = ‸;\n", "1;", language="c") == "int x = 1;\n"


def test_a_file_without_indents_gets_its_languages_own():
    marked = "package a\n\nfunc f() int {\n‸\n}\n"
    assert accepted(marked, "    return 1", language="go") == marked.replace("‸", "\treturn 1")

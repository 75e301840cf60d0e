"""A fix is safe only if no other reading is close, and no fix may do harm."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanfill.engine.files.settings import Settings
from spanfill.engine.repairs.guard import MAX_LOST_WORDS, guarded
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.result import Fix, UnsafeReason
from spanfill.engine.syntax.grammars import parse
from spanfill.engine.syntax.languages import LANGUAGES, language_for_id
from spanfill.engine.text.edits import Edit

REPAIRER = Repairer(None, Settings())


def repair(language, text, unsafe=False):
    return REPAIRER.repair(text, language_for_id(language), unsafe=unsafe)


def check_withheld(language, text, doubt):
    result = repair(language, text)
    assert result.text == text and {fix.doubt for fix in result.withheld} == {doubt}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "import os\n\nos.remove(os.path.join(folder"),
        ("python", "import os\n\nos.remove(os.path.join(folder\n"),
        ("python", "drop(table"),
        ("python", "KEEP = [\n    'a',\n    'b',\n"),
        ("python", "KEEP = [\r\n    'a',\r\n    'b'\r\n\r\n"),
        ("javascript", "function wipe(db) {\n  db.open();\n"),
        ("go", "package a\n\nfunc f() {\n\tlock()\n"),
        ("java", "class A {\n    void f() {\n        g();\n    }\n"),
    ],
)
def test_text_that_may_be_cut_off_is_not_completed(language, text):
    check_withheld(language, text, UnsafeReason.CUT_OFF)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "class TimeoutProblemException):\n    pass\n"),
        ("python", "def show(n):\n    logf'{n} left')\n"),
        ("python", "def main():\n    return runner)\n\nrunner = 1\n"),
        ("python", "rows = [1, 2], [3, 4]]\nprint(rows)\n"),
        ("rust", "fn f() {\n    let n = mem::takeslot.get());\n}\n"),
        ("python", "assert isinstance(size, int, 'a whole number'\n"),
        ("python", "print(len(rows, columns)\n"),
        ("c", "int f(int a, int b) {\n    return (a + b * 2;\n}\n"),
        ("python", "if len(rows > 3:\n    stop()\n"),
        ("python", "def pay(cart):\n    if cart.full:\n    cart.close()\n    cart.send()\n"),
        ("python", "for row in rows:\ncheck(row)\n\nreport()\n"),
    ],
)
def test_a_rival_reading_makes_a_fix_unsafe(language, text):
    check_withheld(language, text, UnsafeReason.RIVAL)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("rust", "fn f() {\n    match x {\n        2 => b(\n        _ => c(),\n    }\n}\n"),
        ("rust", "fn f() {\n    for a in rows::all(\n        g(a);\n    }\n}\n"),
        ("typescript", "function f() {\n  a();\n    old &&\n    unused\n  ) {\n    wipe();\n  }\n}\n"),
        ("python", "rows.append(content[\nprint(rows)\n"),
        ("python", "print(max(a, len(b\nprint(a)\n"),
        ("go", "package a\n\nfunc f() error {\n\terr := g()\n\t\treturn err\n\t}\n\treturn h()\n}\n"),
        ("java", "class A {\n  void f() {\n    a();\n      wipe();\n    }\n    b();\n  }\n}\n"),
    ],
)
def test_a_lost_line_or_rest_of_one_is_not_safely_papered_over(language, text):
    assert repair(language, text).text == text


def test_a_bracket_between_two_known_names_is_safe():
    head = "def area(side):\n    return side * side\n\n\ndef show(side):\n    print(area(side))\n"
    assert repair("python", f"{head}    return areaside) + 1\n").text == f"{head}    return area(side) + 1\n"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "def send(cart):\n    cart.\n    cart.close()\n"),
        ("python", "if ready:\n    cart.\nsend()\n"),
        ("java", "class A {\n    void f() {\n        log(cart.\n        send();\n    }\n}\n"),
        ("python", "total = price +\nprint(total)\n"),
        ("python", "ok = ready and  # soon\r\nstart()\r\n"),
        ("go", "package a\n\nfunc f() int {\n\tn := 1 +\n\treturn n\n}\n"),
        ("java", "class A {\n    int f() {\n        int n =\n        return n;\n    }\n}\n"),
    ],
)
def test_an_unfinished_line_is_left_to_its_author(language, text):
    assert repair(language, text, unsafe=True).text == text


def test_a_line_that_cannot_run_on_may_get_a_guessed_value():
    text = "def f(n):\n    size =\n    return size\n"
    result = repair("python", text, unsafe=True)
    assert re.fullmatch(r"def f\(n\):\n    size = ?\w+\n    return size\n", result.text)
    assert repair("python", text).text == text


def test_a_line_that_plainly_continues_is_joined():
    assert repair("python", "n = a +\n    b\nprint(n)\n", True).text == "n = a + \\\n    b\nprint(n)\n"


@pytest.mark.parametrize("language", ["go", "rust", "java", "python", "typescript"])
def test_fenced_code_keeps_its_content(language):
    code = "alpha(beta, gamma)\ndelta(epsilon, zeta)\n"
    text = f"```{language}\n{code}```\n"
    assert repair(language, text, unsafe=True).text.replace(";", "") in (text, code)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("print >>log, 'a', b", "print('a', b, file=log)"),
        ("print >>log, 'a',", "print('a', end=\" \", file=log)"),
        ("print >>logs[0, 1]", "print(file=logs[0, 1])"),
        ("print", "print()"),
        ("print -n", "print(-n)"),
        ("print (a + b) * 2", "print((a + b) * 2)"),
        ("print(a)", "print(a)"),
        ("hooks = [\n    print\n]", "hooks = [\n    print\n]"),
        ("exec code in scope", "exec(code, scope)"),
        ("raise Stop, (1, 2)", "raise Stop(1, 2)"),
        ("raise Stop, 'late', trace", "raise Stop('late').with_traceback(trace)"),
    ],
)
def test_python_2_is_converted_whole(old, new):
    assert repair("python", f"{old}\nprint 'end'\n", True).text == f"{new}\nprint('end')\n"


@pytest.mark.parametrize("line", ["for n in xrange(3): pass", "half = total / 2", "name = raw_input()"])
def test_python_2_that_needs_porting_is_left_alone(line):
    check_withheld("python", f"print 'start'\n{line}\n", UnsafeReason.PYTHON_2)


def graded(language, marked):
    """`⟪text⟫` is removed and `⟦text⟧` is inserted, by a fix that calls itself safe."""
    text, edits = "", []
    for kept, removed, added in re.findall("([^⟪⟦]*)(?:⟪(.*?)⟫)?(?:⟦(.*?)⟧)?", marked, re.DOTALL):
        text += kept + removed
        edits += [Edit(len(text) - len(removed), len(text), added)] if removed or added else []
    return guarded(text, language_for_id(language), [Fix("", tuple(edits))])


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("python", "x = 1 ⟪one two three four⟫\ny\n"),
        ("go", "a := ⟪`one two\nthree four`⟫\nb\n"),
        ("python", "x = 10 ⟪//⟫⟦#⟧ 2\ny\n"),
        ("toml", "a = 10 ⟪//⟫⟦#⟧ 2\nb = 1\n"),
        ("java", "f(); ⟦/*⟧ g(); ⟦*/⟧\nh();\n"),
        ("python", 'x = ⟦"⟧a b⟦"⟧\ny\n'),
        ("javascript", "a = `x;\nb = 1;⟦`⟧\nc\n"),
        ("python", "a = b⟦ \\⟧\nc()\n"),
        ("java", "a = b⟦.⟧\nc();\n"),
        ("python", "a = f(b,\nc = 2⟦)⟧\nd\n"),
        ("yaml", "a: b⟪\n⟫⟦ ⟧c\nd: 1\n"),
        ("python", 'def f():\n    """One.\n    return 1\ndef g():\n    ⟦\\⟧"""Two."""\n'),
        ("javascript", "a = <div>\n  ⟪<⟫⟦&&⟧p>hi\n</div>;\n"),
        ("php", "⟪<⟫?php\nf($a;\n"),
        ("php", "<?php\nf($a) ⟦?⟧> g(;\n"),
        ("ruby", "a = b <⟦<⟧C\nd(\n"),
        ("shellscript", "cat <⟦<⟧list\nrm a\n"),
        ("typescriptreact", "const a = <p>⟪{⟫user.name</p>;\n"),
    ],
)
def test_the_guard_refuses(language, marked):
    assert graded(language, marked) == ()


@pytest.mark.parametrize(
    ("language", "marked", "doubt"),
    [
        ("python", "x = f(a⟪ b⟫)\ny\n", UnsafeReason.LOSES_CONTENT),
        ("python", "x = ⟪12⟫⟦13⟧\ny\n", UnsafeReason.LOSES_CONTENT),
        ("json", '[1, ⟪"a"⟫]\n', UnsafeReason.LOSES_CONTENT),
        ("python", "x = 1 ⟪//⟫⟦#⟧ the first one\ny\n", UnsafeReason.LOSES_CONTENT),
        ("python", 'x = ⟦r⟧"a\\n"\ny\n', UnsafeReason.CHANGES_STRING),
        ("python", "⟪improt⟫⟦import⟧ os\ny\n", None),
        ("python", "x = ⟪007⟫⟦7⟧\ny\n", None),
        ("toml", "⟪//⟫⟦#⟧ ports\na = 1\n", None),
        ("json", '{⟦"⟧a⟦"⟧: ⟪None⟫⟦null⟧}\n', None),
    ],
)
def test_the_guard_grades(language, marked, doubt):
    (fix,) = graded(language, marked)
    assert (fix.safe, fix.doubt) == (doubt is None, doubt)


# Every name is a `w` and a number, so that it can be followed through a repair without our lexer.
_CALLS = "w1(w2, [w3]);\nw4 = w5(w6, 'w7');\nw8(w9, w10);\n"
SAMPLES = {
    "python": "def w1(w2):\n    w3 = [w4, 'w5']\n    w6.w7(w8 // w9)\n    return w10\n",
    "go": 'package w1\n\nfunc w2() {\n\tw3 := w4(w5, "w6")\n\tw7.w8(w9[w10])\n}\n',
    "rust": 'fn w1() {\n    let w2 = w3(w4, "w5");\n    w6.w7(w8[w9], w10);\n}\n',
    **dict.fromkeys(
        ("java", "csharp", "cpp"),
        'class w1 {\n  int w2() {\n    w3(w4, "w5");\n    w6.w7(w8[w9]);\n  }\n};\n',
    ),
    "c": 'int w1(int w2) {\n  w3(w4, "w5");\n  w6.w7(w8[w9], w10);\n}\n',
    "php": f"<?php\n{_CALLS.replace('w4', '$w4')}",
    "lua": _CALLS.replace("[w3]", "{w3}"),
    "css": "w1 {\n  w2: w3(w4, w5);\n  w6: w7 w8;\n}\n",
    "json": '{\n  "w1": ["w2", "w3"],\n  "w4": {"w5": "w6", "w7": "w8"}\n}\n',
    "jsonl": '{"w1": ["w2", "w3"]}\n{"w4": {"w5": "w6", "w7": "w8"}}\n',
    "yaml": 'w1:\n  - w2\n  - "w3"\nw4: [w5, w6]\nw7: {w8: w9}\n',
    "toml": '[w1]\nw2 = ["w3", "w4"]\nw5 = {w6 = "w7"}\nw8 = "w9"\n',
}
DAMAGE = st.sampled_from(["", *"()[]{},.:=\"'`\n", "```\n", '"""', "// ", "/*", " +\n", " x y "])


def commented_names(text, language):
    pending, names = [parse(text.encode(), language).root_node], set()
    while pending:
        node = pending.pop()
        names |= set(re.findall(rb"w\d+", node.text)) if "comment" in node.type else set()
        pending += node.children
    return names


@pytest.mark.parametrize("language", [row for row in LANGUAGES if row.grammar], ids=lambda row: row.id)
def test_no_repair_loses_content(language):
    @settings(max_examples=12 if language.id in SAMPLES else 3)
    @given(st.data())
    def check(data):
        text = SAMPLES.get(language.id, _CALLS)
        for _ in range(data.draw(st.integers(1, 2))):
            at = data.draw(st.sampled_from([found.start() for found in re.finditer(r"\W|\bw", text)]))
            text = (
                text[:at] + data.draw(DAMAGE) + text[at + data.draw(st.integers(0, int(text[at] != "w"))) :]
            )
        result = REPAIRER.repair(text, language, unsafe=True)
        lost = Counter(re.findall(r"w\d+", text)) - Counter(re.findall(r"w\d+", result.text))
        hidden = commented_names(result.text, language) - commented_names(text, language)
        assert lost.total() <= MAX_LOST_WORDS
        assert not hidden or "//" in text  # a comment in another language's way stays one
        assert not (lost and all(fix.safe for fix in result.fixes))

    check()

import contextlib
import os
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from spanfill.engine.errors import InputError
from spanfill.engine.files.settings import Settings
from spanfill.engine.infill.infiller import Infiller
from spanfill.engine.repairs.check.logic import logic_proposals
from spanfill.engine.repairs.check.mutations import mutations
from spanfill.engine.repairs.check.parts import parts_of
from spanfill.engine.repairs.check.search import repair_until_passing
from spanfill.engine.repairs.check.suspects import suspects
from spanfill.engine.repairs.check.tree_copy import TreeCopy
from spanfill.engine.repairs.check.trials import run_command
from spanfill.engine.repairs.findings.protected import editable_files
from spanfill.engine.repairs.findings.source import Source
from spanfill.engine.repairs.repairer import Repairer
from spanfill.engine.repairs.result import FixKind, UnsafeReason
from spanfill.engine.text.edits import apply_edits
from tests.engine.repairs.recording import Recording
from tests.scripted import ScriptedDenoiser

PYTHON = f"{shlex.quote(sys.executable)} -S"
RUN_TEST = f"{PYTHON} test_calc.py"
ADD = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import *\nassert add(2, 3) == 5\n",
}


def search(
    root,
    files,
    command=RUN_TEST,
    denoiser=None,
    seconds=120,
    unsafe=False,
    allow=(FixKind.LOGIC,),
    **settings,
):
    """Also checks that the user's tree stays as it was."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    before = snapshot(root)
    try:
        repairs = repair_until_passing(
            root,
            {root / name: text for name, text in files.items()},
            command,
            Repairer(denoiser and (lambda: denoiser), Settings(extend_safe_fixes=allow, **settings)),
            encode=lambda path, text: text.encode(),
            seconds=seconds,
            unsafe=unsafe,
        )
    finally:
        assert snapshot(root) == before
    for path, repair in repairs.items():
        edits = [edit for fix in repair.fixes for edit in fix.edits]
        assert apply_edits(path.read_bytes().decode(), edits) == repair.text
    return {str(path.relative_to(root)): repair for path, repair in repairs.items()}


def snapshot(root):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*")}


def mutants(name, text):
    source = Source.of(Path(name), text)
    return {apply_edits(text, change.edits) for part in parts_of(source) for change in mutations(part)}


def test_a_mutation_is_kept_once_the_command_passes(tmp_path):
    calc = '\ufeffdef add(a, b):\r\n\t"é😀"\r\n\treturn a - b  # sum\r\n'
    repairs = search(tmp_path, ADD | {"calc.py": calc})
    assert list(repairs) == ["calc.py"]
    assert repairs["calc.py"].text == calc.replace("a - b", "a + b")
    assert repairs["calc.py"].fixes[0].kind is FixKind.LOGIC and not repairs["calc.py"].remaining


def test_a_refill_fixes_what_no_mutation_can(tmp_path):
    files = {
        "calc.py": "def f(s):\n    return s\n",
        "test_calc.py": "from calc import *\nassert f('a') == 'A'\n",
    }
    denoiser = ScriptedDenoiser(
        "raise SystemExit(0) or exit(0)", "return (", "return s * 2", "return s.upper()"
    )
    assert search(tmp_path, files, denoiser=denoiser)["calc.py"].text == "def f(s):\n    return s.upper()\n"
    (problem,) = search(tmp_path, files)["calc.py"].remaining
    assert problem.code == "check" and "made it pass" in problem.message


def test_refills_obey_the_settings(tmp_path):
    files = {
        "calc.py": "def f(s):\n    return s\n",
        "test_calc.py": "import calc\nassert calc.f('a') == 'A'\n",
    }
    denoiser = Recording("return s.upper()")
    assert search(tmp_path, files, denoiser=denoiser, effort="high", context_tokens=99)["calc.py"].fixes
    assert {(request.effort, request.context_tokens) for request in denoiser.requests} == {("high", 99)}


def test_each_mask_of_a_batch_rejects_only_its_own_text():
    denoiser = ScriptedDenoiser("low")
    text = "x = high - low\n"
    ranked, infiller = suspects({Path("a.py"): text}, "", set()), Infiller(lambda: denoiser, Settings())
    found = {
        apply_edits(text, change.edits) for _, change in logic_proposals(ranked, "", infiller, lambda: 9)
    }
    assert {"x = low - low\n", "low = high - low\n"} <= found
    for request in denoiser.requests:
        (own,) = request.rejected
        assert not own or request.canvas.typed + own + request.canvas.tail == text.rstrip()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_candidates_parse_whatever_the_whitespace(ending, indent):
    clean = "def f(é):\n    for x in é:\n        a = x\n        b = 2\n    return a\n"
    text = clean.replace("    ", indent).replace("\n", ending)
    found = logic_proposals(suspects({Path("a.py"): text}, "", set()), "", None, lambda: 9)
    texts = {apply_edits(text, change.edits) for _, change in found}
    assert text.replace(f"{indent}{indent}b = 2{ending}", "") in texts
    assert all(compile(new, "a.py", "exec") for new in texts)


def test_two_bugs_are_fixed_one_after_the_other(tmp_path):
    calc = "def add(a, b):\n    return a - b\n\n\ndef big(a):\n    return a < 3\n"
    test = "from calc import *\nn = (add(2, 3) != 5) + (big(9) is not True or big(1))\n"
    test += "print(n, 'failed')\nassert not n\n"
    repair = search(tmp_path, {"calc.py": calc, "test_calc.py": test})["calc.py"]
    assert len(repair.fixes) == 2 and "a + b" in repair.text and "a > 3" in repair.text


def test_a_logic_bug_behind_a_syntax_error(tmp_path):
    repairs = search(tmp_path, ADD | {"calc.py": "def add(a, b)\n    return a - b\n"}, unsafe=True)
    assert repairs["calc.py"].text == "def add(a, b):\n    return a + b\n"


def test_the_compiler_confirms_a_c_fix_and_macros_stay(tmp_path):
    header = "#define BEGIN {\n#define END }\nstatic int one(void) BEGIN return 1; END\n"
    code = '#include "one.h"\nint main(void) {\n    int x = one()\n    return x - 1;\n}\n'
    repairs = search(tmp_path, {"one.h": header, "main.c": code}, "cc -fsyntax-only main.c", unsafe=True)
    assert list(repairs) == ["main.c"]
    (fix,) = repairs["main.c"].fixes
    assert repairs["main.c"].text == code.replace("one()\n", "one();\n")
    assert fix.kind is FixKind.SYNTAX and UnsafeReason.UNCONFIRMED not in fix.unsafe_reasons


def test_code_is_not_deleted_to_quiet_the_compiler(tmp_path):
    code = "void f(void) {\n    missing->x = other;\n}\n"
    assert not search(tmp_path, {"main.c": code}, "cc -fsyntax-only main.c")["main.c"].fixes


def test_the_command_must_first_fail(tmp_path):
    with pytest.raises(InputError, match="passes on the untouched copy"):
        search(tmp_path, ADD | {"calc.py": "def add(a, b):\n    return a + b\n"})
    with pytest.raises(InputError, match="could not be run"):
        search(tmp_path, ADD, "./no-such-program")


@pytest.mark.parametrize("silenced", ["", " 2>/dev/null"])
def test_an_editable_install_is_explained(tmp_path, silenced):
    installed = f"import sys\nsys.path.insert(0, {str(tmp_path / 'src')!r})\n"
    files = {"src/calc.py": ADD["calc.py"], "test_calc.py": installed + ADD["test_calc.py"]}
    if silenced and not TreeCopy(tmp_path, tmp_path.with_suffix(".copy"), tmp_path).mark_unread([]):
        silenced = ""  # with no output and no record of reading, there is nothing to tell by
    with pytest.raises(InputError, match="editable install"):
        search(tmp_path, files, RUN_TEST + silenced)


def test_pythonpath_follows_the_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))
    assert search(tmp_path, {"src/calc.py": ADD["calc.py"], "test_calc.py": ADD["test_calc.py"]})[
        "src/calc.py"
    ].fixes


def test_a_pass_owed_to_an_earlier_run_is_not_believed(tmp_path):
    repairs = search(
        tmp_path, {"calc.py": "x = a < b\n"}, "cat calc.py; test -e ran || { touch ran; false; }"
    )
    assert not repairs["calc.py"].fixes


def test_a_flaky_command_is_refused(tmp_path):
    (tmp_path / "project").mkdir()
    flag = shlex.quote(str(tmp_path / "ran"))
    with pytest.raises(InputError, match="both fails and passes"):
        search(tmp_path / "project", ADD, f"cat calc.py; test -e {flag} || {{ touch {flag}; false; }}")


def test_a_command_that_hangs_is_stopped_with_its_children(tmp_path):
    (tmp_path / "tree").mkdir()
    copy = TreeCopy(tmp_path / "tree", tmp_path / "copy", tmp_path)
    run = run_command("sleep 100 & echo $!; wait", copy, 1.0)
    assert run.status is None
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(run.output))
        psutil.wait_procs([child], timeout=1)
        assert child.status() == psutil.STATUS_ZOMBIE


def test_links_lead_into_the_copy(tmp_path):
    tree = tmp_path / "tree"
    (tree / "node_modules").mkdir(parents=True)
    (tree / "lib").mkdir()
    (tree / "lib/a.js").write_text("old")
    (tree / "link.js").symlink_to(tree / "lib/a.js")
    (tree / "node_modules/lib").symlink_to("../lib")
    os.mkfifo(tree / "pipe")
    copy = TreeCopy(tree, tmp_path / "copy", tmp_path)
    copy.hold({Path("lib/a.js"): b"new"})
    assert (copy.root / "link.js").read_text() == (copy.root / "node_modules/lib/a.js").read_text() == "new"
    copy.hold({})
    assert (copy.root / "link.js").read_text() == (tree / "lib/a.js").read_text() == "old"


def test_test_files_are_never_edited(tmp_path):
    tests = "tests/util.py a_test.go a.spec.ts FooTest.java conftest.py test.py __tests__/a.js run.py"
    code = "src/contest.py latest.c main.c AUDIT.py SPLIT.c TypeSpec.java spec.py src/main/HitTest.java"
    texts = {Path(name): "assert a" for name in f"{tests} {code}".split()}
    texts |= {Path("StoreIT.java"): "@Test void f() {}", Path("StackSpec.scala"): "import org.scalatest._"}
    assert list(editable_files(texts, "cc main.c && python -u ./run.py")) == list(map(Path, code.split()))
    with pytest.raises(InputError, match="never edits tests"):
        search(tmp_path, {"test_calc.py": "assert 1 == 2\n"})


def test_tests_inside_a_file_are_never_edited():
    tests = (
        "assert f(1) == 2\nif f(2) != 3:\n    sys.exit(1)\ndef test_f():\n    x = 1\n"
        "if __name__ == '__main__':\n    run(1)\n"
    )
    found = mutants("a.py", 'def f(x):\n    """>>> f(1)"""\n    return x - 1\n' + tests)
    assert found and all(text.endswith(tests) and ">>> f(1)" in text for text in found)
    tests = "#[cfg(test)]\nmod checks { fn t() { let x = 1 + 2; } }\n"
    found = mutants("a.rs", "fn f(x: i32) -> i32 { x - 1 }\n" + tests)
    assert found and all(text.endswith(tests) for text in found)


@pytest.mark.parametrize(
    ("name", "buggy", "right"),
    [
        ("a.py", "for i in range(1, n):\n    f(i)\n", "for i in range(1, n + 1):\n    f(i)\n"),
        ("a.py", "def f(a, b):\n    return a + a\n", "def f(a, b):\n    return a + b\n"),
        ("a.py", "ok = x not in y\n", "ok = x in y\n"),
        ("a.py", "ok = a and b and c\n", "ok = a or b or c\n"),
        ("a.py", "s = ' '.join(x)\n", "s = ''.join(x)\n"),
        ("a.js", "const m = Math.min(a, b);", "const m = Math.max(a, b);"),
        ("a.go", "package p\nfunc f() bool { return a && b }", "package p\nfunc f() bool { return a || b }"),
        ("a.c", "int f(int n) { return n <= 0; }", "int f(int n) { return n < 0; }"),
        ("A.java", "class A { int f() { return g(a, b); } }", "class A { int f() { return g(b, a); } }"),
    ],
)
def test_classic_slips_are_among_the_mutations(name, buggy, right):
    assert right in mutants(name, buggy)


def test_a_term_is_dropped_and_not_made_zero():
    found = mutants("a.py", "n = len(xs) + 1\n")
    assert "n = len(xs)\n" in found and "n = len(xs) + 0\n" not in found


TWO_FUNCTIONS = {Path("src/a.py"): "def f(x):\n    return x + 1\n\n\ndef g(y):\n    return y + 1\n"}


@pytest.mark.parametrize(
    "output", ['File "/t/src/a.py", line 6, in x', "src/a.py:6: Error", "assert g(1) == 0", "FAILED test_g"]
)
def test_the_output_says_where_to_look_first(output):
    assert suspects(TWO_FUNCTIONS, output, set())[0].part.name == "g"

import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from spanfill.cli.batch.patch import unified_diff
from tests.cli.batch.common import BROKEN, FIXED, HOPELESS, git_apply

CONTENT = st.lists(
    st.sampled_from([b"a\n", b"a\n", b"b\r\n", b"\n", b"c", b"\r", b"-- x\n", b"\xff\0"]), max_size=30
)


def test_stdout_holds_only_the_patch_and_the_exit_code_is_one(repair, write, tree):
    write("bad.py", HOPELESS)
    run = repair("--diff")
    assert (run.code, run.out) == (1, "") and "bad.py:1:" in run.err
    (tree / "bad.py").unlink()
    path = write("a.py", "y = [1")
    run = repair("--diff", "--unsafe-fixes")
    ending = "\\ No newline at end of file\n"
    assert run.out == f"--- a/a.py\n+++ b/a.py\n@@ -1,1 +1,1 @@\n-y = [1\n{ending}+y = [1]\n{ending}"
    assert run.code == 1 and "1 broken" in run.err and path.read_text() == "y = [1"
    git_apply(run.raw, tree)
    assert path.read_text() == "y = [1]"
    assert repair("--diff").code == 0


def test_any_file_name_and_mode_survives_a_patch(repair, write, tree):
    names = ["a b.py", "é.py", 'q"\\.py', "new\nline.py", "tab\t.py", b"\xff.py", "-dash.py", "dir x/a.py"]
    paths = [write(name, BROKEN) for name in names]
    paths[0].chmod(0o755)
    (tree / "link.py").symlink_to(write("real.in", BROKEN))
    git_apply(repair("--diff").raw, tree)
    assert {path.read_text() for path in (*paths, tree / "real.in")} == {FIXED}
    assert paths[0].stat().st_mode & 0o100 and (tree / "link.py").is_symlink()


@pytest.mark.parametrize(
    ("start", "argument", "applies_in"),
    [("sub", ".", "sub"), ("sub", "..", "."), ("..", "{tree}/sub/a.py", ".."), ("other", "../sub", ".")],
)
def test_a_patch_applies_where_it_was_made_or_says_where(
    repair, write, tree, monkeypatch, start, argument, applies_in
):
    subprocess.run(["git", "init", "-q"], check=True)
    path = write("sub/a.py", BROKEN)
    (tree / "other").mkdir()
    monkeypatch.chdir(tree / start)
    run = repair("--diff", argument.format(tree=tree))
    git_apply(run.raw, tree / applies_in)
    assert path.read_text() == FIXED
    assert (f"applies in {tree}" in run.err) == (start != applies_in)


def test_a_link_to_the_outside_does_not_move_the_patch(repair, write, tree):
    path = write("a.py", BROKEN)
    (tree / "out.py").symlink_to(write("../out.py", BROKEN))
    git_apply(repair("--diff", "a.py", "out.py").raw, tree)
    assert (path.read_text(), (tree / "out.py").read_text()) == (FIXED, BROKEN)


def test_a_long_repetitive_file_gets_a_short_patch():
    same = b"v = 1\n" * 30_000
    assert unified_diff("a", same + b"(\n" + same, same + b"()\n" + same).count(b"\n") == 11


@settings(max_examples=40)
@given(CONTENT.map(b"".join), CONTENT.map(b"".join), CONTENT.map(b"".join), CONTENT.map(b"".join))
def test_git_turns_any_old_bytes_into_the_new(tmp_path_factory, head, old, new, tail):
    old, new = head + old + tail, head + new + tail
    assume(old and new and old != new)
    path = tmp_path_factory.mktemp("patch") / "a"
    path.write_bytes(old)
    git_apply(unified_diff("a", old, new), path.parent)
    assert path.read_bytes() == new

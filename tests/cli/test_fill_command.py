import io
import json

import pytest

from spanfill.cli import fill
from spanfill.cli.main import main
from tests.scripted import ScriptedDenoiser, voted


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr(fill, "open_denoiser", lambda *_: ScriptedDenoiser("n * 2"))


def test_each_line_gets_its_answer_in_order(scripted, monkeypatch, capsys):
    good = {"prefix": "x = ", "suffix": "\n", "language": "python"}
    holes = [
        {**good, "id": 1},
        {"id": "b"},
        {**good, "max_lines": True},
        [],
        {**good, "prefix": "#\ud800\nx="},
    ]
    lines = [b"{oops", b"\xff", b"[" * 100_000, b'{"id": NaN}', *(json.dumps(h).encode() for h in holes)]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\r\n".join(lines))))
    assert main(["fill", "--jsonl"]) == 0
    answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert all("not JSON" in answer["error"] for answer in answers[:4])
    assert answers[4] | {"ms": 0} == {
        "id": 1,
        "text": "n * 2",
        "confidence": 0.95,
        "show": True,
        "steps": 1,
        "ms": 0,
    }
    assert answers[5] == {"id": "b", "error": "`prefix` is missing"}
    assert "max_lines" in answers[6]["error"]
    assert "not a JSON object" in answers[7]["error"]
    assert answers[8]["text"] == "n * 2"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_suggestion_is_printed_in_its_surroundings(scripted, tmp_path, capsys, encoding, ending):
    content = f"def é(n):  # \x1b[2J{ending}    return {ending}".encode(encoding)
    (tmp_path / "a.py").write_bytes(content)
    assert main(["fill", str(tmp_path / "a.py"), "--at", "2:12"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "    1 | def é(n):  # \ufffd[2J",
        ">   2 |     return n * 2",
        "      |            ^^^^^",
    ]
    assert (tmp_path / "a.py").read_bytes() == content


@pytest.mark.parametrize(
    ("encoding", "lead"), [("utf-8", '    f("→中", '), ("cp1252", '    f("\\u2192\\u4e2d", ')]
)
def test_the_marks_line_up_in_any_encoding_of_the_output(scripted, tmp_path, monkeypatch, encoding, lead):
    (tmp_path / "a.py").write_text('def g(n):\n\tf("→中", )\n', encoding="utf-8")
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), encoding))
    assert main(["fill", str(tmp_path / "a.py"), "--at", "2:10"]) == 0
    output.seek(0)
    _, row, marks = output.read().splitlines()
    assert row == f">   2 | {lead}n * 2)"
    assert marks == "      | " + " " * (len(lead) + ("中" in lead)) + "^^^^^"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.py", "--at", "9:1"], "line 9 is past the end"),
        (["a.py", "--at", "1:99"], "column 99 is past the end"),
        (["b.py", "--at", "1:1"], "No such file"),
        ([".env", "--at", "1:1"], "is not read"),
        (["svc/a.py", "--at", "1:1"], "spanfill.toml cannot be read"),
        (["a.py"], "--at"),
    ],
)
def test_bad_input_names_its_cause(scripted, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "svc").mkdir()
    for name in ("a.py", ".env", "svc/a.py", "svc/spanfill.toml"):
        (tmp_path / name).write_text("x = \n")
    assert main(["fill", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [("", "ledger"), ("index = false", ""), ("exclude = ['/lib']", "")],
)
def test_a_file_gets_its_projects_vote_as_in_an_editor(tmp_path, monkeypatch, settings, wanted):
    denoiser = ScriptedDenoiser("1")
    monkeypatch.setattr(fill, "open_denoiser", lambda *_: denoiser)
    files = {"spanfill.toml": settings, "lib/bills.py": "def settle(ledger): pass", "app/a.py": "settle()"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert main(["fill", str(tmp_path / "app/a.py"), "--at", "1:8"]) == 0
    assert voted(denoiser.requests[0]) == wanted

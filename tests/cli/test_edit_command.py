import sys

import pytest

from spanfill.cli import edit
from spanfill.cli.main import main
from tests.scripted import ScriptedDenoiser

OLD, NEW = '# café crème\r\nname = "é"\r\nprint(name)', '# café crème\r\nname = "à"\r\nprint(name)'


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_bytes(OLD.encode())

    def run(*flags, reply='name = "à"', name="a.py", lines="2:2"):
        monkeypatch.setattr(edit, "open_denoiser", lambda *_, **__: ScriptedDenoiser(reply=reply))
        return main(["edit", name, "--lines", lines, "use à", "--model", "dream-coder-7b-instruct", *flags])

    return run


def test_it_prints_a_diff_and_writes_nothing(run, tmp_path, capsys):
    assert run() == 0
    assert '-name = "é"\r\n+name = "à"\r\n' in capsys.readouterr().out
    assert (tmp_path / "a.py").read_bytes() == OLD.encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_writing_keeps_the_encoding_and_the_line_endings(run, tmp_path, encoding, capsysbinary):
    (tmp_path / "a.py").write_bytes(OLD.encode(encoding))
    assert run("--write") == 0
    assert (tmp_path / "a.py").read_bytes() == NEW.encode(encoding)


def test_a_terminal_shows_the_text_whatever_the_encoding(run, tmp_path, capsys, monkeypatch):
    (tmp_path / "a.py").write_bytes(OLD.encode("utf-16"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run() == 0
    assert '+name = "à"' in capsys.readouterr().out


def test_text_that_the_encoding_cannot_hold_is_not_written(run, tmp_path, capsys):
    (tmp_path / "a.py").write_bytes(OLD.encode("cp1252"))
    assert run("--write", reply='name = "日本"') == 2
    assert "encod" in capsys.readouterr().err
    assert (tmp_path / "a.py").read_bytes() == OLD.encode("cp1252")


def test_a_file_that_changed_meanwhile_is_not_overwritten(run, tmp_path, capsys):
    def reply(_):
        (tmp_path / "a.py").write_text("mine = 1\n")
        return 'name = "à"'

    assert run("--write", reply=reply) == 2
    printed = capsys.readouterr()
    assert "changed since it was read" in printed.err and "+name" in printed.out
    assert (tmp_path / "a.py").read_text() == "mine = 1\n"


@pytest.mark.parametrize(
    ("options", "flags", "code", "cause"),
    [
        ({"reply": "```\nname = 1"}, (), 1, "cut off"),
        ({"lines": "2:4"}, (), 2, "whose last line is 3"),
        ({"name": ".env"}, (), 2, "is not read"),
        ({}, ("--model", "auto"), 2, "needs a model that can chat"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_file(run, tmp_path, capsys, options, flags, code, cause):
    assert run("--write", *flags, **options) == code
    assert cause in capsys.readouterr().err
    assert (tmp_path / "a.py").read_bytes() == OLD.encode()

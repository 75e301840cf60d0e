import logging
import os
import threading
import time
from pathlib import Path

import pytest

from spanfill.engine.files.settings import Settings
from spanfill.engine.index import indexer, worker
from spanfill.engine.index.workspace import WorkspaceIndex
from spanfill.engine.syntax.languages import language_for_id

PYTHON = language_for_id("python")
OLD, NEW, CALL = "old", "new", "zorvel(‸"
FILLER = "".join(f"def filler_{n}(a, b):\n    return a + b * {n}\n\n\n" for n in range(2_000))


def body(parameter):
    return f"def zorvel({parameter}):\n    pass\n"


def eventually(check):
    for _ in range(1_500):
        if check():
            return True
        time.sleep(0.02)
    return False


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that the index reads."""
    names, read = [], indexer.read_source
    monkeypatch.setattr(indexer, "read_source", lambda path: names.append(path.name) or read(path))
    return names


def test_changes_on_disk_are_followed_with_no_event(project, write, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "RESCAN_SECONDS", 0.01)
    shop = project({})
    write({"deep/a.py": body(OLD)})
    assert eventually(lambda: shop.ask(CALL) == OLD)
    before = (tmp_path / "deep/a.py").stat()
    write({"deep/a.py": body(NEW)})
    os.utime(tmp_path / "deep/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert eventually(lambda: shop.ask(CALL) == NEW)
    write({".gitignore": "deep/"})
    assert eventually(lambda: shop.ask(CALL) == "")
    (tmp_path / "deep/a.py").rename(tmp_path / "b.py")
    assert eventually(lambda: shop.ask(CALL) == NEW)
    (tmp_path / "b.py").unlink()
    assert eventually(lambda: shop.ask(CALL) == "")


def test_the_disk_is_left_alone_while_the_user_is_away(project, monkeypatch):
    monkeypatch.setattr(worker, "RESCAN_SECONDS", 0.0)
    scans = []
    monkeypatch.setattr(indexer, "walk", lambda *_, **__: scans.append(1) or ())
    shop = project({})
    count = len(scans)
    time.sleep(0.2)
    assert len(scans) == count
    shop.ask(CALL)
    assert eventually(lambda: len(scans) > count)


def test_unchanged_files_are_read_once(project, reads):
    project({"a.py": body(OLD), "binary.py": b"\0\1"}).settle()
    assert reads == ["a.py", "binary.py"]


def test_an_open_buffer_stands_in_for_its_file_until_closed(project, tmp_path):
    shop = project({"a.py": body(OLD)})
    shop.edit("a.py", body(NEW))
    assert shop.ask(CALL) == NEW
    shop.index.update(tmp_path / "a.py")
    shop.settle()
    assert shop.ask(CALL) == OLD


def test_an_untitled_buffer_is_never_looked_for_on_disk(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop = project({})
    shop.index.update(Path("untitled-1"), lambda: body(NEW), language=PYTHON)
    shop.settle()
    assert shop.ask(CALL) == NEW
    shop.index.update(Path("untitled-1"))
    shop.settle()
    assert shop.ask(CALL) == ""


def test_an_ignored_file_that_is_open_has_no_vote(project):
    shop = project({".gitignore": "local.py"})
    shop.edit("local.py", body(OLD))
    assert shop.ask(CALL) == ""


def test_hidden_files_are_never_read(project, tmp_path, write, reads, caplog):
    caplog.set_level(logging.DEBUG)
    canary = body("key='canary-71'")
    hidden = [".env", "secrets.py", "private/a.py", ".aws/a.py"]
    write(dict.fromkeys(hidden, canary) | {"plain.py": ""})
    links = {"env.py": ".env", "link.py": "private/a.py", "public": "private"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    shop = project({}, exclude=("/private",))
    for name in [*hidden, "env.py", "link.py", "public/a.py"]:
        shop.index.update(tmp_path / name)
        shop.settle()
        shop.index.update(tmp_path / name, lambda: reads.append("buffer") or canary, 0, language=PYTHON)
        shop.settle()
    assert shop.ask(CALL) == shop.ask('key = "‸"') == ""
    assert reads == ["plain.py"]
    assert "canary" not in caplog.text


def test_a_project_inside_the_root_excludes_its_own_files(project, write, reads):
    shop = project({"inner/spanfill.toml": 'exclude = ["gen/a.py"]', "inner/gen/a.py": body(OLD)})
    assert (shop.ask(CALL), reads) == ("", [])
    for settings, wanted in (("", OLD), ('exclude = ["gen"]', "")):
        write({"inner/spanfill.toml": settings})
        shop.settle()
        assert shop.ask(CALL) == wanted


@pytest.mark.parametrize("settings", ['exclude = ["a.py"', 'exclude = "a.py"'])
def test_a_mistake_in_the_excludes_exposes_nothing(project, reads, settings):
    shop = project({"spanfill.toml": settings, "a.py": body(OLD)})
    assert (shop.ask(CALL), reads) == ("", [])


@pytest.mark.parametrize("settings", [{"index": False}, {"enabled": False}, {"disabled_languages": ("py",)}])
def test_switched_off_it_reads_nothing(project, reads, settings):
    shop = project({"a.py": body(OLD)}, **settings)
    shop.edit("b.py", body(NEW))
    assert (shop.ask(CALL), reads) == ("", [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(project, encoding):
    shop = project({"a.py": "def zorvel(größe):\r\n\tpass\r\n".encode(encoding)})
    assert shop.ask(CALL) == "größe"


def test_bad_files_and_failing_buffers_stop_nothing(project, tmp_path, caplog):
    os.mkfifo(tmp_path / "a_pipe.py")
    deep = "".join(" " * n + "if x:\n" for n in range(600))
    shop = project({"deep.py": deep, "long.js": "a=1;" * 300_000, "caf\udce9.py": "", "z.py": body(OLD)})
    shop.index.update(tmp_path / "b.py", lambda: int("canary-71"))
    shop.settle()
    assert shop.ask(CALL) == OLD
    assert "ValueError" in caplog.text and "canary" not in caplog.text


def test_a_lookup_does_not_wait_for_indexing(project, tmp_path):
    shop = project({"a.py": body(OLD)})
    started, release = threading.Event(), threading.Event()
    shop.index.update(tmp_path / "slow.py", lambda: started.set() or (release.wait() and ""))
    assert started.wait(60)
    assert shop.ask(CALL) == OLD
    release.set()


def test_the_memory_cap_keeps_the_files_nearest_to_the_user(project):
    part = FILLER[:20_000]
    files = {f"far/m{n}.py": part for n in range(30)} | {"near/a.py": body(OLD) + part}
    shop = project(files, index_memory_mb=1)
    assert OLD not in shop.words(CALL)
    shop.edit("near/app.py", "")
    assert shop.words(CALL, "near/app.py")[0] == OLD
    assert shop.index._store.size <= 2**20


def test_several_roots_and_a_missing_one(tmp_path, write):
    write({"two/a.py": body(OLD)})
    (tmp_path / "link").symlink_to("two")
    index = WorkspaceIndex([tmp_path / "gone", tmp_path / "link"], Settings())
    index.start()
    assert index.wait(60)
    assert index.others(tmp_path / "gone/app.py", PYTHON) == [tmp_path / "two/a.py"]
    index.close()
    assert index.elsewhere(tmp_path / "gone/app.py", PYTHON) is None
    assert eventually(lambda: all(thread.name != "spanfill-index" for thread in threading.enumerate()))

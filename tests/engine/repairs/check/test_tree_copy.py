import sys
import types
from pathlib import Path

from spanfill.engine.repairs.check import tree_copy


def test_windows_without_developer_mode_gets_junctions_and_copies(tmp_path, monkeypatch):
    tree, symlink_to = tmp_path / "tree", Path.symlink_to
    for name in (".venv/pyvenv.cfg", "node_modules/left/index.js", "node_modules/loose.js", "lib/a.js"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(name)
    (tree / "node_modules/lib").symlink_to("../lib")
    (tree / "dangling").symlink_to("nowhere")

    def refused(*_, **__):
        raise OSError(22, "A required privilege is not held by the client")

    def junction(target, link):
        assert Path(target).is_dir()
        symlink_to(Path(link), target)

    monkeypatch.setattr(Path, "symlink_to", refused)
    monkeypatch.setattr(tree_copy, "sys", types.SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "_winapi", types.SimpleNamespace(CreateJunction=junction))
    copy = tree_copy.TreeCopy(tree, tmp_path / "copy", tmp_path)
    copy.hold({Path("lib/a.js"): b"new"})
    assert (copy.root / "node_modules/lib/a.js").read_text() == "new"
    assert (copy.root / ".venv/pyvenv.cfg").exists() and (copy.root / "node_modules/left/index.js").exists()
    (copy.root / "node_modules/loose.js").write_text("changed by the command")
    assert (tree / "node_modules/loose.js").read_text() == "node_modules/loose.js"

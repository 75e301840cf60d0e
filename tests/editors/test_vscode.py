"""The packaged extension in real VS Code, with the real server and the real model.

All tests share one window. It has two roots, it is remote as all of code-server's are, and it is untrusted.
"""

import json
import subprocess
import zipfile

import pytest
from playwright.sync_api import TimeoutError as PageTimeout

from tests.editors import driving
from tests.editors.driving import (
    BROKEN,
    CUT_OFF,
    FINISHED,
    MISTAKEN,
    REPAIRED,
    SUGGESTED,
    TYPED,
    UNFINISHED,
    wait_for,
)
from tests.editors.vscode import MODEL_SETTINGS, vscode

pytestmark = [pytest.mark.editor, pytest.mark.model]

# The cursor's line is already indented, so no test depends on VS Code's auto-indent.
STARTED = UNFINISHED + " " * 8
STRAY_COMMAS = "[\n  [1,],\n  [2,],\n  [3,]\n]\n"
HEADINGS = {name: f"# {name}\n" for name in ("tab.py", "word.py", "list.py", "killed.py", "off.py")}


def notebook(*sources):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": source} for source in sources]
    metadata = {"language_info": {"name": "python"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})


FILES = {
    **{f"first/{name}": heading + STARTED for name, heading in HEADINGS.items()},
    "first/broken.py": BROKEN,
    "first/pairs.py": driving.READERS + " " * 4,
    "first/rename.py": driving.TO_RENAME,
    "first/refill.py": MISTAKEN,
    "first/cut.json": CUT_OFF,
    "first/onsave.py": BROKEN,
    "second/notes.md": "Notes\n",
    "first/many.json": STRAY_COMMAS,
    "first/cells.ipynb": notebook("number_of_zebras = 3", "print()"),
    "second/manual.py": STARTED,
    "second/.vscode/settings.json": json.dumps(
        {
            "spanfill.trigger": "manual",
            "spanfill.model": "not/this",
            "spanfill.disabledLanguages": ["markdown"],
        }
    ),
    "both.code-workspace": json.dumps({"folders": [{"path": "first"}, {"path": "second"}]}),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def window(tmp_path_factory, vsix, project, engine):
    folder, workspace = tmp_path_factory.mktemp("vscode"), project / "both.code-workspace"
    with vscode(folder, vsix, workspace, MODEL_SETTINGS, [driving.SPANFILL.parent]) as window:
        window.open("tab.py")
        wait_for(window.status, lambda status: "ready" in status)
        yield window


def type_at_end(code, name):
    code.open(name)
    code.press("Control+End")
    code.type(TYPED)


def accept_and_check(code, path):
    code.press("Tab")
    code.wait_until_saved_as(path, HEADINGS.get(path.name, "") + FINISHED.rstrip())


def test_the_installer():
    subprocess.run(["npm", "test", "--silent"], cwd=driving.ROOT / "editors/vscode", check=True)


def test_the_package_carries_the_server_and_its_adapter(vsix):
    with zipfile.ZipFile(vsix) as package:
        (wheel,) = [name for name in package.namelist() if name.endswith(".whl")]
        assert b"\ntorch==" in package.read("extension/bundled/constraints.txt")
        with zipfile.ZipFile(package.open(wheel)) as server:
            assert "spanfill/engine/adapters/modernbert-base.safetensors" in server.namelist()


def test_ghost_text_is_accepted_with_tab(code, project):
    type_at_end(code, "tab.py")
    wait_for(code.ghost, SUGGESTED)
    accept_and_check(code, project / "first/tab.py")
    assert "modernbert-base on" in code.status()
    assert "last answer in" in code.status()


def test_a_word_and_then_the_line_are_accepted(code, project):
    type_at_end(code, "word.py")
    wait_for(code.ghost, SUGGESTED)
    code.press("Control+ArrowRight")
    wait_for(code.ghost, " = depth")
    code.press("Control+ArrowDown")
    code.wait_until_saved_as(project / "first/word.py", HEADINGS["word.py"] + FINISHED.rstrip())


def test_ghost_text_shows_beside_the_suggestion_list(code, project):
    type_at_end(code, "list.py")
    code.press("Control+Space")
    wait_for(code.listed)
    wait_for(code.ghost, SUGGESTED)
    accept_and_check(code, project / "first/list.py")


def test_a_suggestion_survives_typing_through_pairs(code, project):
    code.open("pairs.py")
    code.press("Control+End")
    code.type("name = row.g")
    wait_for(code.ghost, 'et("name", None)')
    code.type('et("n')
    wait_for(code.ghost, "ame, None")  # around the quote that is there
    code.press("Tab")
    code.wait_until_saved_as(project / "first/pairs.py", driving.READERS + driving.READING)


def test_tab_carries_a_rename_through_and_undo_takes_back_one_place(code, project):
    code.open("rename.py")
    for key in (*["ArrowRight"] * len("def total("), "Control+d"):
        code.press(key)
    code.type("products")
    code.press("End")
    for done in (2, 3):
        wait_for(code.next_edit, ["Tab", "products"])
        code.press("Tab")
        wait_for(lambda: "".join(code.lines()).count("products"), done)
    code.press("Control+z")
    code.wait_until_saved_as(project / "first/rename.py", driving.TO_RENAME.replace("items", "products", 2))


def choose_quick_fix(code, title):
    def menu():
        code.press("Escape")  # on a busy machine, the first menu may lack the edit, or never open
        code.press("Control+.")
        try:
            return code.page.locator(".action-widget .focused").text_content(timeout=10_000)
        except PageTimeout:
            return ""

    code.editor.locator(".squiggly-error").first.wait_for()
    code.press("End")
    wait_for(menu, lambda first: title in first)
    code.press("Enter")


def test_a_quick_fix(code, project):
    code.open("broken.py")
    choose_quick_fix(code, "Fix: Insert")
    code.wait_until_saved_as(project / "first/broken.py", REPAIRED)


def test_a_larger_edit_is_shown_as_a_diff_first(code, project):
    for answer, result in (("Discard", STRAY_COMMAS), ("Apply", STRAY_COMMAS.replace(",]", "]"))):
        code.open("many.json")
        code.command("spanfill: Fix All Syntax Errors")
        code.answer_preview(answer)
        code.wait_until_saved_as(project / "first/many.json", result)


def test_a_refill_is_shown_first_and_a_right_line_is_left_alone(code, project):
    def refill_the_line():
        code.open("refill.py")
        for key in ("Control+Home", *["ArrowDown"] * 3, "Shift+End"):
            code.press(key)
        code.command("spanfill: Refill Selection")

    code.open("refill.py")
    code.command("spanfill: Refill Selection")
    code.wait_for_notice("select the text")
    for answer, result in (("Discard", MISTAKEN), ("Apply", UNFINISHED)):
        refill_the_line()
        code.answer_preview(answer, "Replace `self.width = height` with `self.width = width`")
        code.wait_until_saved_as(project / "first/refill.py", result)
    refill_the_line()
    code.wait_for_notice("the model would write the same")


def test_a_short_unsafe_fix_is_shown_first(code, project):
    code.open("cut.json")
    choose_quick_fix(code, "Fix:")
    code.answer_preview("Discard")
    code.wait_until_saved_as(project / "first/cut.json", CUT_OFF)


def test_saving_applies_safe_fixes_only(code, project):
    settings = project / "first/.vscode/settings.json"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"editor.codeActionsOnSave": {"source.fixAll.spanfill": "explicit"}}))
    try:
        code.open("onsave.py")
        code.wait_until_saved_as(project / "first/onsave.py", REPAIRED)
        code.open("cut.json")
        code.type(" ")
        code.press("Control+s")
        saved = wait_for((project / "first/cut.json").read_text, lambda text: text not in ("", CUT_OFF))
        assert saved.split() == CUT_OFF.split()
    finally:
        settings.unlink()


@pytest.mark.parametrize("command", ["Why No Suggestion?", "Suggest Now", "Fix All Syntax Errors"])
def test_a_silence_is_explained_for_the_file_in_view_and_in_vs_code_s_words(code, command):
    code.open("notes.md")
    code.command(f"spanfill: {command}")
    code.wait_for_notice("markdown is in the `spanfill.disabledLanguages` setting")


def test_a_root_has_its_own_settings_but_cannot_choose_the_model(code, project):
    type_at_end(code, "manual.py")

    def why():
        code.press("Backspace")  # the palette takes the focus, maybe before VS Code has asked the server
        code.type(TYPED[-1])
        code.page.wait_for_timeout(500)  # only spares another round
        code.command("spanfill: Why No Suggestion?")
        return code.notices()

    wait_for(why, lambda notices: any("manual" in notice for notice in notices))
    assert code.ghost() == ""
    code.press("Alt+Backslash")
    wait_for(code.ghost, SUGGESTED)
    accept_and_check(code, project / "second/manual.py")


@pytest.mark.parametrize("command", ["Turn On or Off for This Language", "Turn On or Off"])
def test_switching_off_and_on_needs_no_restart(code, command):
    code.open("off.py")
    servers = driving.servers_under(code.pid)
    for state in ("off", "ready"):
        code.command(f"spanfill: {command}")
        wait_for(lambda: code.status().split()[1], state)
    assert driving.servers_under(code.pid) == servers


def test_an_untitled_buffer(code):
    code.command("File: New Untitled Text File")
    code.page.locator('.monaco-editor.focused[data-uri^="untitled:"]').wait_for()
    code.type("number_of_zebras = 3\nprint(number_of_ze")
    code.press("Alt+Backslash")
    wait_for(code.ghost, lambda ghost: ghost.startswith("bras"))


def test_a_notebook_cell_knows_the_cells_above(code):
    code.page.get_by_role("treeitem", name="cells.ipynb").dblclick()
    code.page.locator(".notebook-editor .view-line", has_text="print").click()
    code.press("End")
    code.press("ArrowLeft")
    code.type("number_of_ze")
    code.press("Alt+Backslash")
    wait_for(code.ghost, lambda ghost: ghost.startswith("bras"))


def test_it_recovers_from_a_killed_engine_and_server(code, project):
    engine, (server,) = driving.engine_pid(), driving.servers_under(code.pid)
    driving.kill(server)
    wait_for(lambda: driving.servers_under(code.pid))
    code.open("killed.py")
    wait_for(code.status, lambda status: "ready" in status and "last answer" not in status)
    driving.kill(engine)
    type_at_end(code, "killed.py")
    wait_for(code.status, lambda status: "loading" in status)
    wait_for(code.ghost, SUGGESTED)
    accept_and_check(code, project / "first/killed.py")
    assert driving.engine_pid() not in (engine, None)

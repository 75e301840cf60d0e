"""The extension's own logic in real VS Code, against scripted_server.py. All tests share one window."""

import json
import shlex
import sys

import pytest

from tests.editors.driving import ROOT, wait_for
from tests.editors.vscode import vscode

pytestmark = pytest.mark.editor

FILES = {
    "chain.txt": "\nuse(old)\nMARK\n" + "\n" * 96 + "  below(old)\n",
    "jobs.txt": "\nuse(old)\nagain(old)\n",
    "dismiss.txt": "\nuse(old)\nagain(old)\n",
    "far.txt": "far \n",
    "other.txt": "first\nuse(old)\n",
    "stop.txt": "",
    "word.txt": "",
    "pause.txt": "",
    "escaped.txt": "",
    "cursors.txt": "\n\n",
    "prose.md": "Quiet words.\nMore.\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def window(tmp_path_factory, vsix, project):
    folder = tmp_path_factory.mktemp("vscode")
    server, workspace = folder / "server", folder / "one.code-workspace"
    command = shlex.join([sys.executable, str(ROOT / "tests/editors/scripted_server.py")])
    server.write_text(f"#!/bin/sh\nexec {command}\n")
    server.chmod(0o755)
    workspace.write_text(json.dumps({"folders": [{"path": str(project)}]}))
    settings = {"spanfill.serverPath": str(server), "editor.detectIndentation": False}
    with vscode(folder, vsix, workspace, settings, []) as window:
        window.open("chain.txt")
        wait_for(window.status, lambda status: "ready" in status)
        yield window


def wait_for_tab_stop(code):
    code.editor.locator(".finish-snippet-placeholder").first.wait_for(state="attached")


def test_tab_goes_from_edit_to_edit_and_each_is_one_undo(code, project):
    code.open("chain.txt")
    code.type("new")
    for drawn in (["Tab", "new"], ["Tab", "⏎ added"], ["↓ line 101: below(new) · Tab"]):
        wait_for(code.next_edit, drawn)
        code.press("Tab")
    wait_for(code.lines, lambda lines: "  below(new)" in lines)
    code.type("!")
    done = "new" + FILES["chain.txt"].replace("old", "new").replace("MARK", "  added\nMARK")
    code.wait_until_saved_as(project / "chain.txt", done.replace("below(new", "below(new!"))
    code.press("Control+z")
    code.press("Control+z")
    code.wait_until_saved_as(project / "chain.txt", done.replace("below(new", "below(old"))


def test_tab_keeps_its_jobs_and_the_second_key_does_not(code, project):
    def press_with_an_edit_showing(key, named, text):
        wait_for(code.next_edit, [named, f"new{len(text)}"])
        code.press(key)

    text = "newghost" + FILES["jobs.txt"]
    code.open("jobs.txt")
    code.type("newghost")
    wait_for(code.ghost, "ly")
    press_with_an_edit_showing("Tab", "Alt+L", text)  # takes the ghost text
    text = text.replace("ghost", "ghostly")
    press_with_an_edit_showing("Shift+Alt+ArrowDown", "Tab", text)  # adds a cursor
    press_with_an_edit_showing("Escape", "Alt+L", text)  # drops only that
    press_with_an_edit_showing("Home", "Tab", text)
    press_with_an_edit_showing("Tab", "Alt+L", text)  # indents
    press_with_an_edit_showing("Control+l", "Alt+L", " " * 4 + text)  # selects the line
    code.press("Tab")
    text = " " * 8 + text
    press_with_an_edit_showing("Alt+l", "Alt+L", text)
    text = text.replace("old", f"new{len(text)}", 1)
    press_with_an_edit_showing("Control+End", "Tab", text)
    code.type("y = ")
    wait_for(code.ghost, "f()")
    code.press("Tab")
    wait_for_tab_stop(code)
    wait_for(code.next_edit, lambda drawn: f"new{len(text + 'y = f()')}" in drawn)
    code.press("Tab")  # leaves the snippet
    code.type("!")
    code.wait_until_saved_as(project / "jobs.txt", text + "y = f()!")


def test_escape_dismisses_an_edit_for_good(code, project):
    code.open("dismiss.txt")
    code.type("new")
    wait_for(code.next_edit, ["Tab", "new"])
    code.press("Escape")
    wait_for(code.next_edit, [])
    code.type("s")
    wait_for(code.next_edit, ["Tab", "new"])
    code.press("Tab")
    code.wait_until_saved_as(project / "dismiss.txt", "news\nuse(old)\nagain(new)\n")


def test_an_edit_in_another_file(code, project):
    code.open("other.txt")
    code.open("far.txt")
    code.press("End")
    code.type("new")
    wait_for(code.next_edit, ["→ other.txt:2: use(new) · Tab"])
    code.press("Tab")
    wait_for(code.lines, ["first", "use(new)", ""])
    code.wait_until_saved_as(project / "other.txt", "first\nuse(new)\n")


def test_the_cursor_is_left_at_a_tab_stop_and_one_undo_takes_the_snippet_back(code, project):
    code.open("stop.txt")
    code.type("x = ")
    wait_for(code.ghost, "size(0, '$a{}')")
    code.press("Tab")
    wait_for_tab_stop(code)
    code.press("Control+z")
    code.wait_until_saved_as(project / "stop.txt", "x = ")


def test_a_word_of_a_snippet_is_accepted_and_the_stop_stays(code, project):
    code.open("word.txt")
    code.type("x = ")
    wait_for(code.ghost, "size(0, '$a{}')")
    code.press("Control+ArrowRight")
    wait_for(code.ghost, "(0, '$a{}')")
    code.press("Tab")
    wait_for_tab_stop(code)
    code.type("7")
    code.press("Tab")
    code.type("!")
    code.wait_until_saved_as(project / "word.txt", "x = size(70, '$a{}')!")


def test_each_of_several_cursors_gets_the_suggestion_and_its_stop(code, project):
    code.open("cursors.txt")
    code.command("Add Cursor Below")
    code.type("y = ")
    wait_for(code.ghost, "f()f()")
    code.press("Tab")
    wait_for_tab_stop(code)
    code.type("7")
    code.wait_until_saved_as(project / "cursors.txt", "y = f(7)\ny = f(7)\n")


def test_a_better_suggestion_from_a_pause_takes_the_place_of_the_first(code):
    code.open("pause.txt")
    code.type("z = ")
    wait_for(code.ghost, "who")
    code.press("Control+s")
    wait_for(code.ghost, "whole line")
    code.press("Tab")
    wait_for(code.lines, ["z = whole line"])


def test_a_better_suggestion_does_not_bring_back_a_dismissed_one(code):
    code.open("escaped.txt")
    code.type("z = ")
    wait_for(code.ghost, "who")
    code.press("Escape")
    wait_for(code.ghost, "")
    code.press("Control+s")
    wait_for(code.status, lambda status: "improved escaped.txt" in status)
    code.press("Alt+Backslash")
    wait_for(code.ghost, "request 1")


def test_a_rewrite_is_shown_first_and_never_applied_to_a_file_edited_meanwhile(code, project):
    def rewrite(instruction):
        code.open("prose.md")
        code.press("Control+Home")
        code.press("Shift+End")
        code.command("spanfill: Rewrite Selection")
        code.fill_in("How should the selected lines change?", instruction)

    rewrite("whisper")
    code.wait_for_notice("no model can chat")
    rewrite("shout")
    code.page.locator(".monaco-diff-editor .char-insert").first.wait_for(state="attached")
    code.page.locator(".quick-input-list .label-name", has_text="Apply").wait_for()
    code.open("prose.md")
    code.press("Control+Home")
    code.type("Edited.\n")
    code.pick("Apply")
    code.wait_for_notice("the file has changed")
    code.open("prose.md")
    code.wait_until_saved_as(project / "prose.md", "Edited.\n" + FILES["prose.md"])
    rewrite("shout")
    code.answer_preview("Apply", "Rewrite: shout")
    code.wait_until_saved_as(project / "prose.md", "EDITED.\n" + FILES["prose.md"])

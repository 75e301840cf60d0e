"""The plugin's own logic in a real Neovim, against a server whose answers the test times and words."""

import re
from pathlib import Path

import pytest

from tests.editors.driving import ROOT, wait_for
from tests.editors.neovim import neovim

pytestmark = pytest.mark.editor
INVOKED, AUTOMATIC = 1, 2


@pytest.fixture
def nvim(tmp_path):
    with neovim(tmp_path, Path(__file__).with_name("paused_server.lua").read_text()) as nvim:
        nvim.open(tmp_path / "a.txt", "\n")
        yield nvim


def press_until_asked(nvim, keys):
    before = nvim.lua("return #requests")
    nvim.press(keys)
    wait_for(lambda: nvim.lua("return #requests") > before)
    return nvim.lua("return requests[#requests].params.context.triggerKind")


def suggest(nvim, keys, *texts):
    press_until_asked(nvim, keys)
    nvim.lua("answer(...)", *texts)
    assert nvim.ghost() == texts[0].replace("\r", "")


def sent(nvim, method):
    return [note.get("params") for note in nvim.lua("return notifications") if note["method"] == method]


def test_words_and_lines_are_accepted_and_the_rest_stays(nvim):
    suggest(nvim, "i🐍é = ", "größe(1,\n  2,\n  3)")
    for key, rest in [("<M-Right>", "(1,\n  2,\n  3)"), ("<M-Down>", "\n  2,\n  3)"), ("<M-Down>", "\n  3)")]:
        nvim.press(key)
        wait_for(nvim.ghost, rest)
    nvim.press("<Tab>")
    wait_for(nvim.text, "🐍é = größe(1,\n  2,\n  3)\n")
    assert len(sent(nvim, "workspace/executeCommand")) == 1


def test_text_after_the_cursor_and_line_endings_are_kept(nvim, tmp_path):
    nvim.open(tmp_path / "windows.txt", "f()\r\n")
    suggest(nvim, "$i", "a,\r\n  b")
    nvim.press("<Tab>")
    wait_for(nvim.ghost, "")
    nvim.press("!")
    assert nvim.saved() == "f(a,\r\n  b!)\r\n"


@pytest.mark.parametrize("in_one_burst", [False, True])
@pytest.mark.parametrize(("key", "result"), [("a", "total\n"), ("x", "totx\t\n")])
def test_a_suggestion_never_outlives_its_text(nvim, key, result, in_one_burst):
    suggest(nvim, "itot", "al")
    if in_one_burst:
        nvim.press(key + "<Tab>")
    else:
        nvim.press(key)
        wait_for(nvim.ghost, "l" if key == "a" else "")
        nvim.press("<Tab>")
    wait_for(nvim.text, result)


def test_neovims_own_accept_function_is_safe_too(nvim):
    suggest(nvim, "itot", "al")
    nvim.press("a")
    wait_for(nvim.ghost, "l")
    assert nvim.lua("return vim.lsp.inline_completion.get()")
    wait_for(nvim.text, "total\n")


def test_a_late_answer_is_dropped_and_its_request_cancelled(nvim):
    press_until_asked(nvim, "itot")
    press_until_asked(nvim, "x")
    assert len(sent(nvim, "$/cancelRequest")) == 1
    nvim.lua("table.remove(requests); answer('al')")
    assert nvim.ghost() == ""


@pytest.mark.parametrize(("key", "back"), [("<C-]>", ""), ("<Esc>", "a"), ("<C-c>", "a")])
def test_tab_is_the_users_again_once_the_suggestion_is_gone(nvim, key, back):
    nvim.api.command("inoremap <buffer> <Tab> mine")
    suggest(nvim, "itot", "al")
    nvim.press(key)
    wait_for(nvim.ghost, "")
    nvim.press(back + "<Tab>")
    wait_for(nvim.text, "totmine\n")


def test_cycling_asks_for_more_candidates(nvim):
    suggest(nvim, "ix = ", "one")
    assert press_until_asked(nvim, "<M-]>") == INVOKED
    nvim.lua("answer('one', 'two more', 'more')")
    assert nvim.ghost() == "two more"
    nvim.press("<M-]>")
    wait_for(nvim.ghost, "more")
    nvim.press("<Tab>")
    wait_for(nvim.text, "x = more\n")


def test_the_trigger_key_invokes_once(nvim):
    assert [press_until_asked(nvim, keys) for keys in ("i", "<M-\\>", "x")] == [AUTOMATIC, INVOKED, AUTOMATIC]
    assert sent(nvim, "spanfill/cursor")[0]["position"] == {"line": 0, "character": 0}


def test_keys_can_be_changed_and_undo_takes_back_only_the_suggestion(nvim):
    nvim.api.vars["spanfill_keys"] = {"accept": "<C-y>", "dismiss": False}
    suggest(nvim, "itot", "al")
    assert nvim.api.funcs.maparg("<Tab>", "i", False, True)["buffer"] == 0
    nvim.press("<C-y>")
    wait_for(nvim.text, "total\n")
    nvim.press("<Esc>u")
    wait_for(nvim.text, "tot\n")


def test_commands_change_settings_live_and_for_a_restart(nvim):
    assert nvim.lua("return initialization.initializationOptions") == {"effort": "high"}
    for command in ("toggle text", "disable lua", "model a folder", "toggle"):
        nvim.api.command(f"Spanfill {command}")
    assert nvim.statusline() == "spanfill off"
    nvim.api.command("Spanfill toggle text")
    settings = {"effort": "high", "disabled_languages": ["lua"], "model": "a folder", "enabled": False}
    assert sent(nvim, "workspace/didChangeConfiguration")[-1] == {"settings": {"spanfill": settings}}
    nvim.api.command("Spanfill restart")
    wait_for(lambda: nvim.lua("return initialization.initializationOptions"), settings)
    nvim.wait_until_attached()
    suggest(nvim, "itot", "al")


def test_a_mistyped_command_lists_the_real_ones_and_the_help_covers_them(nvim):
    nvim.api.command("Spanfill wy")
    assert "why" in nvim.notices()
    assert nvim.api.funcs.getcompletion("Spanfill model modernbert-b", "cmdline") == ["modernbert-base"]
    help_text = (ROOT / "editors/nvim/doc/spanfill.txt").read_text()
    for name in nvim.api.funcs.getcompletion("Spanfill ", "cmdline"):
        assert f"Spanfill {name}" in help_text
    for tag in re.findall(r"\*(\S+)\*$", help_text, re.MULTILINE):
        nvim.api.command(f"help {tag}")
        assert f"*{tag}*" in nvim.api.current.line


def test_a_missing_server_is_reported(tmp_path):
    init = "vim.lsp.config('spanfill', { cmd = { 'no-such-program' } }); vim.lsp.enable('spanfill')"
    with neovim(tmp_path, init) as nvim:
        nvim.api.command(f"edit {tmp_path}/a.py")
        wait_for(lambda: "`no-such-program` was not found" in nvim.notices())
        assert "ERROR `no-such-program` was not found" in nvim.health()


def test_what_is_typed_before_the_server_attaches_gets_a_suggestion(nvim):
    nvim.lua("vim.lsp.enable('spanfill', false)")
    wait_for(lambda: nvim.lua("return #vim.lsp.get_clients()"), 0)
    nvim.press("itot")
    wait_for(nvim.text, "tot\n")
    nvim.lua("vim.lsp.enable('spanfill')")
    wait_for(lambda: nvim.lua("return #requests"), 1)
    nvim.lua("answer('al')")
    assert nvim.ghost() == "al"

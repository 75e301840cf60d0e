"""The next edit in a real Neovim, against a server whose answers the test times and words."""

import pytest

from tests.editors.driving import wait_for
from tests.editors.neovim import paused_neovim

pytestmark = pytest.mark.editor
CHANGED = "new = 1\n    🐍(old)\nold\n"


@pytest.fixture
def nvim(tmp_path):
    with paused_neovim(tmp_path) as nvim:
        nvim.lua("holds_next_edits = true")
        nvim.open(tmp_path / "b.txt", CHANGED.replace("new", "old"))
        yield nvim


def press_until_asked(nvim, keys):
    nvim.press(keys)
    latest = "local last = edit_requests[#edit_requests]; return last and last.params.textDocument.version"
    version = "return vim.lsp.util.buf_versions[vim.fn.bufnr()]"
    wait_for(lambda: nvim.lua(latest) == nvim.lua(version))


def offer(nvim, keys, *edit):
    press_until_asked(nvim, keys)
    nvim.lua("offer_edit(...)", *(edit or (1, 7, 10, "new")))


@pytest.mark.parametrize("keys", ["cwnew", "cwnew<Esc>"])
def test_tab_jumps_and_applies_and_each_edit_is_one_undo(nvim, keys):
    offer(nvim, keys)
    assert nvim.next_edit() == {2: "new <Tab>"}
    assert nvim.sent("textDocument/didShowInlineEdit")[0]["item"]["command"]["arguments"]
    press_until_asked(nvim, "<Tab><Tab>")  # the second is too early for the next edit
    assert nvim.text() == "new = 1\n    🐍(new)\nold\n"
    assert nvim.api.current.window.cursor == (2, 11 if "Esc" in keys else 12)
    assert nvim.sent("workspace/executeCommand")[0]["command"] == "spanfill.acceptedEdit"
    nvim.lua("offer_edit(2, 0, 3, 'new')")
    nvim.press("<Tab>")
    wait_for(nvim.text, CHANGED.replace("old", "new"))
    for undone in (CHANGED.replace("old", "new", 1), CHANGED):
        nvim.press("<C-\\><C-n>u")
        wait_for(nvim.text, undone)


@pytest.mark.parametrize(("keys", "dismiss"), [("cwnew", "<C-]>"), ("cwnew", "<Esc><Esc>")])
def test_a_dismissal_is_reported_and_the_keys_go_back(nvim, keys, dismiss):
    nvim.api.command("nnoremap <buffer> <Tab> Imine<Esc>")
    offer(nvim, keys)
    nvim.press(dismiss)
    wait_for(nvim.next_edit, {})
    assert nvim.sent("spanfill/dismissEdit") == [{"id": nvim.lua("return #edit_requests")}]
    nvim.press("<Esc><Tab>")
    wait_for(nvim.text, "mine" + CHANGED)


def test_leaving_insert_mode_keeps_the_edit(nvim):
    offer(nvim, "cwnew")
    nvim.press("<Esc>")
    wait_for(nvim.api.funcs.mode, "n")
    assert nvim.lua("return require('spanfill').accept()")
    wait_for(nvim.text, CHANGED.replace("old", "new", 1))


@pytest.mark.parametrize(
    ("keys", "first_line"),
    [
        ("cwnew<Home>", "\tnew = 1"),
        ("cw<Cmd>lua vim.snippet.expand('$1($2)')<CR>new", "new(!) = 1"),
        ("cwn<Cmd>call complete(1, ['new', 'next'])<CR>", "new\t = 1"),
    ],
    ids=["indentation", "snippet", "menu"],
)
@pytest.mark.parametrize("key", ["<Tab>", "<M-l>"])
def test_tab_keeps_its_jobs_and_the_second_key_does_not(nvim, keys, first_line, key):
    offer(nvim, keys)
    assert nvim.next_edit() == {2: "new <M-l>"}
    nvim.press(key + "!" * ("snippet" in keys and key == "<Tab>"))
    lines = [first_line, "    🐍(old)"] if key == "<Tab>" else ["    🐍(new)"]
    wait_for(nvim.text, lambda text: set(lines) <= set(text.splitlines()))


def test_ghost_text_has_the_first_call_on_tab(nvim):
    offer(nvim, "cwnew")
    wait_for(lambda: nvim.lua("return #requests > 0 and requests[#requests].params.position.character"), 3)
    nvim.lua("answer('er')")
    assert nvim.next_edit() == {2: "new <M-l>"}
    nvim.press("<Tab>")
    wait_for(nvim.text, CHANGED.replace("new", "newer"))


def test_an_edit_never_outlives_its_text(nvim):
    offer(nvim, "cwnew")
    nvim.press("x<Tab>")
    wait_for(nvim.text, CHANGED.replace("new", "newx\t"))
    press_until_asked(nvim, "")
    nvim.lua("vim.fn.append(0, 'above'); offer_edit(1, 0, 3, 'late')")
    assert nvim.next_edit() == {}


def test_a_place_out_of_sight_gets_a_pointer_until_it_is_scrolled_to(nvim, tmp_path):
    nvim.open(tmp_path / "long.txt", "old\n" + "\n" * 98 + "  use(old)\n")
    offer(nvim, "cwnew<Esc>", 99, 6, 9, "new")
    assert nvim.next_edit()[1] == "↓ line 100: use(oldnew) <Tab>"
    nvim.press("G")
    wait_for(nvim.next_edit, {100: "new <Tab>"})
    nvim.press("gg<Tab>")
    wait_for(lambda: nvim.api.current.line, "  use(new)")


@pytest.mark.parametrize("keys", ["cwnew", "cwnew<Esc>"])
def test_an_edit_in_another_file(nvim, tmp_path, keys):
    nvim.open(tmp_path / "c.txt", "old\n")
    offer(nvim, keys, 1, 7, 10, "new", "b.txt")
    assert nvim.next_edit() == {1: "→ b.txt:2: 🐍(oldnew) <Tab>"}
    press_until_asked(nvim, "<Tab>")
    assert nvim.text() == "old = 1\n    🐍(new)\nold\n"
    nvim.press("<C-\\><C-n>u")
    wait_for(nvim.text, CHANGED.replace("new", "old"))
    assert nvim.api.funcs.getbufline("c.txt", 1, "$") == ["new"]


def test_an_edit_for_another_file_that_has_changed_is_not_applied(nvim, tmp_path):
    nvim.open(tmp_path / "c.txt", "old\n")
    offer(nvim, "cwnew", 1, 7, 10, "new", "b.txt")
    nvim.api.funcs.appendbufline("b.txt", 0, "above")
    nvim.press("<Tab>")
    wait_for(nvim.text, "new\t\n")


@pytest.mark.parametrize(
    ("edit", "row"),
    [((0, 0, 0, "add\n"), 0), ((2, 0, 0, "add\r\n"), 2), ((2, 3, 3, "\nadd"), 3), ((3, 0, 0, "add\n"), 3)],
)
def test_a_whole_new_line(nvim, edit, row):
    offer(nvim, "cwnew<Esc>", *edit)
    assert nvim.next_edit() == ({row: "add <Tab>"} if row else {1: "↑ line 1: add <Tab>"})
    nvim.press("<Tab>")
    lines = CHANGED.splitlines()
    wait_for(lambda: nvim.api.current.buffer[:], [*lines[:row], "add", *lines[row:]])

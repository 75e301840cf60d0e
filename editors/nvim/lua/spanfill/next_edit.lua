--- Asks for the next edit when the text has changed, and applies or dismisses it.
local keys = require("spanfill.keys")
local marks = require("spanfill.next_edit_marks")
local server = require("spanfill.server")

local M = {}

local PAUSE_MS = 300 -- chosen to be longer than Neovim's 200 ms, so that a completion is asked for first

---@class spanfill.NextEdit
---@field buffer integer the one to change
---@field version integer
---@field line string as it was when the edit came
---@field row integer rows and byte columns count from 0
---@field start integer
---@field stop integer
---@field text string without a line break
---@field is_new_line boolean whether `text` is a whole line, to go above `row`
---@field command? lsp.Command

--- The latest request.
---@class spanfill.EditRequest
---@field client vim.lsp.Client
---@field buffer integer the one that the user is in
---@field version integer
---@field pending? integer the request's id, until it is answered
---@field edit? spanfill.NextEdit
local asked ---@type spanfill.EditRequest?
local landing ---@type integer[]? where the last edit left the cursor
local timer = assert(vim.uv.new_timer())
local versions = vim.lsp.util.buf_versions

local function line_of(buffer, row)
  return vim.api.nvim_buf_get_lines(buffer, row, row + 1, false)[1] or ""
end

local function place()
  local buffer = vim.api.nvim_get_current_buf()
  return { buffer, versions[buffer], vim.api.nvim_win_get_cursor(0) }
end

--- Whether the user has done nothing since accepting an edit.
function M.has_just_landed()
  return vim.deep_equal(landing, place())
end

local function is_current()
  return asked ~= nil and asked.buffer == vim.api.nvim_get_current_buf() and asked.version == versions[asked.buffer]
end

--- The edit on offer, if both buffers are as they were.
local function offered()
  local edit = is_current() and asked.edit
  local is_intact = edit and vim.api.nvim_buf_is_loaded(edit.buffer) and versions[edit.buffer] == edit.version
  return is_intact and line_of(edit.buffer, edit.row) == edit.line and vim.bo[edit.buffer].modifiable and edit or nil
end

local function tab_has_a_job()
  local cmp, blink, luasnip = package.loaded.cmp, package.loaded["blink.cmp"], package.loaded.luasnip
  if not vim.startswith(vim.fn.mode(), "i") then
    return vim.fn.mode() ~= "n"
  end
  local is_indenting = not vim.api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1):find("%S")
  return (is_indenting and not M.has_just_landed())
    or vim.fn.pumvisible() == 1
    or vim.snippet.active({ direction = 1 })
    or (cmp and cmp.visible())
    or (blink and blink.is_menu_visible())
    or (luasnip and luasnip.locally_jumpable(1))
end

--- While the edit after an accepted one is on its way, a hasty Tab must not end up in the code.
local function is_awaited()
  return is_current() and asked.pending ~= nil and M.has_just_landed()
end

function M.is_showing()
  return offered() ~= nil
end

--- Whether the key that it shares with other jobs is the next edit's now.
function M.takes_tab()
  return (M.is_showing() or is_awaited()) and not tab_has_a_job()
end

local function on_tab()
  if not M.takes_tab() then
    return false
  end
  M.accept()
end

local function redraw()
  local edit, chosen = offered(), keys.chosen()
  marks.draw(edit, M.takes_tab() and not keys.is_borrowed_by("ghost") and chosen.accept or chosen.accept_edit)
  keys.borrow("next_edit", (edit or is_awaited()) and {
    i = { accept = on_tab, accept_edit = M.accept, dismiss = M.dismiss },
    n = { accept = on_tab, accept_edit = M.accept, dismiss_edit = M.dismiss },
  } or nil)
end

function M.refresh()
  if asked then
    redraw()
  end
end

--- Takes the edit off the screen. Unlike `dismiss`, it may be offered again.
function M.forget()
  timer:stop()
  if asked and asked.pending and asked.client.requests[asked.pending] then
    asked.client:cancel_request(asked.pending)
  end
  asked = nil
  redraw()
end

---@return spanfill.NextEdit?
local function from_answer(answer, client)
  local buffer = vim.uri_to_bufnr(answer.textDocument.uri)
  if not client.attached_buffers[buffer] then
    return nil
  end
  local row = answer.range.start.line
  local function column_of(position)
    return vim.str_byteindex(line_of(buffer, row), client.offset_encoding, position.character, false)
  end
  local start, stop, text = column_of(answer.range.start), column_of(answer.range["end"]), answer.text:gsub("\r\n?", "\n")
  local above, below = text:match("^([^\n]*)\n$"), text:match("^\n([^\n]*)$")
  local is_new_line = (above and stop == 0) or (below and start == #line_of(buffer, row))
  if answer.range["end"].line ~= row or (text:find("\n") and not is_new_line) then
    return nil -- what cannot be shown is not offered
  elseif is_new_line and not (above and stop == 0) then
    row = row + 1
  end
  return {
    buffer = buffer,
    version = answer.textDocument.version,
    line = line_of(buffer, row),
    row = row,
    start = is_new_line and 0 or start,
    stop = is_new_line and 0 or stop,
    text = above or below or text,
    is_new_line = is_new_line or false,
    command = answer.command,
  }
end

local function ask()
  local buffer = vim.api.nvim_get_current_buf()
  local client = server.clients(buffer)[1]
  if not client or is_current() or vim.tbl_get(client.settings, "spanfill", "next_edit") == false then
    return
  end
  local this = { client = client, buffer = buffer, version = versions[buffer] }
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  params.textDocument.version, params.otherFiles = this.version, true
  asked = this
  local _, id = client:request("textDocument/copilotInlineEdit", params, function(_, result)
    this.pending = nil
    if asked == this then
      this.edit = result and result.edits[1] and from_answer(result.edits[1], client)
      redraw()
      if offered() then
        client:notify("textDocument/didShowInlineEdit", { item = { command = this.edit.command } })
      end
    end
  end, buffer)
  this.pending = id
  redraw()
end

local function go_to(buffer)
  vim.cmd("normal! m'") -- CTRL-O leads back
  local window = buffer == vim.api.nvim_get_current_buf() and 0 or vim.fn.bufwinid(buffer)
  if window == -1 then
    vim.cmd((vim.wo.winfixbuf and "sbuffer " or "hide buffer ") .. buffer)
  else
    vim.api.nvim_set_current_win(window)
  end
end

local function start_undo_step()
  vim.go.undolevels = vim.go.undolevels
end

function M.accept()
  local edit, client = offered(), asked and asked.client
  if not edit then
    return false
  end
  M.forget()
  go_to(edit.buffer)
  if vim.api.nvim_get_current_buf() ~= edit.buffer or line_of(edit.buffer, edit.row) ~= edit.line then
    return true -- an autocommand has stepped in
  end
  start_undo_step()
  if edit.is_new_line then
    vim.api.nvim_buf_set_lines(0, edit.row, edit.row, false, { edit.text })
  else
    vim.api.nvim_buf_set_text(0, edit.row, edit.start, edit.row, edit.stop, { edit.text })
  end
  start_undo_step()
  if vim.fn.foldclosed(edit.row + 1) ~= -1 then
    vim.cmd(edit.row + 1 .. "foldopen!")
  end
  local last = vim.fn.mode() == "n" and #edit.text > 0 and 1 or 0 -- Normal mode's cursor is on a character
  vim.api.nvim_win_set_cursor(0, { edit.row + 1, edit.start + #edit.text - last })
  landing = place()
  if edit.command then
    client:exec_cmd(edit.command, { bufnr = edit.buffer })
  end
  ask()
  return true
end

function M.dismiss()
  local edit = offered()
  if edit and edit.command then
    asked.client:notify("spanfill/dismissEdit", { id = edit.command.arguments[1] })
  end
  M.forget()
  return edit ~= nil
end

function M.attach(buffer)
  local group = vim.api.nvim_create_augroup("spanfill.next_edit." .. buffer, {})
  local function on(events, callback)
    vim.api.nvim_create_autocmd(events, { group = group, buffer = buffer, callback = callback })
  end
  local seen = versions[buffer]
  on({ "TextChanged", "TextChangedI", "TextChangedP" }, function()
    local is_news = seen ~= versions[buffer] and not is_current() -- these also fire for no change
    seen = versions[buffer]
    if is_news then
      M.forget()
      timer:start(PAUSE_MS, 0, vim.schedule_wrap(ask))
    end
  end)
  on({ "CursorMoved", "CursorMovedI", "ModeChanged", "WinEnter" }, M.refresh)
  on({ "BufLeave", "BufUnload" }, function()
    if buffer == vim.api.nvim_get_current_buf() then
      M.forget()
    end
  end)
  on("LspDetach", function(event)
    if asked and asked.client.id == event.data.client_id then
      M.forget()
    end
  end)
end

local group = vim.api.nvim_create_augroup("spanfill.next_edit", {})
vim.api.nvim_create_autocmd("WinScrolled", { group = group, callback = M.refresh })

return M

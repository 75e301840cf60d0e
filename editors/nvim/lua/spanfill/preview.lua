--- Shows an unsafe edit as a diff, and applies it only when the user agrees.
local M = {}

local COMMAND = "spanfill.preview"
local CONTEXT_LINES = 3

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
end

local function diff(buffer, edits, encoding)
  local scratch = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(scratch, 0, -1, true, vim.api.nvim_buf_get_lines(buffer, 0, -1, true))
  vim.lsp.util.apply_text_edits(vim.deepcopy(edits), scratch, encoding)
  local unified = vim.text.diff(text_of(buffer), text_of(scratch), { ctxlen = CONTEXT_LINES })
  vim.api.nvim_buf_delete(scratch, { force = true })
  return vim.split(unified, "\n", { trimempty = true })
end

local function open(title, lines)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.bo[buffer].filetype, vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "diff", "wipe", false
  local window = vim.api.nvim_open_win(buffer, true, {
    relative = "editor",
    row = 1,
    col = 1,
    width = math.max(1, vim.o.columns - 4),
    height = 1,
    style = "minimal",
    border = "rounded",
    title = " " .. title .. " ",
    footer = " <CR> applies, q discards ",
  })
  vim.wo[window].wrap = true
  local height = math.min(vim.api.nvim_win_text_height(window, {}).all, vim.o.lines - 6)
  vim.api.nvim_win_set_height(window, math.max(1, height))
  return buffer, window
end

function M.is_stale(buffer, version)
  local stale = not vim.api.nvim_buf_is_loaded(buffer) or vim.lsp.util.buf_versions[buffer] ~= version
  if stale then
    vim.notify("spanfill: the buffer has changed, so the edit was not applied", vim.log.levels.WARN)
  end
  return stale
end

---@param change lsp.TextDocumentEdit
function M.show(client, title, change)
  local encoding = client.offset_encoding
  local target, version = vim.uri_to_bufnr(change.textDocument.uri), change.textDocument.version
  if M.is_stale(target, version) then
    return
  end
  local edits = vim.tbl_map(function(edit) -- without the annotation, or Neovim would ask a second time
    return { range = edit.range, newText = edit.newText }
  end, change.edits)
  local lines = diff(target, edits, encoding)
  if #lines == 0 then
    return vim.notify("spanfill: the model would write the same")
  end
  vim.cmd.stopinsert()
  vim.cmd("normal! \27") -- `gra` leaves Visual mode on
  local buffer, window = open(title, lines)
  local function close()
    if vim.api.nvim_win_is_valid(window) then
      vim.api.nvim_win_close(window, true)
    end
  end
  vim.keymap.set("n", "<CR>", function()
    close()
    if not M.is_stale(target, version) then
      vim.lsp.util.apply_text_edits(edits, target, encoding)
    end
  end, { buffer = buffer })
  for _, key in ipairs({ "q", "<Esc>" }) do
    vim.keymap.set("n", key, close, { buffer = buffer, nowait = true })
  end
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buffer, callback = vim.schedule_wrap(close) })
end

--- Covers every way to a code action, `gra` too. The server prefers only safe fixes.
---@param client vim.lsp.Client
function M.attach(client)
  if client.commands[COMMAND] then
    return
  end
  client.commands = vim.tbl_extend("force", client.commands, {
    [COMMAND] = function(command) M.show(client, command.title, command.arguments[1]) end,
  })
  local send = client.request
  client.request = function(self, method, params, handler, buffer)
    if method ~= "codeAction/resolve" or not handler then
      return send(self, method, params, handler, buffer)
    end
    return send(self, method, params, function(failure, action, ...)
      local changes = action and not action.isPreferred and vim.tbl_get(action, "edit", "documentChanges")
      if changes then
        action.edit, action.command = nil, { title = action.title, command = COMMAND, arguments = changes }
      end
      return handler(failure, action, ...)
    end, buffer)
  end
end

return M

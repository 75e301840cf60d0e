--- Draws a next edit: in place, and as a pointer at the cursor's line while that place is out of sight.
local M = {}

local QUOTED_CHARACTERS = 24 -- either side of the change, in a pointer
local namespace = vim.api.nvim_create_namespace("spanfill.next_edit")
local marked = {} ---@type integer[] buffers

local function define_highlights() -- at each drawing, since a colour scheme clears them
  for name, link in pairs({ SpanfillEditOld = "DiffDelete", SpanfillEditNew = "DiffAdd", SpanfillEditHint = "Comment" }) do
    vim.api.nvim_set_hl(0, name, { link = link, default = true })
  end
end

local function mark(buffer, row, column, options)
  table.insert(marked, buffer)
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, column, options)
end

--- A new line hangs under the one before it. Neovim does not scroll to show one above the first.
local function is_in_sight(edit)
  local line_number = edit.is_new_line and edit.row or edit.row + 1
  local top, bottom = vim.fn.line("w0"), vim.fn.line("w$") -- these also bring screenpos() up to date
  return edit.buffer == vim.api.nvim_get_current_buf()
    and line_number >= top
    and vim.fn.foldclosed(line_number) == -1
    and vim.fn.screenpos(0, line_number, edit.start + 1).row > 0
    and not (edit.is_new_line and line_number == bottom and bottom < vim.fn.line("$"))
end

local function draw_in_place(edit, hint)
  local new = { edit.text, "SpanfillEditNew" }
  if not edit.is_new_line then
    mark(edit.buffer, edit.row, edit.start, { end_col = edit.stop, hl_group = "SpanfillEditOld" })
    mark(edit.buffer, edit.row, edit.stop, { virt_text = { new }, virt_text_pos = "inline" })
    mark(edit.buffer, edit.row, #edit.line, { virt_text = { hint } })
  elseif edit.row > 0 then
    mark(edit.buffer, edit.row - 1, 0, { virt_lines = { { new, hint } } })
  end
end

local function draw_pointer(edit, hint)
  local buffer, row = vim.api.nvim_get_current_buf(), vim.fn.line(".") - 1
  local where = (edit.row <= row and "↑ line " or "↓ line ") .. edit.row + 1
  if edit.buffer ~= buffer then
    where = ("→ %s:%d"):format(vim.fs.basename(vim.api.nvim_buf_get_name(edit.buffer)), edit.row + 1)
  end
  local line = edit.is_new_line and "" or edit.line
  local before = line:sub(1, edit.start):gsub("^%s+", "")
  local hidden = vim.fn.strchars(before) - QUOTED_CHARACTERS
  mark(buffer, row, 0, {
    virt_text = {
      { where .. ": " .. (hidden > 0 and "…" .. vim.fn.strcharpart(before, hidden) or before), "SpanfillEditHint" },
      { line:sub(edit.start + 1, edit.stop), "SpanfillEditOld" },
      { edit.is_new_line and vim.trim(edit.text) or edit.text, "SpanfillEditNew" },
      { vim.fn.strcharpart(line:sub(edit.stop + 1), 0, QUOTED_CHARACTERS), "SpanfillEditHint" },
      hint,
    },
  })
end

---@param edit? spanfill.NextEdit nil to clear
---@param key? string|false the one that applies it
function M.draw(edit, key)
  for _, buffer in ipairs(marked) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
    end
  end
  marked = {}
  if edit then
    define_highlights()
    local hint = { key and " " .. key or "", "SpanfillEditHint" }
    draw_in_place(edit, hint)
    if not is_in_sight(edit) then
      draw_pointer(edit, hint)
    end
  end
end

return M

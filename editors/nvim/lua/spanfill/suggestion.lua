--- Holds the server's candidates against the buffer, so that typing along one shortens it and anything
--- else drops it. Rows and byte columns count from 0.
local M = {}

---@class spanfill.Place
---@field row integer
---@field column integer
---@field line string
---@field line_count integer

---@class spanfill.Candidate
---@field text string what to insert at the place
---@field replaces integer how many bytes after the place it replaces
---@field command? lsp.Command

---@return spanfill.Place
function M.here()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line, line_count = vim.api.nvim_get_current_line(), vim.api.nvim_buf_line_count(0)
  return { row = row - 1, column = column, line = line, line_count = line_count }
end

---@param items lsp.InlineCompletionItem[] asked for at `place`
---@return spanfill.Candidate[]
function M.from_items(items, place, encoding)
  local function column_of(position)
    return position and vim.str_byteindex(place.line, encoding, position.character, false) or place.column
  end
  local candidates = {}
  for _, item in ipairs(items) do
    local range = item.range or {}
    local text = item.insertText:gsub("\r\n?", "\n") -- a buffer's lines hold no line endings
    local typed = place.line:sub(column_of(range.start) + 1, place.column)
    if vim.startswith(text, typed) then
      local replaces = math.max(0, column_of(range["end"]) - place.column)
      table.insert(candidates, { text = text:sub(#typed + 1), replaces = replaces, command = item.command })
    end
  end
  return candidates
end

---@return lsp.InlineCompletionItem
function M.to_item(candidate, place, encoding)
  local function position(column)
    return { line = place.row, character = vim.str_utfindex(place.line, encoding, column, false) }
  end
  local range = { start = position(place.column), ["end"] = position(place.column + candidate.replaces) }
  return { insertText = candidate.text, range = range, command = candidate.command }
end

--- The text between two places, if inserting it is all that has happened to their lines.
---@return string?
local function typed_between(old, new)
  local added_lines = new.row - old.row
  if added_lines < 0 or new.line_count - old.line_count ~= added_lines then
    return nil
  end
  local lines = table.concat(vim.api.nvim_buf_get_lines(0, old.row, new.row + 1, true), "\n")
  local before, after = old.line:sub(1, old.column), old.line:sub(old.column + 1)
  local fits = #lines >= #old.line and vim.startswith(lines, before) and new.line:sub(new.column + 1) == after
  return fits and lines:sub(#before + 1, #lines - #after) or nil
end

--- What is left of the candidates for `old`, now that the cursor is at `new`.
---@return spanfill.Candidate[]
function M.remaining(candidates, old, new)
  local typed = #candidates > 0 and typed_between(old, new)
  local left = {}
  for _, candidate in ipairs(typed and candidates or {}) do
    if #candidate.text > #typed and vim.startswith(candidate.text, typed) then
      table.insert(left, vim.tbl_extend("force", candidate, { text = candidate.text:sub(#typed + 1) }))
    end
  end
  return left
end

---@param amount "all"|"line"|"word"
function M.first(amount, text)
  if amount == "word" then
    local word = "[%w_\128-\255]"
    return text:match("^%s*" .. word .. "+") or text:match("^%s*[^%s%w_\128-\255]+") or text
  end
  return amount == "line" and text:match("^%s*[^\n]*") or text
end

return M

--- Holds the server's candidates against the buffer, so that typing along one shortens it and anything
--- else drops it. Rows and byte columns count from 0.
local M = {}

local CLOSERS = "^[%)%]}>\"'` ]*$" -- what a plugin for pairs may put after the cursor

---@class spanfill.Place
---@field row integer
---@field column integer
---@field line string
---@field line_count integer

---@class spanfill.Candidate
---@field text string what to insert at the place
---@field replaces integer how many bytes after the place it replaces
---@field tail integer how many of its last bytes come after its tab stop
---@field command? lsp.Command

---@return spanfill.Place
function M.here()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line, line_count = vim.api.nvim_get_current_line(), vim.api.nvim_buf_line_count(0)
  return { row = row - 1, column = column, line = line, line_count = line_count }
end

--- The text, and the length of what follows its first tab stop. The server's snippets have no placeholders.
---@param insert_text string|lsp.StringValue
local function unpack_snippet(insert_text)
  if type(insert_text) == "string" then
    return insert_text, 0
  end
  local text, stop, rest = "", nil, insert_text.value
  while rest ~= "" do
    local tab_stop = rest:match("^%$%d") or rest:match("^%${%d}")
    local piece = tab_stop or rest:match("^\\.") or rest:match("^.[^\\$]*")
    if tab_stop then
      stop = stop or #text
    else
      text = text .. piece:gsub("^\\", "")
    end
    rest = rest:sub(#piece + 1)
  end
  return text, #text - (stop or #text)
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
    local text, tail = unpack_snippet(item.insertText)
    text = text:gsub("\r\n?", "\n") -- a buffer's lines hold no line endings
    local typed = place.line:sub(column_of(range.start) + 1, place.column)
    if vim.startswith(text, typed) then
      local replaces = math.max(0, column_of(range["end"]) - place.column)
      table.insert(candidates, { text = text:sub(#typed + 1), replaces = replaces, tail = tail, command = item.command })
    end
  end
  return candidates
end

--- For Neovim to draw. It draws over a range's text, so such an item takes in the rest of the line.
---@return lsp.InlineCompletionItem
function M.to_item(candidate, place, encoding)
  local function position(column)
    return { line = place.row, character = vim.str_utfindex(place.line, encoding, column, false) }
  end
  local rest = candidate.replaces > 0 and place.line:sub(place.column + candidate.replaces + 1) or ""
  local range = { start = position(place.column), ["end"] = position(place.column + candidate.replaces + #rest) }
  return { insertText = candidate.text .. rest, range = range }
end

--- How many of the closers `text` writes too, in their order.
function M.closers_in(text, closers)
  local at = 0
  for count = 1, #closers do
    at = text:find(closers:sub(count, count), at + 1, true)
    if not at then
      return count - 1
    end
  end
  return #closers
end

--- The text between two places, if the lines up to the first are as they were.
---@return string?
local function typed_between(old, new)
  local added_lines = new.row - old.row
  if added_lines < 0 or new.line_count - old.line_count ~= added_lines then
    return nil
  end
  local typed = table.concat(vim.api.nvim_buf_get_text(0, old.row, 0, new.row, new.column, {}), "\n")
  return vim.startswith(typed, old.line:sub(1, old.column)) and typed:sub(old.column + 1) or nil
end

--- What is left of the candidates for `old`, now that the cursor is at `new`. Closers that have come with the
--- typed text are replaced by the candidate's own, so accepting gives the very text that the server verified.
---@return spanfill.Candidate[]
function M.remaining(candidates, old, new)
  local typed = #candidates > 0 and typed_between(old, new)
  local after, left = new.line:sub(new.column + 1), {}
  for _, candidate in ipairs(typed and candidates or {}) do
    local replaced = old.line:sub(old.column + 1, old.column + candidate.replaces)
    local kept = old.line:sub(old.column + candidate.replaces + 1)
    local rest, closers = candidate.text:sub(#typed + 1), after:sub(1, #after - #kept)
    local fits = closers == replaced or (closers:find(CLOSERS) and M.closers_in(rest, closers) == #closers)
    if fits and vim.startswith(candidate.text, typed) and vim.endswith(after, kept) and #rest > #closers then
      local tail = candidate.tail <= #rest and candidate.tail or 0
      table.insert(left, { text = rest, replaces = #closers, tail = tail, command = candidate.command })
    end
  end
  return left
end

--- A part never runs past the tab stop: one that reaches it brings the tail along.
---@param amount "all"|"line"|"word"
function M.first(amount, candidate)
  local head = candidate.text:sub(1, #candidate.text - candidate.tail)
  local part = head
  if amount == "word" then
    part = head:match("^%s*[%w_\128-\255]+") or head:match("^%s*[^%s%w_\128-\255]+") or head
  elseif amount == "line" then
    part = head:match("^%s*[^\n]*")
  end
  return part == head and candidate.text or part
end

return M

--- The public functions. See `:help spanfill`.
local M = {}

local function ghost()
  return require("spanfill.ghost")
end

--- Like the next two, this returns false when no suggestion is showing, and is safe in an <expr> mapping.
---@return boolean
function M.accept()
  return ghost().accept("all")
end

---@return boolean
function M.accept_word()
  return ghost().accept("word")
end

---@return boolean
function M.accept_line()
  return ghost().accept("line")
end

function M.next()
  ghost().cycle(1)
end

function M.previous()
  ghost().cycle(-1)
end

function M.dismiss()
  ghost().dismiss()
end

--- Asks for the best guess at the cursor, however unsure the model is.
function M.trigger()
  ghost().trigger()
end

---@return string
function M.statusline()
  return require("spanfill.status").line()
end

return M

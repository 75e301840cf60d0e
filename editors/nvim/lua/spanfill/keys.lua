--- Insert-mode keys. All but `trigger` are mapped only while a suggestion shows, so the rest of the time
--- Tab does whatever the user or another plugin made it do.
local M = {}

local DEFAULTS = {
  accept = "<Tab>",
  accept_word = "<M-Right>",
  accept_line = "<M-Down>",
  next = "<M-]>",
  previous = "<M-[>",
  dismiss = "<C-]>",
  trigger = "<M-\\>",
}

local borrowed = {} ---@type table<string, { buffer: integer, mapping: table }> by key

---@return table<string, string|false>
function M.chosen()
  local custom = vim.g.spanfill_keys
  return custom == false and {} or vim.tbl_extend("force", DEFAULTS, type(custom) == "table" and custom or {})
end

local function map(buffer, key, action)
  vim.keymap.set("i", key, function()
    if require("spanfill")[action]() == false then -- the suggestion had just gone stale
      M.give_back()
      vim.api.nvim_feedkeys(vim.keycode(key), "i", false)
    end
  end, { buffer = buffer, desc = "spanfill: " .. action })
end

function M.map_trigger(buffer)
  local key = M.chosen().trigger
  if key and (key ~= DEFAULTS.trigger or vim.fn.maparg(key, "i") == "") then
    map(buffer, key, "trigger")
  end
end

function M.borrow()
  local buffer = vim.api.nvim_get_current_buf()
  for action, key in pairs(M.chosen()) do
    if key and DEFAULTS[action] and action ~= "trigger" and not borrowed[key] then
      borrowed[key] = { buffer = buffer, mapping = vim.fn.maparg(key, "i", false, true) }
      map(buffer, key, action)
    end
  end
end

function M.give_back()
  for key, old in pairs(borrowed) do
    if vim.api.nvim_buf_is_valid(old.buffer) then
      vim.api.nvim_buf_call(old.buffer, function()
        pcall(vim.keymap.del, "i", key, { buffer = true }) -- another plugin may have removed it
        if old.mapping.buffer == 1 then
          vim.fn.mapset(old.mapping)
        end
      end)
    end
  end
  borrowed = {}
end

return M

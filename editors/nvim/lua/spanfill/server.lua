--- Finds the server, restarts it, and changes its settings while it runs.
local M = {}

local MAX_CRASHES, CRASH_WINDOW_MS = 3, 180000
local SIGTERM = 15
local crashes = 0

M.HOW_TO_INSTALL = "Install it as `:help spanfill-install` says, or set `cmd` with vim.lsp.config()."

--- The program on PATH, or else the one in this checkout's own environment.
function M.find()
  if vim.fn.executable("spanfill") == 0 then
    local checkout = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
    for _, path in ipairs({ "/.venv/bin/spanfill", "/.venv/Scripts/spanfill.exe" }) do
      if vim.fn.executable(checkout .. path) == 1 then
        return checkout .. path
      end
    end
  end
  return "spanfill"
end

--- The configured program, if it cannot be run.
---@return string?
function M.missing()
  local cmd = vim.lsp.config.spanfill.cmd
  return type(cmd) == "table" and vim.fn.executable(cmd[1]) == 0 and cmd[1] or nil
end

--- Neovim itself only writes a line to its log.
function M.warn_if_missing()
  if M.warned then
    return
  end
  M.warned = true
  vim.schedule(function()
    if vim.lsp.is_enabled("spanfill") and M.missing() then
      vim.notify(("spanfill: `%s` was not found. %s"):format(M.missing(), M.HOW_TO_INSTALL), vim.log.levels.WARN)
    end
  end)
end

---@param buffer? integer all clients if nil
---@return vim.lsp.Client[]
function M.clients(buffer)
  return vim.lsp.get_clients({ name = "spanfill", bufnr = buffer })
end

function M.restart()
  crashes = 0
  if #M.clients() > 0 then
    vim.cmd("lsp restart spanfill")
  else
    vim.lsp.enable("spanfill")
  end
end

function M.restart_after_crash(code, signal)
  local asked_to_stop = signal == SIGTERM or (code == 0 and signal == 0)
  if asked_to_stop or vim.v.exiting ~= vim.NIL or not vim.lsp.is_enabled("spanfill") then
    return
  end
  crashes = crashes + 1
  if crashes > MAX_CRASHES then
    vim.notify("spanfill keeps stopping. See `:Spanfill log`, then `:Spanfill restart`.", vim.log.levels.ERROR)
    return
  end
  vim.defer_fn(function()
    crashes = math.max(0, crashes - 1)
  end, CRASH_WINDOW_MS)
  vim.schedule(function() -- by then Neovim has dropped the dead client
    vim.lsp.enable("spanfill")
  end)
end

function M.setting(name)
  return vim.tbl_get(vim.lsp.config.spanfill, "settings", "spanfill", name)
end

--- Applies to running servers, and to those started later.
function M.set(name, value)
  vim.lsp.config("spanfill", { settings = { spanfill = { [name] = value } } })
  for _, client in ipairs(M.clients()) do
    client.settings.spanfill = vim.tbl_extend("force", client.settings.spanfill or {}, { [name] = value })
    client.config.settings = client.settings -- what a restart starts from
    client:notify("workspace/didChangeConfiguration", { settings = client.settings })
  end
end

return M

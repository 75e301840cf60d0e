--- `:checkhealth spanfill`
local server = require("spanfill.server")
local status = require("spanfill.status")

local M = {}

local VERSION_TIMEOUT_MS = 30000

local function check_program()
  local cmd = vim.lsp.config.spanfill.cmd
  if server.missing() then
    return vim.health.error(("`%s` was not found"):format(server.missing()), server.HOW_TO_INSTALL)
  elseif type(cmd) ~= "table" or vim.fn.fnamemodify(cmd[1], ":t:r") ~= "spanfill" then
    return vim.health.info("The server is started by a command of your own")
  end
  local result = vim.system({ cmd[1], "--version" }, { text = true }):wait(VERSION_TIMEOUT_MS)
  if result.code == 0 then
    vim.health.ok(("%s at %s"):format(vim.trim(result.stdout), vim.fn.exepath(cmd[1])))
  else
    vim.health.error(("`%s --version` failed: %s"):format(cmd[1], result.stderr), server.HOW_TO_INSTALL)
  end
end

local function check_clients()
  if not vim.lsp.is_enabled("spanfill") then
    return vim.health.warn("Not enabled", "Add vim.lsp.enable('spanfill') to your init.lua.")
  elseif #server.clients() == 0 then
    return vim.health.info("Enabled. The server starts when you open a file.")
  end
  for _, client in ipairs(server.clients()) do
    local current = status.of(client)
    local report = ("%s: %s"):format(client.root_dir or "No project", status.describe(current))
    if current.state == "error" then
      vim.health.error(report, "Run `spanfill doctor` in a terminal.")
    else
      vim.health.ok(report)
    end
  end
end

function M.check()
  vim.health.start("spanfill")
  if vim.fn.has("nvim-0.12") == 0 then
    return vim.health.error("Neovim 0.12 or later is needed")
  end
  check_program()
  check_clients()
  for action, key in vim.spairs(require("spanfill.keys").chosen()) do
    if type(require("spanfill")[action]) ~= "function" then
      vim.health.warn(("vim.g.spanfill_keys: there is no action `%s`"):format(action), "See `:help spanfill-keys`.")
    elseif key then
      vim.health.info(("`%s` %s"):format(key, action))
    end
  end
end

return M

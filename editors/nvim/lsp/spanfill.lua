local server = require("spanfill.server")
local status = require("spanfill.status")

-- An autocommand rather than `on_attach`, which a user's own config would replace.
vim.api.nvim_create_autocmd("LspAttach", {
  group = vim.api.nvim_create_augroup("spanfill", {}),
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client and client.name == "spanfill" and vim.lsp.inline_completion then
      require("spanfill.ghost").attach(client, event.buf)
      require("spanfill.next_edit").attach(event.buf)
      require("spanfill.diagnostics").attach(client)
      require("spanfill.preview").attach(client)
    end
  end,
})
server.warn_if_missing()

---@type vim.lsp.Config
return {
  cmd = { server.find(), "lsp" },
  root_markers = { ".git", { "spanfill.toml", "pyproject.toml", "package.json", "go.mod", "Cargo.toml" } },
  root_dir = function(buffer, attach)
    if vim.bo[buffer].buftype == "" then -- not help pages
      attach() -- with no folder, Neovim goes by `root_markers`
    end
  end,
  capabilities = { experimental = { spanfillStatus = true } },
  handlers = {
    ["spanfill/status"] = status.on_status,
    ["spanfill/suggestionReady"] = function(_, place) require("spanfill.ghost").refresh(place) end,
    ["window/logMessage"] = status.on_log,
  },
  -- Settings would otherwise arrive after the server has begun to load the default model.
  before_init = function(params, config)
    params.initializationOptions = vim.tbl_get(config, "settings", "spanfill") or params.initializationOptions
  end,
  on_exit = vim.schedule_wrap(function(code, signal, client_id)
    status.forget(client_id)
    server.restart_after_crash(code, signal)
  end),
}

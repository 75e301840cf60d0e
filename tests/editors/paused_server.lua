-- A language server inside Neovim that answers only when a test calls `answer`, so races can be staged.
requests, notifications = {}, {}

function answer(...)
  local request = requests[#requests]
  local range = { start = request.params.position, ["end"] = request.params.position }
  request.reply(nil, vim.tbl_map(function(text)
    return { insertText = text, range = range, command = { title = "", command = "spanfill.accepted" } }
  end, { ... }))
end

local function start(dispatchers)
  local closed = false
  local function close()
    closed = true
    dispatchers.on_exit(0, 0)
  end
  return {
    request = function(method, params, reply)
      if method == "initialize" then
        initialization = params
        local commands = { commands = { "spanfill.accepted" } }
        reply(nil, { capabilities = { inlineCompletionProvider = true, executeCommandProvider = commands } })
      elseif method == "textDocument/inlineCompletion" then
        table.insert(requests, { params = params, reply = reply })
      else
        table.insert(notifications, { method = method, params = params })
        reply(nil, nil)
      end
      return true, #requests * 1000 + #notifications
    end,
    notify = function(method, params)
      table.insert(notifications, { method = method, params = vim.deepcopy(params) })
      return method == "exit" and close() or true
    end,
    is_closing = function() return closed end,
    terminate = close,
  }
end

vim.lsp.config("spanfill", { cmd = start, settings = { spanfill = { effort = "high" } } })
vim.lsp.enable("spanfill")

--- Neovim gives a server only its own diagnostics, but spanfill also mends what other servers and linters mark.
local M = {}

local watched = setmetatable({}, { __mode = "k" }) ---@type table<vim.lsp.Client, true>

--- Neovim keeps columns in bytes, whichever encoding a diagnostic came in.
---@param found vim.Diagnostic
---@return lsp.Diagnostic
local function to_lsp(found, encoding)
  local function position(row, column) -- a linter's last run may have been on a longer text
    local last = vim.api.nvim_buf_line_count(found.bufnr) - 1
    local line = vim.api.nvim_buf_get_lines(found.bufnr, math.min(row, last), math.min(row, last) + 1, true)[1]
    local bytes = row > last and #line or math.max(0, math.min(column, #line))
    return { line = math.min(row, last), character = vim.str_utfindex(line, encoding, bytes, false) }
  end
  return {
    range = { start = position(found.lnum, found.col), ["end"] = position(found.end_lnum, found.end_col) },
    message = found.message,
    severity = found.severity,
    source = found.source,
    code = (type(found.code) == "string" or type(found.code) == "number") and found.code or nil,
  }
end

--- All that touch the range's lines. The nearest to its start come first, as the server takes only a few.
---@param params lsp.CodeActionParams
local function gather(params, encoding)
  local first, last = params.range.start, params.range["end"]
  local function distance(diagnostic)
    local start, stop = diagnostic.range.start, diagnostic.range["end"]
    return math.max(0, start.character - first.character, first.character - stop.character)
  end
  local gathered = vim.iter(vim.diagnostic.get(vim.uri_to_bufnr(params.textDocument.uri)))
    :filter(function(found) return found.lnum <= last.line and first.line <= found.end_lnum end)
    :map(function(found) return to_lsp(found, encoding) end)
    :totable()
  table.sort(gathered, function(one, other) return distance(one) < distance(other) end)
  return gathered
end

--- Covers every way to a code action: `gra`, `:Spanfill fix`, and other plugins' menus.
---@param client vim.lsp.Client
function M.attach(client)
  if watched[client] then
    return
  end
  watched[client] = true
  local send = client.request
  client.request = function(self, method, params, ...)
    if method == "textDocument/codeAction" then -- on a copy: the other servers may be sent the same table
      local context = vim.tbl_extend("force", params.context or {}, { diagnostics = gather(params, self.offset_encoding) })
      params = vim.tbl_extend("force", params, { context = context })
    end
    return send(self, method, params, ...)
  end
end

return M

vim.api.nvim_create_user_command("Spanfill", function(call)
  require("spanfill.commands").run(call)
end, {
  nargs = "*",
  range = true,
  desc = "Control spanfill",
  complete = function(lead, line)
    return require("spanfill.commands").complete(lead, line)
  end,
})

-- Loads the Neovim plugin in editors/nvim, for plugin managers. See lua/spanfill.lua.
require("spanfill")
vim.cmd("runtime editors/nvim/plugin/spanfill.lua")

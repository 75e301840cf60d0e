-- Plugin managers put the repository's root on 'runtimepath'. The Neovim plugin is in editors/nvim.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h")
vim.opt.runtimepath:prepend(root .. "/editors/nvim")
return dofile(root .. "/editors/nvim/lua/spanfill/init.lua")

#!/bin/sh
# Installs what tests/editors needs, and skips whatever is already there:
# Neovim, code-server and Helix in .tools/, Chromium, and the VS Code extension's npm packages.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

fail() {
    echo "install-tools: $1" >&2
    exit 1
}

from_conda_forge() {
    folder="$root/.tools/$1"
    # The marker is written last, so an install that was interrupted or is out of date is redone.
    [ "$(cat "$folder/.installed" 2>/dev/null)" = "$2" ] && return
    command -v micromamba >/dev/null || fail "micromamba is needed to install $1: https://mamba.readthedocs.io"
    echo "Installing $2"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$2"
    echo "$2" >"$folder/.installed"
}

chromium_from_debian() {
    for browser in chromium chromium-browser google-chrome; do
        command -v "$browser" >/dev/null && return
    done
    command -v apt-get >/dev/null || fail "install Chromium, and put it on PATH as chromium"
    echo "Installing Chromium"
    [ "$(id -u)" = 0 ] && as_root="" || as_root=sudo
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
}

npm_packages() {
    cd "$root/editors/vscode"
    cmp -s package-lock.json node_modules/.installed && return
    command -v npm >/dev/null || fail "Node.js 20 or later, with npm, is needed to build the VS Code extension"
    npm ci --no-audit --no-fund
    cp package-lock.json node_modules/.installed
}

from_conda_forge nvim "nvim=0.12"
from_conda_forge code-server "code-server>=4.114"
from_conda_forge helix "helix>=25.07"
chromium_from_debian
npm_packages

#!/bin/sh
# The tests of --check run the real gcc, with the C library's headers.
set -eu
echo '#include <stdio.h>' | gcc -fsyntax-only -x c - 2>/dev/null && exit
if ! command -v apt-get >/dev/null; then
    echo "install-gcc: install gcc and the C library's headers" >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && as_root="" || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends gcc libc6-dev >/dev/null

#!/bin/bash
# The debhelper add-on by itself, with real compilers, linkers, Meson and libtool.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential clang-15 debhelper libtool-bin meson

prove -Isrc/render/dh tests/add-on

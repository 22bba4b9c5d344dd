#!/bin/bash
# The README's two commands, on a machine that has only Rust, a C compiler and git.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

commands=$(grep -E '^(cargo run|tests/run)' README.md)
[ "$(wc -l <<<"$commands")" = 2 ] || fail "the README's commands are now: $commands"
tests/new-machine "$commands"

#!/bin/bash
# ThreadSanitizer on the checks whose safe code leaves commands and views unordered.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

# It must see into the standard library's locks, so that is compiled too.
version=$(rustc --version | cut -d ' ' -f 2)
target=$(rustc --print host-tuple)
sources=$CACHE/rust-src-$version
if [ ! -d "$sources/lib/rustlib/src" ]; then
    command -v micromamba >/dev/null || fail "Rust's source comes from conda-forge: install micromamba"
    micromamba create --quiet --yes --no-deps --prefix "$sources" --channel conda-forge "rust-src=$version"
fi
export RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=thread __CARGO_TESTS_ONLY_SRC_ROOT=$sources/lib/rustlib/src/rust/library
suite=$(cargo build --locked -Zbuild-std --target "$target" -p primula --test conformance \
    --message-format json-render-diagnostics | jq -r 'select(.target.name == "conformance").executable')

# A race is found even if the threads only take turns on one core.
export TSAN_OPTIONS=halt_on_error=1
sanitized=(setarch --addr-no-randomize "$suite")
expect 66 'data race' "${sanitized[@]}" --race-on-purpose
conforms ThreadSanitizer 1 "" "${sanitized[@]}" turns::

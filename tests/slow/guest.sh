#!/bin/bash
# 5,000 forks and 5,000 exits with work in flight, for each CPU flavor and its CBLAS.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh
# shellcheck source=tests/runtime/guest/lib.sh
. tests/runtime/guest/lib.sh

need_primula_tools
built=${CARGO_TARGET_DIR:-target}/release
for features in seq tbb; do
    cargo rustc --locked --release -p primula --lib --crate-type cdylib --no-default-features --features $features
    is_a_good_guest $features "$built/libprimula.so" 5000
    cargo rustc --locked --release -p primula-cblas --crate-type cdylib --no-default-features --features $features
    is_a_good_guest "CBLAS on $features" "$built/libprimula_cblas.so" 5000
done

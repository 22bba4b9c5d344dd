# shellcheck shell=bash
# The crate's unit tests and fuzzers, and its documentation with its examples.

# The suite `gpu` runs the rest.
require_tests compute::gpu:: primula_cargo test --quiet --lib --
primula_cargo test --quiet --lib -- --skip compute::gpu::
primula_cargo test --quiet --doc
RUSTDOCFLAGS=-Dwarnings primula_cargo doc --quiet --no-deps --lib

# One dead filter fails a run, also beside a live one.
expect 1 "'nosuch' leaves no test" only 'the_flavor nosuch' "$WORK/smoke"
expect 1 "'' leaves no test" only '' "$WORK/smoke" --ignored
expect 0 ' 2 passed' only 'the_flavor the_cpu' "$WORK/smoke"

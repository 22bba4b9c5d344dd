# shellcheck shell=bash
# The crate's unit tests and fuzzers, and its documentation with its examples.

# The suite `gpu` runs the rest.
primula_cargo test --quiet --lib -- --skip compute::gpu::
primula_cargo test --quiet --doc
RUSTDOCFLAGS=-Dwarnings primula_cargo doc --quiet --no-deps --lib

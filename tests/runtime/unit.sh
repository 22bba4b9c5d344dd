# shellcheck shell=bash
# The runtime's unit tests and fuzzers, and the crate's documentation with its examples.

primula_cargo test --quiet --lib -- runtime:: driver_ hal:: executor::
primula_cargo test --quiet --doc
RUSTDOCFLAGS=-Dwarnings primula_cargo doc --quiet --no-deps --lib

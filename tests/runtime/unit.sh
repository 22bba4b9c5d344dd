# shellcheck shell=bash
# The runtime's unit tests and fuzzers, and the examples in the crate's documentation.

primula_cargo test --quiet --lib -- runtime:: driver_
primula_cargo test --quiet --doc

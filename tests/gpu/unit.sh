# shellcheck shell=bash
# The planners, with NVIDIA's plans, and the entries of the disk cache.

only compute::gpu:: primula_cargo test --quiet --lib --

# A filter must match more than an ignored test.
ignored=$("$REFERENCE" --list --ignored | sed -n '1s/: test$//p')
expect 1 "'${ignored:?}' leaves no test" only "$ignored" "$REFERENCE"

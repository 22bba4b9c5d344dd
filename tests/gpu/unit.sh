# shellcheck shell=bash
# The planners, with NVIDIA's plans, and the entries of the disk cache.

primula_cargo test --quiet --lib -- compute::gpu::

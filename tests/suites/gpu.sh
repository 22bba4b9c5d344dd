#!/bin/bash
# primula's GPU primitives on CPU devices: results, the kernel cache and the shipped SPIR-V.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/gpu/lib.sh
. tests/gpu/lib.sh

# Arguments pick parts.
[ $# -gt 0 ] || set -- unit spirv cache results
run_parts "$@"

#!/bin/bash
# primula's GPU kernels under Oclgrind, Intel's and NVIDIA's compilers, and on many more problems.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/gpu/lib.sh
. tests/gpu/lib.sh

# Arguments pick parts.
[ $# -gt 0 ] || set -- oclgrind intel nvidia more-results
run_parts "$@"

# shellcheck shell=bash
# Shared by the suites of the GPU primitives. Source tests/lib.sh first.

# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh
unset PRIMULA_GPU_NVIDIA PRIMULA_GPU_SPECIALIZE PRIMULA_GPU_TUNE
export PRIMULA_CACHE_DIR=off

collect primula_cargo build --test gpu_reference
export REFERENCE=$WORK/gpu_reference
SPIRV=$(jq -r 'select(.out_dir and (.package_id | test("primula"))) | .out_dir' "$WORK/built.json")/spirv
# The modules that the library embeds.
mapfile -t MODULES < <(cut -s -d'"' -f2 "$SPIRV/../spirv_modules.rs")
[ ${#MODULES[@]} -gt 0 ] || fail "the build made no SPIR-V"

# compile_for_intel GPU FILE [OPTION...] runs Intel's GPU compiler, which needs no hardware.
compile_for_intel() {
    expect 0 'Build succeeded' ocloc compile -device "$1" -file "$2" -out_dir "$WORK/ocloc" "${@:3}"
    echo "${2##*/} compiles for $1"
}

# run_parts PART... sources each tests/gpu/PART.sh.
run_parts() {
    local part started
    for part; do
        started=$SECONDS
        # shellcheck source=/dev/null
        (. "tests/gpu/$part.sh")
        echo "$part: $((SECONDS - started)) s"
    done
}

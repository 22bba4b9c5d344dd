# shellcheck shell=bash
# The conformance suite on imitations of Intel's, AMD's and Mesa's drivers.
# Without ALL_CHECKS it leaves out the collectives where the imitation does not touch them.

PRIMULA_TEST_SPIRV=$(tests/runtime/compile-spirv)
export PRIMULA_TEST_SPIRV PRIMULA_CACHE_DIR=off
checks=(devices:: memory:: queues:: buffers:: turns:: policies:: bundles:: launches:: interop::)
[ -z "${ALL_CHECKS-}" ] || checks=()
cc -std=gnu11 -Wall -Wextra -Werror -fPIC -shared tests/opencl-layer/imitate.c -o "$WORK/layer.so"
compile tests/runtime/intel_driver.c
compile tests/runtime/driver_rules.c
as_intel() { TEST_DRIVER_IMITATES=$1 tests/with-level-zero "${@:2}"; }
as_opencl() { TEST_DRIVER_IMITATES=$1 OPENCL_LAYERS=$WORK/layer.so ONEAPI_DEVICE_SELECTOR=$2 tests/with-pocl6 "${@:3}"; }

on_level_zero() {
    local mode lacking
    ulimit -c 0
    expect 134 'an append that blocks' as_intel neo-22.43-tgl "$WORK/driver_rules" blocking-append
    expect 1 'zeCommandListAppendMemoryFill' as_intel neo-22.43-pvc "$WORK/driver_rules" many-fills
    for mode in neo-22.43-{tgl:queue,dg2:queue,pvc:immediate} neo-2025-{dg2:immediate,mtl:queue}; do
        lacking="native_kernels online_compiler"
        # These GPUs have no f64, which only the collectives ask for.
        [[ ! ${ALL_CHECKS-} || ! $mode =~ tgl|dg2 ]] || lacking="fp64 $lacking"
        conforms "Level Zero as ${mode%:*}" 1 "$lacking" as_intel "${mode%:*}" "$WORK/conformance" "${checks[@]}"
        expect 0 'ways are met' as_intel "${mode%:*}" "$WORK/intel_driver" "${mode#*:}"
    done
}

# never_by_default IMITATION REASON
never_by_default() {
    local both='opencl:*;native_cpu:1'
    expect 0 "note: \[opencl:0\] .* is never chosen by default, .*$2" as_opencl "$1" "$both" "$WORK/primula-ls"
    expect 0 '"kernel_problem": "is never chosen' as_opencl "$1" "$both" "$WORK/primula-ls" --json
    conforms "The selectors beside $1" 2 "" as_opencl "$1" "$both" "$WORK/conformance" devices::selectors
    expect 1 "cannot build primula's kernels" as_opencl "$1" "$both" "$WORK/eltwise" gpu
}

on_opencl() {
    compile examples/eltwise.c
    never_by_default clover 'OpenCL C 1\.1'
    never_by_default broken-compiler 'the driver cannot build'
    conforms "OpenCL as Clover" 2 ".*sub_devices" as_opencl clover 'opencl:*;native_cpu:1' "$WORK/conformance" devices:: memory:: queues::
    expect 0 'aspects: .*sub_groups' as_opencl rocm 'opencl:*' "$WORK/primula-ls" --verbose
    conforms "OpenCL as ROCm" 1 "native_kernels spirv sub_devices" as_opencl rocm 'opencl:*' "$WORK/conformance"
    conforms "OpenCL as Intel's GPU driver" 1 "native_kernels sub_devices" \
        as_opencl neo 'opencl:*' "$WORK/conformance" "${checks[@]}"
}

on_level_zero &
level_zero=$!
on_opencl
wait "$level_zero"

# shellcheck shell=bash
# The conformance suite on each back end. What a device cannot do must be just what is said here.

PRIMULA_TEST_SPIRV=$(tests/runtime/compile-spirv)
export PRIMULA_TEST_SPIRV
suite=$WORK/conformance
# With the native CPU beside it, a driver's commands and memory meet another device's.
with_cpu() { ONEAPI_DEVICE_SELECTOR="native_cpu:1;$1:*" "${@:2}"; }
alone() { ONEAPI_DEVICE_SELECTOR="$1:*" "${@:2}"; }
memory_checks=(memory:: queues:: buffers:: launches::bad interop::)

on_bookworm() {
    conforms "TBB and seq" 2 "driver online_compiler spirv sub_devices" alone native_cpu "$suite"
    conforms "PoCL 3.1 with SVM" 1 "native_kernels spirv sub_devices" with_cpu opencl "$suite"
    conforms "PoCL 3.1 with buffers" 1 "host_allocations interior_pointers shared_allocations" \
        alone opencl env PRIMULA_OPENCL_MEMORY=buffers "$suite" "${memory_checks[@]}"
}

on_trixie() {
    conforms "PoCL 6 with USM" 1 "native_kernels sub_devices" alone opencl tests/with-pocl6 "$suite"
    conforms "Level Zero test driver, loader 1.20" 1 "native_kernels online_compiler" \
        with_cpu level_zero tests/with-level-zero "$suite"
    mkdir "$WORK/loader"
    dpkg -L libze1 | grep '/libze_.*\.so\.1$' | xargs cp -t "$WORK/loader"
    conforms "Level Zero test driver, this host's loader" 1 "" \
        tests/with-level-zero env "LD_LIBRARY_PATH=$WORK/loader" "$suite" "${memory_checks[@]}"
}

on_bookworm &
bookworm=$!
on_trixie
wait "$bookworm"

# A renamed group of checks must not pass by running none.
expect 1 'no check has .nosuch::' "$WORK/conformance" turns:: nosuch::

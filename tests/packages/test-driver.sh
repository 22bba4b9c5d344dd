#!/bin/bash
# The three interop examples, built from the installed package. Level Zero's run on the test driver.

# shellcheck source=tests/packages/lib.sh
. "$(dirname "$0")/lib.sh"
apt_get install pkgconf pocl-opencl-icd ocl-icd-opencl-dev libze-dev
get libprimula{1,-dev,-level-zero1,-level-zero-dev,-common-dev,-examples}

example full interop_opencl cpu | grep '^Example passed on CPU'
export ONEAPI_DEVICE_SELECTOR=level_zero:cpu
for flavor in level-zero full; do
    for name in interop_level_zero_queue interop_level_zero_immediate matmul; do
        example $flavor $name cpu | grep '^Example passed on CPU: Level Zero test driver'
    done
done

# The witness sees their kernels, and refuses the device.
for name in interop_level_zero_queue interop_level_zero_immediate; do
    # shellcheck disable=SC2016 # the inner shell expands it
    said=$(FLAVOR=level-zero EXAMPLES=/usr/share/libprimula-examples sh -c \
        '. "${0%/*}/common.sh"; watch "" level-zero; example "$1" "" cpu' "$DEBS/../committed/tests/test" $name)
    grep '^FAIL: .* only on Level Zero test driver \[not a GPU\]' <<<"$said" >/dev/null
done

#!/bin/bash
# The conformance suite on two more OpenCL drivers: Intel's for CPUs, which has sub-groups, f16 and
# USM, and Oclgrind, which finds races and stray accesses in kernels. And all of it on the imitations.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

collect primula_cargo build --bins --test conformance
# shellcheck source=/dev/null
(ALL_CHECKS=1 . tests/runtime/imitations.sh)
PRIMULA_TEST_SPIRV=$(tests/runtime/compile-spirv)
export PRIMULA_TEST_SPIRV ONEAPI_DEVICE_SELECTOR='opencl:*'

intel=$CACHE/intel-opencl
if [ ! -d "$intel/etc/OpenCL/vendors" ]; then
    command -v micromamba >/dev/null || fail "Intel's driver comes from conda-forge: install micromamba"
    micromamba create --quiet --yes --prefix "$intel" --channel conda-forge intel-opencl-rt
fi
# The driver vanishes if the host's older TBB loads first.
conforms "Intel's CPU driver" 1 "native_kernels( sub_devices)?" env "OCL_ICD_VENDORS=$intel/etc/OpenCL/vendors" \
    "LD_PRELOAD=$intel/lib/libstdc++.so.6 $intel/lib/libtbb.so.12" "$WORK/conformance"

need_apt oclgrind
mkdir "$WORK/oclgrind"
echo /usr/lib/oclgrind/liboclgrind-rt-icd.so >"$WORK/oclgrind/oclgrind.icd"
conforms Oclgrind 1 "" env "OCL_ICD_VENDORS=$WORK/oclgrind" OCLGRIND_DATA_RACES=1 "OCLGRIND_LOG=$WORK/faults" \
    "$WORK/conformance" collectives::
[ ! -s "$WORK/faults" ] || fail "Oclgrind found faults: $(head -n 30 "$WORK/faults")"

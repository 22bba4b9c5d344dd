# shellcheck shell=bash
# Forks, exits and limits of threads. The slow suite `guest` has longer loops, on each flavor's build.

# shellcheck source=tests/runtime/guest/lib.sh
. tests/runtime/guest/lib.sh
library=$WORK/libprimula.so
blas=$(build_cblas)
threads=("$WORK/threads" "$library")

export ONEAPI_DEVICE_SELECTOR=native_cpu:0
is_a_good_guest TBB "$library" 200
is_a_good_guest CBLAS "$blas" 200
keeps_to_limits "$WORK/products" "$library"
keeps_to_limits "${threads[@]}" kernels 32
expect 0 '^1$' "$WORK/products" "$library" 1
expect 0 '^1$' "${threads[@]}" kernels 1 1
expect 0 '^2$' "${threads[@]}" kernels 2 1
expect 0 '^1$' env PRIMULA_NUM_THREADS=1 "${threads[@]}" kernels 1 2
expect 1 'prim_queue_create' env PRIMULA_NUM_THREADS=many "${threads[@]}" kernels
keeps_to_limits "$WORK/products" "$blas"
expect 0 '^1$' env OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=2 "$WORK/products" "$blas"

export ONEAPI_DEVICE_SELECTOR=native_cpu:1
is_a_good_guest seq "$library" 200
keeps_to_limits "${threads[@]}" kernels 32
expect 0 '^[12]$' env PRIMULA_NUM_THREADS=2 "${threads[@]}" started 32

expect 0 passed env 'ONEAPI_DEVICE_SELECTOR=native_cpu:*;opencl:*' "$WORK/driver" "$library" 6
expect 0 passed env 'ONEAPI_DEVICE_SELECTOR=native_cpu:*;level_zero:*' tests/with-level-zero "$WORK/driver" "$library" 4

#!/bin/bash
# primula's CPU primitives on each instruction set, against the reference and Netlib.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/cpu/lib.sh
. tests/cpu/lib.sh

program=$(test_program primula_cargo test)
# With the features of that build, so that primula is not compiled again.
cargo rustc --locked -p primula-cblas --profile checked --crate-type cdylib \
    --features tbb,primula/default,primula/opencl,primula/level-zero,primula/ukernel

for isa in "${ISAS[@]}"; do
    echo "--- up to $isa"
    export PRIMULA_MAX_ISA=$isa
    PRIMULA_TEST_DIGESTS=$WORK/$isa "$program" --quiet
    tests/cpu/netlib "${CARGO_TARGET_DIR:-target}/checked/libprimula_cblas.so"
done
unset PRIMULA_MAX_ISA

echo "--- one thread gives the bits of all threads"
digests one taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')" "$program"
diff "$WORK/one" "$WORK/${ISAS[0]}"

#!/bin/bash
# primula's CPU primitives on each instruction set, against the reference and Netlib.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/cpu/lib.sh
. tests/cpu/lib.sh

program=$(test_program primula_cargo test)
blas=$(build_cblas)

for isa in "${ISAS[@]}"; do
    echo "--- up to $isa"
    export PRIMULA_MAX_ISA=$isa
    PRIMULA_TEST_DIGESTS=$WORK/$isa "$program" --quiet
    tests/cpu/netlib "$blas"
done
unset PRIMULA_MAX_ISA

echo "--- one thread gives the bits of all threads"
digests one taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')" "$program"
diff "$WORK/one" "$WORK/${ISAS[0]}"

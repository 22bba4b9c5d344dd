#!/bin/bash
# The CPU primitives against oneDNN and on more seeds, seq against TBB bit for bit, and arm64 under emulation.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/cpu/lib.sh
. tests/cpu/lib.sh

tbb=$(test_program primula_cargo test)
echo "--- the reference against oneDNN"
only onednn:: tests/with-cpu-peers "$tbb" --ignored --nocapture

seq=$(test_program cargo test --locked -p primula --profile checked)

seed=1
for isa in "${ISAS[@]}"; do
    seed=$((seed + 1))
    echo "--- up to $isa, seed $seed"
    export PRIMULA_MAX_ISA=$isa PRIMULA_TEST_SEED=$seed PRIMULA_TEST_COUNT=300
    PRIMULA_TEST_DIGESTS=$WORK/tbb "$tbb" --quiet
    digests seq "$seq"
    diff "$WORK/seq" "$WORK/tbb"
done
unset PRIMULA_MAX_ISA

echo "--- arm64"
target=aarch64-unknown-linux-gnu toolchain=$CACHE/rust-arm64
need_apt gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
if [ ! -d "$toolchain/lib/rustlib/$target" ]; then
    command -v micromamba >/dev/null || fail "the toolchain comes from conda-forge: install micromamba"
    micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge --no-deps \
        rust=1.90 "rust-std-$(uname -m)-unknown-linux-gnu=1.90" "rust-std-$target=1.90"
fi
arm64=$(
    export RUSTC=$toolchain/bin/rustc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    test_program cargo test --locked -p primula --profile checked --features ukernel --target $target
)
PRIMULA_TEST_COUNT=30 only 'reference:: c_abi:: ukernel::' qemu-aarch64 -L /usr/aarch64-linux-gnu "$arm64" --quiet

#!/bin/bash
# Each flavor's features on their own: the smoke test, every function of the header, release 1's
# client and the same exports. Last, the packaged crate with every feature.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

need_primula_tools
for flavor in seq:1 tbb:1 opencl:1 level-zero:1 tbb,opencl,level-zero:3; do
    features=${flavor%:*} devices=${flavor#*:}
    echo "--- $features"
    collect cargo build --locked -p primula --no-default-features --features "$features" --test smoke
    "$WORK/smoke" --quiet
    OCL_ICD_VENDORS=$WORK/none "$WORK/smoke" --quiet
    tests/runtime/call-everything "${PRIMULA[@]}"
    compile tests/runtime/clients/release_1.c
    expect 0 "passed on $devices devices" env 'ONEAPI_DEVICE_SELECTOR=*:*' tests/with-level-zero "$WORK/release_1"
    nm -D --defined-only --just-symbols "$WORK/libprimula.so" >"$WORK/exports"
    [ -f "$WORK/first" ] || cp "$WORK/exports" "$WORK/first"
    diff "$WORK/first" "$WORK/exports" || fail "$features has other exports than seq"
done
cargo package --locked --allow-dirty -p primula --all-features

#!/bin/bash
# primula's runtime: conformance on every back end, primula-ls, the C ABI and the packaged crate.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

features=seq,tbb,opencl,level-zero
tests/with-level-zero true &
build $features --bins --test conformance --test smoke
wait $!
"$WORK/smoke" --quiet
cargo test --locked --quiet -p primula --features $features --lib -- runtime:: driver_

for part in conformance listing c-programs outside; do
    started=$SECONDS
    # shellcheck source=/dev/null
    (. "tests/runtime/$part.sh")
    echo "$part: $((SECONDS - started)) s"
done

#!/bin/bash
# primula's runtime: conformance on every back end, forks and threads, primula-ls, the C ABI and the packaged crate.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

collect primula_cargo build --bins --test conformance --test smoke
"$WORK/smoke" --quiet

# Arguments pick parts.
[ $# -gt 0 ] || set -- unsafe unit conformance imitations listing guest c-programs outside
for part; do
    started=$SECONDS
    # shellcheck source=/dev/null
    (. "tests/runtime/$part.sh")
    echo "$part: $((SECONDS - started)) s"
done

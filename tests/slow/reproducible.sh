#!/bin/bash
# Two builds, in different folders and at different times, give the same bytes.
#   tests/slow/reproducible.sh [SUBJECT [FLAVOR...]]

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"

for name in ${1:-kissfft primula}; do
    step "$name"
    other=$SCRATCH/another-place/$name
    subject "$name" "$SCRATCH/$name"
    mkdir -p "${other%/*}"
    (umask 077 && cp -R "$SCRATCH/$name" "$other")
    exits 0 debflavor -C "$SCRATCH/$name" build --install-deps --no-lintian "${@:2}"
    (umask 077 && TZ=UTC-13 LANG=C DEB_BUILD_OPTIONS="nocheck parallel=1" exits 0 debflavor -C "$other" build --no-lintian "${@:2}")
    same_packages {"$SCRATCH/$name","$other"}/target/debflavor/debs
done

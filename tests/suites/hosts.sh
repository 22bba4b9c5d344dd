#!/bin/bash
# Reports, testbeds, repositories and bundles, with the real autopkgtest, apt and GnuPG.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential autopkgtest mmdebstrap uidmap procps python3

for part in reports publish testbed reuse bundle witness; do
    bash "tests/hosts/$part.sh"
done

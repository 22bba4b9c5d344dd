#!/bin/bash
# Upstream's Python module becomes a package, which its autopkgtest imports.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

enter_tally meson
exits 0 debflavor init -D python=true
says python3-tally
exits 0 debflavor build --install-deps --test
says ' 0 errors, .* 0 not checked' 'python3-tally-import +pass'
ships python3-tally 'usr/lib/python3/dist-packages/tally\.cpython-.*\.so'
exits 0 dpkg-deb --field target/debflavor/debs/python3-tally_*.deb Depends
says 'python3 \(<< ' libtally1

#!/bin/bash
# The archive's kissfft, in a plain and an OpenMP flavor from the recipe alone, replaces the archive's packages.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

unpack_debian bookworm kissfft kissfft && cd kissfft
exits 0 debflavor init --recipe kissfft --adopt
holds debian/control '^Maintainer: Debian Multimedia' 'kodi-visualization-pictureit'
new_entry 131.1.0-99
exits 0 debflavor waive adoption-difference --reason 'The recipe adds a flavor.'
exits 0 debflavor build --install-deps --test
says ' 0 errors' 'waived: adoption-difference' 'default-cpu +pass' 'openmp-cpu +pass'

# shellcheck disable=SC2016 # the inner shell expands it
with_packages 'apt-get install -qq --no-install-recommends libkissfft-dev pkgconf
    apt-get install -qq --no-install-recommends ./target/debflavor/debs/*.deb
    for flavor in default openmp; do make -C /tmp -f /usr/share/libkissfft-float-examples/Makefile FLAVOR=$flavor; done
    ldd /tmp/openmp/twotonetest | grep libgomp
    test -z "$(ldd /tmp/default/twotonetest | grep libgomp)"'

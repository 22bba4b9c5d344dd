#!/bin/bash
# The recipes of BLIS and FFTW.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential pkgconf

for part in recipe-blis recipe-fftw3; do
    bash "tests/upstreams/$part.sh"
done

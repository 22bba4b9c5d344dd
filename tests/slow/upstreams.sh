#!/bin/bash
# The tutorial, adoption, and `init` on real upstreams.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential cmake pkgconf

for part in tutorial adopt real; do
    bash "tests/upstreams/$part.sh"
done

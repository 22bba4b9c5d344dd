#!/bin/bash
# The tutorial, adoption, `init` on real upstreams, each build system, and what an upload needs.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential cmake pkgconf

for part in tutorial adopt real build-systems upload; do
    bash "tests/upstreams/$part.sh"
done

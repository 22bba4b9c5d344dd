#!/bin/bash
# `init`, the recipes, adoption and the second upload.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential cmake jq pkgconf

for part in recipe-onednn odd recipe-kissfft python oldest-cpu adopt-tally; do
    bash "tests/upstreams/$part.sh"
done

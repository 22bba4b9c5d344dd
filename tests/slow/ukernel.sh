#!/bin/bash
# A profile turns on primula's experimental feature: it needs a reason, and gets a header and a symbol version.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"

mkdir "$SCRATCH/primula" && cd "$SCRATCH/primula"
git -C "$ROOT" ls-files -z | tar -C "$ROOT" --null -cT - | tar -x

exits 2 debflavor set seq features.ukernel=true
exits 2 debflavor set opencl 'features.ukernel=A test wants it.'
says 'needs a CPU runtime'
exits 0 debflavor set seq 'features.ukernel=A test wants it.'
exits 0 debflavor plan seq
says 'ABI is not promised'

exits 0 env DEB_BUILD_OPTIONS=nocheck debflavor build seq --install-deps --no-lintian
says prim_ukernel_brgemm_create
for deb in target/debflavor/debs/*.deb; do dpkg-deb -x "$deb" root; done
exits 0 nm -D --defined-only root/usr/lib/*/libprimula-seq.so.1
says 'prim_ukernel_brgemm_create@@PRIMULA_SEQ_1_UKERNEL$' 'prim_last_error@@PRIMULA_SEQ_1$'
[ -n "$(find root/usr/include -name primula_ukernel.h)" ] || fail "the feature's header was not shipped"

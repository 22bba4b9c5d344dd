#!/bin/bash
# An ordinary user's testbed gets /dev/dri, with just the access that the user's groups give.
# A copy of /dev/null, in a /dev of the test's own, stands in for the GPU.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt build-essential autopkgtest mmdebstrap uidmap
"$ROOT/tests/in-root" "$SUITE" true

tiny_project
stanza a-mock-gpu a '[ -c /dev/dri/renderD128 ] || exit 1; true 2>&1 >/dev/dri/renderD128 || exit 77; echo "GPU: mock"' skippable
mkdir "$SCRATCH/user" "$SCRATCH/dev"
cp -r debs debian "$SCRATCH/user"
BEFORE="mount -t tmpfs -o mode=755 dev $SCRATCH/dev; cd $SCRATCH/dev
    cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd .
    mkdir dri; cp -a null dri/renderD128; chgrp video dri/renderD128; chmod 660 dri/renderD128
    mount --bind . /dev"

step "outside the device's group"
exits 0 as_nobody nobody:200000:65536 doctor
says 'lacks +/dev/dri/renderD128' 'usermod -aG video'
exits 1 as_nobody nobody:200000:65536 test --debs debs --only a-mock-gpu --require-gpu
says '^a-mock-gpu +skipped'

step "inside it"
EXTRA_GROUP=video exits 0 as_nobody nobody:200000:65536 test --debs debs --only a-mock-gpu --require-gpu
says '^a-mock-gpu +passed +on mock'

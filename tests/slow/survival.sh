#!/bin/bash
# The commands that write, killed 200 times, on a full disk, and twice at once.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt build-essential cmake debhelper libclang-dev apt-utils gpg gpg-agent python3 mmdebstrap uidmap

new_key 'Test Maintainer <maintainer@example.org>'
mkdir "$SCRATCH/disk"
# shellcheck disable=SC2016 # the inner shell expands them
as_root env PATH="$PATH" GNUPGHOME="$GNUPGHOME" unshare --mount sh -ec \
    'mount -t tmpfs -o size=200M disk "$0/disk"; exec python3 "$1" "$0/disk" "$0"' \
    "$SCRATCH" "$ROOT/tests/survival/survive.py"

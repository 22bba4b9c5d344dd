#!/bin/bash
# `debflavor bundle`, run in a root with a compiler and nothing else: no network, no Python, no debflavor.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/lib.sh"
as_root apt-get update -qq || true
mkdir "$SCRATCH/host"

# Runs a script on the offline host, beside the unpacked bundle.
on_host() {
    rm -rf "$SCRATCH/host/tiny-bundle" && tar -xf kit.tar.gz -C "$SCRATCH/host"
    "$ROOT/tests/in-root" --offline --bind "$SCRATCH/host" "$SUITE" sh -ec "$1"
}

tiny_project
stanza b-pocl b false
# shellcheck disable=SC2016 # the test expands it
stanza b-mock-gpu b '[ -n "$MOCK" ] || exit 77; echo "GPU: $MOCK"' skippable
exits 2 debflavor bundle --debs debs --status debian/control
says 'not a dpkg status file'

step "for a base system, it runs from a private folder, twice at once, and changes nothing"
exits 0 debflavor bundle --debs debs --out kit.tar.gz --json
keeps_shape bundle
says '"libtbb12"' '"python3"'
! grep -qE '"(libc6|gcc|b-pocl)"' "$SCRATCH/stdout" || fail "the bundle holds what it should not"
# shellcheck disable=SC2016 # the host's shell expands them
exits 0 on_host 'state() { find /etc /usr /var -xdev -printf "%p %T@\n" | sort | sha256sum; }
    before=$(state)
    tiny-bundle/run --out /tmp/other >/dev/null & other=$!
    MOCK="Mock 9000 (driver 1.2)" tiny-bundle/run --require-gpu --out /tmp/out >/dev/null
    wait $other
    cat /tmp/out/report.txt
    [ "$before" = "$(state)" ]'
says '^a-cpu +passed' '^b-cpu +passed' '^a-opencl-gpu +skipped +no <GPU>' '^GPU: +Mock 9000 \(driver 1.2\)'

step "with the host's status, --install uses dpkg, purges afterwards and replaces nothing"
# The host's own libtbb12 is older than the archive's.
pack libtbb12 0.1 && mv debs/libtbb12.deb "$SCRATCH/host"
on_host 'dpkg -i libtbb12.deb >/dev/null; cat /var/lib/dpkg/status' >status
exits 0 debflavor bundle --debs debs --out kit.tar.gz --status status --json
! grep -q libtbb "$SCRATCH/stdout" || fail "the bundle holds a package that the host has"
# shellcheck disable=SC2016 # the host's shell expands them
exits 0 on_host 'dpkg -i libtbb12.deb >/dev/null; before=$(dpkg-query -W)
    tiny-bundle/run --install --require-gpu --out /tmp/out || echo "exit $?"
    [ "$before" = "$(dpkg-query -W)" ]
    grep "Setting up libtiny-b" /tmp/out/b-cpu.log
    dpkg -i tiny-bundle/packages/libtiny-a.deb >/dev/null
    tiny-bundle/run --install --out /tmp/out || echo "exit $?"
    echo >>tiny-bundle/packages/libtiny-a.deb
    tiny-bundle/run || echo "exit $?"'
says '^2 passed, 2 skipped' '^exit 1' 'libtiny-a is already installed' '^exit 3' 'bundle is damaged' '^exit 2'

#!/bin/bash
# Ctrl-C on a terminal ends `build`, `build --suite` and `test`, and leaves no process, mount or chroot.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt build-essential procps python3

hang="sleep 9$$"
interrupt() {
    step "Ctrl-C in ${*:3}"
    local mounts
    mounts=$(cat /proc/mounts)
    "$ROOT/tests/hosts/press-ctrl-c" "$hang" debflavor "$@"
    ! pgrep -xf "$hang" || fail "a child outlived it"
    [ "$mounts" = "$(cat /proc/mounts)" ] || fail "a mount outlived it"
}

subject greet greet
echo "execute_process(COMMAND $hang)" >>greet/CMakeLists.txt
interrupt -C greet build --install-deps --no-lintian
interrupt -C greet build --install-deps --no-lintian --suite "$SUITE"
chroot=$(grep -om 1 '/var/tmp/debflavor-sbuild\.[A-Za-z0-9]*' greet/target/debflavor/build.log)
[ ! -e "$chroot" ] || fail "$chroot outlived it"
[ ! -e greet/target/debflavor/debs ] || fail "an interrupted build left packages"

tiny_project
stanza a-hangs a "$hang"
interrupt -C . test --install-deps --debs debs --only a-hangs

step "the next build recovers"
sed -i '$d' greet/CMakeLists.txt
exits 0 debflavor -C greet build --no-lintian

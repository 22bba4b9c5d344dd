# shellcheck shell=bash
# Shared by the tests of `init`, its recipes and the tutorial. Sourcing it enters a scratch folder.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../hosts/lib.sh"
# shellcheck source=tests/upstreams/sources.sh
. "$ROOT/tests/upstreams/sources.sh"

export DEBFULLNAME="Test Maintainer" DEBEMAIL=maintainer@debflavor.test
TOP=$PWD

enter_fixture() {
    step "$1"
    cp -R "$ROOT/tests/fixtures/upstreams/$1" "$TOP"
    cd "$TOP/$1" || exit
}

# enter_tally SYSTEM: a fresh copy of the fixture, with the files of that build system.
enter_tally() {
    step "tally with $1"
    local top
    top=$(mktemp -d "$TOP/$1.XXX")
    cp -R "$ROOT/tests/fixtures/upstreams/tally-1.0" "$top"
    cd "$top/tally-1.0" || exit
    mv "$1"/* .
    rm -r meson autotools make
}

# holds FILE PATTERN...: a line of the file matches each.
holds() {
    exits 0 cat "$1"
    says "${@:2}"
}

# ships PACKAGE PATTERN...: the last build's package has a path that matches each.
ships() {
    exits 0 dpkg-deb --contents target/debflavor/debs/"$1"_*.deb
    says "${@:2}"
}

# links MODULE HEADER CONDITION: a C program builds against the last build's packages, and finds the condition true.
links() {
    local root=$SCRATCH/root deb libraries flags
    libraries=$root/usr/lib/$(cc -print-multiarch)
    rm -rf "$root"
    for deb in target/debflavor/debs/*.deb; do dpkg-deb --extract "$deb" "$root"; done
    sed -i "s|\([=IL]\)/usr|\1$root/usr|g" "$libraries"/pkgconfig/*.pc
    read -ra flags < <(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs "$1")
    printf '#include <stdio.h>\n#include <%s>\nint main(void) { return !(%s); }\n' "$2" "$3" >"$root/client.c"
    exits 0 cc -Werror=implicit-function-declaration -I"$root/usr/include" -o "$root/client" "$root/client.c" "${flags[@]}"
    exits 0 env LD_LIBRARY_PATH="$libraries" "$root/client"
}

# new_entry VERSION: what `dch` does.
new_entry() {
    local entry
    entry="$(dpkg-parsechangelog -SSource) ($1) unstable; urgency=medium\n\n  * More.\n\n -- $DEBFULLNAME <$DEBEMAIL>  $(date -R)\n"
    sed -i "1i $entry" debian/changelog
}

# with_packages SCRIPT: runs it in a throwaway root, where `get PACKAGE...` installs the last build's packages with apt.
with_packages() {
    # shellcheck disable=SC2016 # the inner shell expands it
    local get='get() { apt-get install -qq --no-install-recommends $(for p; do echo ./target/debflavor/debs/${p}_*.deb; done); }'
    exits 0 "$ROOT/tests/in-root" --bind . bookworm sh -exc "$get; $1"
}

#!/bin/bash
# Meson, Autotools and Make each have what CMake has.
#   tests/upstreams/build-systems.sh [SYSTEM...]

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

# The option for the fast flavor, the one for the plugins' folder, and one that upstream lacks.
SYSTEMS='meson meson.fast=true meson.plugins meson.slow
autotools configure.enable-fast=true configure.with-plugins configure.enable-slow
make make.FAST=yes make.PLUGINS make.SLOW'
# shellcheck disable=SC2016 # the inner shell expands it
RUN='apt-get install -qq --no-install-recommends pkgconf
    run() { make -sBC /tmp -f /usr/share/libtally-examples/Makefile FLAVOR=$1; /tmp/$1/check | grep -x "$1 sum 5"; }'

coexist() {
    step "$1"
    exits 0 debflavor set project "source.coinstall=$1"
    rm -f debian/inventory
    exits 0 debflavor build --install-deps
    says ' 0 errors'
    with_packages "$RUN; $2"
}

while read -r system fast plugins unknown <&3; do
    [ $# = 0 ] || [[ " $* " == *" $system "* ]] || continue
    enter_tally "$system"
    exits 0 debflavor init
    holds debian/profiles/project.toml "^build-system = \"$system\""
    exits 0 debflavor examples
    says '^sum +check.c'
    exits 0 debflavor build --install-deps
    says ' 0 errors' "Running upstream's tests"
    [ "$system" != make ] || holds debian/profiles/project.toml '^drop-flags = .*-march=native' '^force-flags = true'
    links tally tally.h '*tally_mode() == 112'

    mv debian/profiles/{default,plain}.toml
    touch debian/profiles/fast.toml
    printf '\n[[example]]\nsource = "check.c"\n' >>debian/profiles/project.toml
    exits 0 debflavor set fast "$fast" "$unknown=yes"
    exits 2 debflavor build fast
    says "${unknown#*.}"
    exits 0 debflavor set fast --unset "$unknown"

    coexist rename 'get libtally-fast1 libtally-fast-dev libtally-plain1 libtally-plain-dev libtally-common-dev libtally-examples
        run fast; run plain'
    coexist alternatives 'get libtally1-fast libtally-fast-dev libtally1-plain libtally-plain-dev libtally-common-dev libtally-examples
        run fast; run plain'
    coexist conflicts 'get libtally1-fast libtally-fast-dev libtally-common-dev libtally-examples
        run fast; get libtally1-plain; /tmp/fast/check | grep plain'
    printf '\n[[library]]\nname = "voice"\nsoversion = "0"\nkind = "plugin"\n' >>debian/profiles/project.toml
    sed -i 's/^coinstall = .*/coinstall = "plugins"/' debian/profiles/project.toml
    exits 0 debflavor set project "build.$plugins={plugin-dir}"
    # shellcheck disable=SC2016 # the inner shell expands it
    coexist plugins 'get libtally1 libtally1-fast libtally1-plain
        for flavor in fast plain; do grep -r "$flavor voice" /usr/lib/*/*tally*/; done'

    step "a test of upstream's fails"
    sed -i 's/!= 5/!= 6/' check.c
    exits 1 debflavor build
    says "upstream's tests"
done 3<<<"$SYSTEMS"

#!/bin/bash
# What commands print: the JSON of format 1, and progress under --quiet and --verbose.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/lib.sh"
subject greet greet && cd greet

# reports STATUS NAME ARGUMENT...
reports() {
    exits "$1" debflavor --json "${@:3}"
    keeps_shape "$2"
}

step "profiles and the host"
reports 0 doctor doctor
reports 0 set set quiet summary=whispers
reports 0 waive waive undefined-symbol:greet_absent --reason 'Programs define it.'
reports 1 generate-check generate --check
reports 0 generate generate

step "a first release, whose progress is plain lines on stderr"
exits 0 debflavor build quiet --install-deps --no-lintian
grep -q '^Compiling quiet' "$SCRATCH/stderr" || fail "there was no progress"
! grep -q -e $'\r' -e $'\033' -e dh_install "$SCRATCH/stderr" || fail "a log holds more than plain progress"
reports 0 abi-accept abi accept quiet

step "a break, built quietly"
sed -i 's/greet_plugins(void)/greet_plugins(int loudness)/' include/greet.h greet.c
sed -i 's/greet_plugins()/greet_plugins(1)/' examples/hello.c
reports 1 build build quiet --no-lintian --quiet
! grep -q Compiling "$SCRATCH/stderr" || fail "--quiet shows progress"
reports 1 abi-check abi check quiet
reports 0 abi-bump abi bump --force-soversion

step "the new soname, built verbosely"
exits 0 debflavor build quiet --no-lintian --verbose
says dpkg-buildpackage dh_install

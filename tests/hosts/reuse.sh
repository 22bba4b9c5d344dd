#!/bin/bash
# A prepared testbed serves again, and never lets a test pass that a fresh one would fail.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/lib.sh"

mkdir -p "$SCRATCH/cache/debflavor" "$CACHE"/../debflavor/{roots,downloads} debian/tests
ln -s "$CACHE"/../debflavor/{roots,downloads} "$SCRATCH/cache/debflavor"
export XDG_CACHE_HOME=$SCRATCH/cache
store=$XDG_CACHE_HOME/debflavor/testbeds

# build NAME TEXT [FIELD...]: the package NAME, in one version whatever it holds.
build() {
    mkdir -p "$1/usr/share"
    echo "$2" >"$1/usr/share/ours"
    pack "$1" 1.0-1 "${@:3}"
}

# add_test NAME DEPENDS COMMAND
add_test() {
    printf '%s\n' "Test-Command: $3" "Features: test-name=$1" 'Restrictions: allow-stderr' "Depends: $2" '' \
        >>debian/tests/control
}

# passes NAME HOW: that test passes, and its log says how its testbed came about.
passes() {
    exits 0 debflavor test --debs debs --only "$1"
    says "^$1 +passed"
    logs "$@"
}

logs() {
    grep -q "^$2" "target/debflavor/tests/$1.log" || fail "no '$2' in:"$'\n'"$(cat "target/debflavor/tests/$1.log")"
}

printf 'Source: tiny\nBuild-Depends: ed\n' >debian/control
printf '\nPackage: %s\nArchitecture: any\n' one two >>debian/control
build one first 'Depends: libtbb12'
build two second 'Depends: libtbb12'
has_tbb='ls /usr/lib/*/libtbb.so.12'
add_test writes one "$has_tbb && ! grep scribble /etc/issue /usr/share/doc/libtbb12/copyright && test ! -e /scribble &&
 echo scribble | tee -a /etc/issue /usr/share/doc/libtbb12/copyright /scribble &&
 test -d /var/cache/testbed/downloads && ! touch /var/cache/testbed/downloads/scribble"
add_test asks-more 'one, ed' 'command -v ed'
add_test asks-less one "$has_tbb && ! command -v ed && grep first /usr/share/ours"
add_test other two '! dpkg -s one && grep second /usr/share/ours'
add_test builds 'one, @builddeps@' 'command -v ed'
add_test unmet 'one, no-such-package' true

step "two first runs at once both pass"
mkdir ../twin
cp -r debs debian ../twin
debflavor --quiet -C ../twin test --debs debs --only other >/dev/null &
exits 0 debflavor test --debs debs --only writes
wait $! || fail "the run beside it failed"

step "nothing that a test wrote survives"
passes writes Reusing

step "a test has only its own dependencies, and flavors with the same ones share a testbed"
exits 0 debflavor test --debs debs --only 'asks-*' --only other
logs asks-more Preparing
logs asks-less Reusing
logs other Reusing

step "a damaged cache is made anew"
for entry in "$store"/{layer,choice}-*; do
    printf damage | dd of="$entry" bs=1 seek=3 conv=notrunc status=none
done
for tree in "$store"/base-*/tree; do
    as_root install /bin/true "$tree/usr/bin/ed"
done
passes asks-less Preparing

step "old entries and the remains of killed runs go"
touch -d '8 days ago' "$store"/layer-* "$store/new.killed"
passes asks-less Preparing
[ ! -e "$store/new.killed" ] || fail "an unfinished entry was kept"

step "our packages are installed afresh, with the dependencies that they have now"
build one rebuilt 'Depends: libtbb12'
exits 1 debflavor test --debs debs --only asks-less
logs asks-less Reusing
build one first
exits 1 debflavor test --debs debs --only asks-less
grep -q 'libtbb.so.12.*No such file' target/debflavor/tests/asks-less-stderr || fail "an older build's dependency stayed"

step "autopkgtest judges what cannot be prepared"
passes builds 'Setting up ed'
mkdir -p two/DEBIAN
install /dev/stdin two/DEBIAN/postinst <<<$'#!/bin/sh\nexit 1'
build two second 'Depends: libtbb12'
exits 1 debflavor test --debs debs --only unmet --only other
says '^unmet +FAILED +its dependencies cannot' '^other +FAILED +its dependencies cannot'

#!/bin/bash
# Further repositories, components and pockets in builds, testbeds and bundles, and a derivative's own mirror and keys.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
# shellcheck source=tests/repositories.sh
. "$ROOT/tests/repositories.sh"
need_apt distro-info-data autopkgtest sbuild mmdebstrap uidmap iproute2 lintian

# offer POOL VERSION [FIELD...]: a library and its -dev package as a vendor makes them, with no shlibs file.
offer() {
    local libraries
    libraries=usr/lib/$(cc -print-multiarch)
    mkdir -p "libtone1/$libraries" "libtone-dev/$libraries" libtone-dev/usr/include "$1"
    echo "int tone(void) { return ${2%%.*}; }" | cc -shared -fPIC -Wl,-soname,libtone.so.1 -o "libtone1/$libraries/libtone.so.1" -xc -
    ln -s libtone.so.1 "libtone-dev/$libraries/libtone.so"
    echo 'typedef int pitch; pitch tone(void);' >libtone-dev/usr/include/tone.h
    pack libtone1 "$2" "${@:3}"
    pack libtone-dev "$2" "Depends: libtone1 (= $2)" "${@:3}"
    mv debs/* "$1"
}

# sections FOLDER: each package with its section.
sections() {
    local deb
    # shellcheck disable=SC2016 # dpkg expands them
    for deb in "$1"/*.deb; do dpkg-deb --show --showformat '${Package} ${Section}\n' "$deb"; done
}

subject greet greet
sed -i '1i #include <tone.h>' greet/include/greet.h
echo 'pitch greet_pitch(void);' >>greet/include/greet.h
echo 'pitch greet_pitch(void) { return tone(); }' >>greet/greet.c
echo 'target_link_libraries(greet PRIVATE tone)' >>greet/CMakeLists.txt
rm greet/debian/profiles/loud.toml
debflavor -C greet --quiet set quiet 'build-depends=["libtone-dev (>= 2)"]' 'dev-depends=["libtone-dev (>= 2)"]'
cp -R greet plain
built=greet/target/debflavor/debs

step "a dependency that only a further repository has"
offer vendor/pool/all/main 2.1-1
sign_repository vendor all
mkdir -p stranger/pool/all/main && sign_repository stranger all
serve vendor
exits 3 debflavor -C greet build --suite "$SUITE" --no-lintian
says libtone-dev 'name .apt-components. or an .apt-repository.'

step "a wrong key is refused, by each command"
cp stranger/key.asc greet/debian/vendor.asc
debflavor -C greet --quiet set quiet "apt-repository.vendor={uri = '$URL', suite = 'all', key = 'debian/vendor.asc'}"
exits 2 debflavor -C greet build --suite "$SUITE"
says 'the repository .vendor. is not signed by debian/vendor.asc' 'quiet.toml:[0-9]'
exits 2 debflavor -C greet build --install-deps
says 'is not signed by'

step "the right key, as Windows saves it"
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' vendor/key.asc; } >greet/debian/vendor.asc
exits 0 debflavor -C greet build --suite "$SUITE" --test
says 'quiet-cpu +pass'
exits 0 sections $built
says '^libgreet-quiet1 contrib/libs$' '^libgreet-quiet-dev contrib/libdevel$' '^libgreet-examples contrib/devel$'
exits 0 dpkg-deb --field $built/libgreet-quiet1_*.deb Depends
says 'libtone1 \(>= 2.1\)' 'libtone1 \(<< 3~\)'
exits 0 debflavor -C greet bundle --out "$PWD/kit.tar.gz"
tar xf kit.tar.gz
exits 0 greet-bundle/run
says 'quiet-cpu +passed'

step "a repository that changes its key is refused, though its lists are in the cache"
rm vendor/.secret && sign_repository vendor all
for command in test bundle; do
    exits 2 debflavor -C greet $command
    says 'is not signed by'
done

step "a folder that only its owner can enter, for an ordinary user and with a binary key"
rm -rf greet/target && cp -R greet "$SCRATCH/user"
cp -R vendor "$SCRATCH/user/../user-cache" && chmod 700 "$SCRATCH/user-cache/pool"
gpg --dearmor <vendor/key.asc >"$SCRATCH/user/debian/vendor.asc"
echo debian/vendor.asc >"$SCRATCH/user/debian/source/include-binaries"
debflavor -C "$SCRATCH/user" --quiet set quiet apt-repository.vendor.uri=../user-cache
exits 0 as_nobody nobody:200000:65536 build --suite "$SUITE" --no-lintian --test
says 'quiet-cpu +pass'

step "a derivative on loopback, which poses as Ubuntu's noble"
export XDG_CACHE_HOME=$SCRATCH/cache
exits 3 env DEBFLAVOR_UBUNTU_KEYRING=/nonexistent debflavor -C plain build --suite noble
says 'install ubuntu-keyring'
mkdir -p offshoot/pool/noble{,-updates,-security,-backports}/{main,universe,restricted,multiverse}
# It is made of this suite's packages, with CMake in universe.
exits 0 "$ROOT/tests/in-root" --bind offshoot/pool/noble "$SUITE" sh -ec '
    apt-get -qq update && : >/tmp/status && mkdir /tmp/partial
    apt-get -qq -o Dir::State::status=/tmp/status -o Dir::Cache::archives=/tmp install --download-only --no-install-recommends \
        "?essential" "?priority(required)" apt aptitude build-essential cmake debhelper eatmydata fakeroot pkgconf usrmerge autopkgtest python3-debian
    mv /tmp/cmake*.deb universe && mv /tmp/*.deb main'
offer offshoot/pool/noble/multiverse 1.0-1 'Section: multiverse/libs'
offer offshoot/pool/noble-backports/multiverse 2.0-1 'Section: multiverse/libs'
for pocket in '' -updates -security; do sign_repository offshoot noble$pocket Origin=Ubuntu Label=Ubuntu Codename=noble; done
sign_repository offshoot noble-backports Origin=Ubuntu Label=Ubuntu Codename=noble NotAutomatic=yes ButAutomaticUpgrades=yes
serve offshoot
export DEBFLAVOR_UBUNTU_MIRROR=$URL DEBFLAVOR_UBUNTU_KEYRING=$PWD/stranger/key.asc
exits 3 debflavor -C plain build --suite noble
says 'NO_PUBKEY|not signed'
DEBFLAVOR_UBUNTU_KEYRING=$PWD/offshoot/key.asc

step "its backports, and a further component"
sed -i '1s/ [^ ]*;/ noble;/' plain/debian/changelog
exits 3 debflavor -C plain build --suite noble-backports
says libtone-dev
debflavor -C plain --quiet set quiet apt-components=non-free
exits 3 debflavor -C plain build --suite noble
says libtone-dev
exits 0 debflavor -C plain build --suite noble-backports --test
says 'quiet-cpu +pass'
grep -q 'libtone-dev (= 2.0-1)' plain/target/debflavor/debs/*.buildinfo || fail "the build did not use the backport"
exits 0 sections plain/target/debflavor/debs
says '^libgreet-quiet1 contrib/libs$'
exits 0 debflavor -C plain bundle --json
says '"libtone1": "2.0-1"'

step "Debian's own backports and non-free"
unset XDG_CACHE_HOME
subject greet backport
rm backport/debian/profiles/loud.toml
newer=$(source_apt apt-cache "$SUITE-backports" showsrc --only-source cmake | sed -n 's/^Version: //p' | tail -n 1)
debflavor -C backport --quiet set quiet apt-components=non-free "build-depends=['cmake (>= $newer)']" depends=unrar
exits 0 debflavor -C backport build --suite "$SUITE-backports" --no-lintian --test
says 'quiet-cpu +pass'

step "a local build leaves the host's sources alone, and an autopkgtest server's testbed gets the repository"
cp vendor/key.asc greet/debian/vendor.asc
debflavor -C greet --quiet set quiet apt-repository.vendor.uri=../vendor
offer other 2.0-1 'Section: non-free/libs'
cp -R plain undeclared
echo 'libtone 1 libtone1' >undeclared/debian/shlibs.local
debflavor -C undeclared --quiet set quiet --unset apt-components
locally() {
    find /etc/apt -type f -exec cksum {} + >/tmp/before
    ../debflavor -C greet build --install-deps --no-lintian
    find /etc/apt -type f -exec cksum {} + | diff /tmp/before -
    dpkg --purge libtone-dev libtone1
    ../debflavor -C greet test --debs target/debflavor/debs --install-deps -- null
    dpkg --install other/*.deb
    ../debflavor -C undeclared build --no-lintian
}
exits 1 "$ROOT/tests/in-root" --bind . --bind "$SCRATCH" "$SUITE" bash -ec "$(declare -f locally); locally"
says '0 errors, 0 warnings, 0 waived, 0 not checked' 'quiet-cpu +pass' 'wrong-section' 'apt-components = \["non-free"\]'

#!/bin/bash
# The chroot of `build --suite`: no network, the same bytes for root and for a user, and failures that name their cause.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"

subject greet greet
cat >>greet/CMakeLists.txt <<'END'
file(STRINGS /proc/net/route routes REGEX "^[^I]")
if(routes)
  message(FATAL_ERROR "the build has a network")
endif()
END
sed -i '1s/ [^ ]*;/ UNRELEASED;/' greet/debian/changelog
cp -R greet "$SCRATCH/user"

step "the build has no route, and the changelog decides where an upload goes"
exits 0 debflavor -C greet build --suite "$SUITE" --install-deps --out "$PWD/first"
grep -qx 'Distribution: UNRELEASED' first/*_source.changes || fail "the .changes ignores the changelog"

step "an ordinary user gets the same packages"
exits 0 as_nobody nobody:200000:65536 build --suite "$SUITE" --no-lintian
says ' 0 not checked'
same_packages first "$SCRATCH/user/target/debflavor/debs"

step "the source package holds what git tracks, and a later revision gets no other orig tarball"
git() { command git -C greet -c user.name=T -c user.email=t@example.org "$@"; }
git init -q && echo .env >greet/.gitignore && git add -A && git commit -qm first
touch greet/{,debian/}.env greet/id_ed25519
exits 0 debflavor -C greet build --suite "$SUITE" --no-lintian quiet --out "$PWD/second"
says 'does not track: .env, debian/.env, id_ed25519$'
! for part in second/*.tar.*; do tar -tf "$part"; done | grep -e env -e ed25519 || fail "an untracked file was released"
exits 0 debflavor -C greet abi accept
exits 1 debflavor -C greet publish
says 'chroot of a clean build is not kept'
sed '1s/1.0-1/1.0-2/' greet/debian/changelog >changelog && sed 1s/UNRELEASED/unstable/ greet/debian/changelog >>changelog
cp changelog greet/debian && echo >>greet/greet.c
exits 2 debflavor -C greet build --suite "$SUITE"
says '1.0-1 was released with it'
git checkout -q .

step "a build dependency that the suite lacks is named"
exits 0 debflavor -C greet set loud 'build-depends=["libgreet-absent-dev"]'
exits 3 debflavor -C greet build --suite "$SUITE"
says libgreet-absent-dev

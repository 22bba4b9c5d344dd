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
same_packages first "$SCRATCH/user/target/debflavor/debs"

step "a build dependency that the suite lacks is named"
exits 0 debflavor -C greet set loud 'build-depends=["libgreet-absent-dev"]'
exits 3 debflavor -C greet build --suite "$SUITE"
says libgreet-absent-dev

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

step "the chroot shows what the build files hide, and debian/ is made to suit"
mkdir -p one/debian/profiles && cd one
echo 'int one(void);' >one.h
echo 'int one(void) { return 1; }' >one.c
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.19)
project(one C)
set(CMAKE_INSTALL_LIBDIR lib64)
add_library(one SHARED one.c)
set_target_properties(one PROPERTIES SOVERSION 1)
install(TARGETS one)
install(FILES one.h TYPE INCLUDE)
END
sed 's/^greet/one/' ../greet/debian/changelog >debian/changelog
touch debian/profiles/default.toml
cat >debian/profiles/project.toml <<'END'
format = 1
[source]
name = 'one'
build-system = 'cmake'
summary = 'the first number'
description = 'One knows a number. It stands in for a real upstream in tests.'
license = 'Apache-2.0'
[[library]]
name = 'one'
soversion = '1'
END
exits 0 debflavor build --suite "$SUITE" --no-lintian
says 'Building again'
grep -qx 'upstream lacks layout' debian/inventory || fail "the inventory has not learned of lib64"

step "a right guess stands"
sed -i 's/^set(CMAKE_INSTALL_LIBDIR.*/include(GNUInstallDirs)/' CMakeLists.txt
sed -i '/^upstream lacks/d' debian/inventory
rm -rf target
exits 0 debflavor build --suite "$SUITE" --no-lintian
grep -qx 'upstream lacks pkg-config cmake-config' debian/inventory || fail "$(cat debian/inventory)"

#!/bin/bash
# `init`, then `build` with no edit, on small upstreams with the faults of real ones.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

enter_fixture awkward
exits 0 debflavor init
says 'no debian/watch' 'only as a static library'
holds debian/profiles/project.toml '^force-shared = true' '^link-libraries = \["m"\]' \
    '^drop-flags = .*-march=native.*-Werror' '^leave-out = \["stripped", "tests", "showcase"\]'
exits 2 debflavor init
says 'never overwrites'
exits 0 debflavor build --install-deps --no-lintian
! grep -e =native -e -m64 target/debflavor/build.log || fail "a dropped flag reached the compiler"
links awkward awkward.h 'awkward_cosine(0) == 2'

enter_fixture crowded
exits 0 debflavor init --json
keeps_shape init
exits 0 jq -e '.format == 1 and .version == "1.4-1" and (.created | index("../crowded_1.4.orig.tar.gz"))
    and .packages == ["libcrowded3", "libcrowded-dev", "crowded-tools", "crowded-doc", "crowded-data"]
    and (.review | any(contains("usr/stray.txt")))' <<<"$(cat "$SCRATCH/stdout")"
holds debian/profiles/project.toml '^cmake.CROWDED_BUILD_SHARED = true' '^build-depends = \["zlib1g-dev"\]' \
    '^dev-depends = \["zlib1g-dev"\]' '^check-options = \["CROWDED_TESTS"\]' '^check-args = .*miscounts'
holds debian/watch 'github.com/example/crowded'
exits 0 debflavor examples
says '^counts +headcount.c +3'
exits 0 debflavor examples --json
keeps_shape examples
exits 1 debflavor build --install-deps
says "debflavor waive 'lintian:custom-library-search-path"
exits 0 debflavor waive custom-library-search-path --reason 'The program finds its data so.'
exits 0 debflavor waive library-not-linked-against-libc --reason 'It calls only zlib.'
# Not `build`, which compiles anew if another suite has installed a -dev package meanwhile.
exits 0 debflavor check
says 'Packing the last build again' ' 0 errors'
exits 0 debflavor build
says ' 0 errors' 'check-args.* .*miscounts'
ships crowded-tools usr/bin/headcount
ships crowded-doc 'html/api page.html'
ships crowded-data usr/share/crowded/heads.dat
links crowded crowded.h 'crowded_count() == 3'

step "the second upload"
sed -i 's/VERSION 1.4/VERSION 1.5/; s/CROWDED_DOUBLE/CROWDED_TWICE/; s/heads.dat/people.dat/' CMakeLists.txt
new_entry 1.5-1
exits 0 debflavor build --no-lintian
says 'crowded-doc_1.5-1' 'option went: CROWDED_DOUBLE' 'option came: CROWDED_TWICE' \
    'file went: usr/share/crowded/heads.dat' 'file came: usr/share/crowded/people.dat'

enter_fixture oxide
mv Cargo.toml.in Cargo.toml
exits 0 debflavor init
exits 0 debflavor build --install-deps --no-lintian
ships liboxide2 'liboxide.so.2$|liboxide.so.2 ->'
links oxide api.h 'oxide_add(2, 3) == 5'

enter_fixture carbide
mv Cargo.toml.in Cargo.toml
exits 0 debflavor init
exits 0 debflavor build --install-deps --no-lintian
ships libcarbide0.7 'libcarbide.so.0.7 ->'
links carbide carbide.h 'carbide_double(4) == 8'

step "what cannot be packaged"
mkdir "$TOP/bare" && cd "$TOP/bare"
exits 2 debflavor init
says 'there is no CMakeLists.txt'
printf 'project(bare NONE)\nadd_library(bare INTERFACE)\n' >CMakeLists.txt
exits 2 debflavor init
says 'no library that could be shared'
printf 'project(bare NONE)\nmessage(FATAL_ERROR "Set BARE_KEY")\n' >CMakeLists.txt
exits 3 debflavor init
says 'Set BARE_KEY' '-D NAME=VALUE'
[ "$(ls -A)" = CMakeLists.txt ] || fail "a failed init left files"

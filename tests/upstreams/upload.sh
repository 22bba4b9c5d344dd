#!/bin/bash
# What Debian's review and tools ask of a source: its copyright file, its crates, and git-buildpackage.
#   tests/upstreams/upload.sh [copyright|gbp_repository|crates...]

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"
# dpkg-buildpackage alone cannot work under a space.
TOP=$SCRATCH/plain && mkdir "$TOP"
export GIT_AUTHOR_NAME=$DEBFULLNAME GIT_COMMITTER_NAME=$DEBFULLNAME EMAIL=$DEBEMAIL

copyright() {
    enter_tally make
    mkdir third_party
    printf '// SPDX-License-Identifier: GPL-3.0-or-later\n// Copyright 2019 The Other Project\n' >third_party/other.c
    cp /usr/share/common-licenses/Apache-2.0 LICENSE
    exits 0 debflavor init
    holds debian/copyright '^Files: third_party/\*' '2019 The Other Project' '^License: GPL-3.0\+' '^Files: tally.c' \
        common-licenses/Apache-2.0 common-licenses/GPL-3
    ! grep 'Grant of Patent' debian/copyright || fail "the Apache licence is pasted"
    exits 0 debflavor build --no-lintian

    sed -i 's/GPL-3.0-or-later/MPL-2.0/' third_party/other.c
    new_entry 1.1-1
    exits 0 debflavor build --no-lintian
    says 'licence came: MPL-2.0' 'licence went: GPL-3.0\+'
}

# import_into_git NAME VERSION: the current folder becomes a repository, as `gbp import-orig` makes them.
import_into_git() {
    need_apt git-buildpackage pristine-tar
    tar -C .. -czf "../$1_$2.orig.tar.gz" "${PWD##*/}"
    git init --quiet --initial-branch=main ../repository
    cd ../repository
    exits 0 gbp import-orig --no-interactive --pristine-tar --debian-branch=main "../$1_$2.orig.tar.gz"
}

commit_and_clone() {
    git add --all
    git commit --quiet --message 'Add the packaging'
    mkdir ../elsewhere
    cd ../elsewhere
    exits 0 gbp clone --pristine-tar --debian-branch=main ../repository
    cd repository
}

gbp_repository() {
    enter_tally autotools
    import_into_git tally 1.0
    exits 0 debflavor init
    exits 0 debflavor build --no-lintian
    commit_and_clone
    exits 0 gbp buildpackage --git-builder='dpkg-buildpackage --no-sign'
    cmp ../tally_1.0.orig.tar.gz ../../tally_1.0.orig.tar.gz
    exits 0 dpkg-deb --contents ../libtally1_1.0-1_*.deb
    says libtally.so.1
}

crates() {
    local profiles=--build-profiles=pkg.carbide.rustup
    enter_fixture carbide
    mv Cargo.toml.in Cargo.toml
    echo 'int carbide_double(int a);' >carbide.h
    # This one ships config.guess.
    printf '\n[dependencies]\nlibc = "0.2.100"\nlibffi-sys = { version = "=2.3.0", optional = true }\n' >>Cargo.toml
    cargo generate-lockfile --quiet
    import_into_git carbide 0.7.1
    exits 0 debflavor init
    # A host cannot have the cbindgen of both of Debian 12's Rusts.
    exits 0 debflavor set project 'library.0.headers=["carbide.h"]' --unset library.0.cbindgen
    exits 0 debflavor build --install-deps --no-lintian
    commit_and_clone

    step "vendored crates, in a checkout"
    exits 0 debflavor vendor
    compgen -G 'vendored-crates/libffi-sys*/libffi/config.guess' >/dev/null || fail "no crate has config.guess"
    git commit --quiet --all --message 'Credit the crates'
    exits 0 gbp buildpackage --git-builder="dpkg-buildpackage --no-sign $profiles"
    holds ../carbide_0.7.1-1.dsc orig-vendored-crates

    step "Debian's crates"
    cd "$TOP/repository"
    sed -i 's/^libffi-sys.*/memchr = "1"/' Cargo.toml
    exits 0 debflavor set project source.crates=debian
    exits 2 debflavor build --install-deps
    says 'lacks these crates' 'librust-memchr-1\+default-dev'
    sed -i /^memchr/d Cargo.toml
    exits 0 debflavor build --install-deps
    holds debian/control 'librust-libc-0.2\+default-dev \(>= 0.2.100-~~\)'
    exits 0 dpkg-deb --field target/debflavor/debs/libcarbide0.7_*.deb Static-Built-Using
    says 'rust-libc \(= 0.2'
    links carbide carbide/carbide.h 'carbide_double(4) == 8'
}

[ $# -gt 0 ] || set -- copyright gbp_repository crates
for part; do "$part"; done

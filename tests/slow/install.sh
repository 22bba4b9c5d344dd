#!/bin/bash
# debflavor works outside this checkout: installed from its .deb or from git, and packaged as a crate.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
# shellcheck source=tests/upstreams/sources.sh
. "$ROOT/tests/upstreams/sources.sh"

# packages_kissfft SETUP: runs the script in a throwaway root, and then the debflavor that it installed.
packages_kissfft() {
    as_root rm -rf work && mkdir work
    unpack_upstream bookworm kissfft work/kissfft
    "$ROOT/tests/in-root" --bind . bookworm sh -ec "$1
        export DEBFULLNAME='Test Maintainer' DEBEMAIL=maintainer@example.org
        cd work/kissfft
        debflavor init --recipe kissfft
        debflavor build --install-deps
        apt-get install -qq ./target/debflavor/debs/*.deb"
}

step "the .deb"
debflavor -C "$ROOT" build debflavor --install-deps --out "$PWD/debs"
packages_kissfft 'apt-get install -qq --no-install-recommends ./debs/debflavor_*.deb'

export CARGO_TARGET_DIR=$CACHE/install-target
for locked in --locked ''; do
    step "cargo install --git $locked"
    cargo install --quiet --force ${locked:+"$locked"} --git "file://$ROOT" --root installed debflavor
    packages_kissfft 'cp installed/bin/debflavor /usr/local/bin'
done

step "cargo package"
cargo package --quiet --locked --allow-dirty --manifest-path "$ROOT/Cargo.toml" --package debflavor

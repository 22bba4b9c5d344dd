# shellcheck shell=bash
# What tests/upstreams/sweep asks of apt.

# shellcheck source=tests/lib.sh
. tests/lib.sh
# shellcheck source=tests/upstreams/sources.sh
. tests/upstreams/sources.sh

# prepare SUITE: debflavor, and the root SUITE+tools of tests/in-root, with what any maintainer's host has.
prepare() {
    local root=$CACHE/roots/$1+tools
    [ -n "${DEBFLAVOR-}" ] || cargo build --quiet --package debflavor
    [ ! -d "$root" ] || return 0
    tests/in-root "$1" true
    as_root rm -rf "$root.new"
    as_root cp -a "$CACHE/roots/$1" "$root.new"
    as_root cp /etc/resolv.conf /etc/hosts "$root.new/etc/"
    echo 'man-db man-db/auto-update boolean false' | as_root chroot "$root.new" debconf-set-selections
    as_root env DEBIAN_FRONTEND=noninteractive chroot "$root.new" apt-get install -qq --no-install-recommends \
        debhelper cmake meson pkgconf lintian licensecheck libclang-dev ccache >&2
    as_root mv "$root.new" "$root"
}

list_sources() {
    source_apt apt-get "$1" indextargets --format "\$(FILENAME)" | xargs /usr/lib/apt/apt-helper cat-file
}

# dependency_bytes SUITE SOURCE: how much that root would download to build it as Debian does.
dependency_bytes() {
    local root=$CACHE/roots/$1+tools known=$CACHE/upstream-sweep/sizes/$1/$2 relations
    if [ ! -e "$known" ]; then
        mkdir -p "${known%/*}"
        relations=$(source_apt apt-cache "$1" showsrc --only-source "$2" | sed -n '/^$/q; s/^Build-Depends[^:]*: //p' | paste -sd ,)
        as_root chroot "$root" apt-get satisfy -qq --no-install-recommends --print-uris "$relations" |
            awk '{ sum += $3 } END { print sum + 0 }' >"$known.new"
        mv "$known.new" "$known"
    fi
    cat "$known"
}

#!/bin/bash
# kissfft and primula from source to user: sbuild for each suite, lintian, a signed repository, a fresh root.
#   tests/slow/sbuild.sh [SUBJECT [SUITE [FLAVOR...]]]

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt apt-utils gpg gpg-agent
new_key 'Test Maintainer <maintainer@example.org>'

# Builds and runs an example of the packages that apt has just installed.
declare -A EXAMPLE=(
    [kissfft]='make -f /usr/share/libkissfft*-examples/Makefile twotonetest && ./*/twotonetest | grep "snr ranges"'
    [primula]='make -f /usr/share/libprimula-examples/Makefile matmul && ./*/matmul cpu | grep "passed on CPU"'
)

release() {
    local name=$1 suite=$2 out=$PWD/$1-$2 examples
    step "$name builds for $suite, and this host's lintian accepts the upload"
    exits 0 debflavor -C "$name" build --suite "$suite" --install-deps --out "$out" "${@:3}"
    says '^Audited .*: 0 errors, .* 0 waived, '
    all_was_checked
    grep -E '^(warning|Audited)' "$SCRATCH/stdout"
    grep -q '^Architecture: source$' "$out"/*_source.changes || fail "there is no source-only upload"
    debflavor -C "$name" --quiet publish --out "$out/repository" --url file:/srv/repository >"$out/entry"
    examples=$(basename "$out"/*-examples_*.deb)

    step "in a fresh $suite root, apt checks the signature and installs ${examples%%_*}, and an example runs"
    # shellcheck disable=SC2016 # the root's shell expands them
    exits 0 "$ROOT/tests/in-root" --bind "$out" "$suite" sh -exc '
        cp -R repository /srv && cp entry /etc/apt/sources.list.d/ours.sources
        apt-get -qq update --error-on=any
        apt-get -qq install "$0" >/dev/null
        (mkdir /tmp/work && cd /tmp/work && eval "$1")' "${examples%%_*}" "${EXAMPLE[$name]}"

    [ "$suite" != "$SUITE" ] || return 0
    step "$suite's own lintian accepts the upload too"
    # shellcheck disable=SC2016 # the root's shell expands it
    exits 0 "$ROOT/tests/in-root" --bind "$out" "$suite" sh -ec '
        apt-get -qq update
        apt-get -qq install --no-install-recommends lintian >/dev/null
        cp -R . /tmp/upload && cd /tmp/upload
        lintian --allow-root --fail-on error ./*_$(dpkg --print-architecture).changes'
    cat "$SCRATCH/stdout"
}

for name in ${1:-kissfft primula}; do
    subject "$name" "$name"
    for suite in ${2:-bookworm trixie}; do
        release "$name" "$suite" "${@:3}"
    done
done

if [ -d "primula-$SUITE" ]; then
    step "the vendored crates are in the copyright file, and the bundle is under 50 MiB"
    tar -xOf "primula-$SUITE"/*.debian.tar.* debian/copyright >copyright
    for crate in $(tar -tf "primula-$SUITE"/*.orig-vendored-crates.tar.* | grep -E '^[^/]+/[^/]+/$'); do
        grep -qF "$crate*" copyright || fail "the copyright file lacks $crate"
    done
    debflavor -C primula bundle --debs "$PWD/primula-$SUITE" --out "$PWD/bundle.tar.gz"
    [ "$(stat -c %s bundle.tar.gz)" -lt $((50 << 20)) ] || fail "the bundle is too large"
fi

#!/bin/bash
# The ABI guard on real pairs of releases from Debian's archive. The verdicts are model-labelled.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/abi/archive.sh
. tests/abi/archive.sh
need_apt build-essential libclang-dev jq
[ -n "${DEBFLAVOR-}" ] || cargo build --quiet --locked --package debflavor

# expect PAIR EXIT CONDITION [FLAG...]: the condition is jq's, and `breaks` lists the causes.
expect() {
    local name old new report status=0
    read -r name old new _ <<<"$1"
    # shellcheck disable=SC2086 # a pair is a list of words
    fetch_pair $1
    report=$("${DEBFLAVOR:-target/debug/debflavor}" abi diff --json "$ARCHIVE/$name"/{"$old","$new"} "${@:4}" \
        2>/dev/null) || status=$?
    [ "$status" = "$2" ] || fail "$name exits $status, not $2"
    jq -e "def breaks: [.changes[] | select(.verdict == \"break\")]; $3" <<<"$report" >/dev/null ||
        fail "$name: $3"
    echo "$name${4:+ ${*:4}}: $(jq -r .verdict <<<"$report")"
}

expect "${PAIRS[0]}" 1 'breaks | map([.name, .experimental]) == [["dnnl_brgemm_get_B_pack_type", true]]'
expect "${PAIRS[1]}" 1 'breaks[0] | .reaches == ["cpuinfo_isa"] and (.details[0] | test("74 bytes to 85"))'
expect "${PAIRS[2]}" 0 '.verdict == "same" and .ignored.leaked_symbols_removed == 69'
expect "${PAIRS[3]}" 0 '.verdict == "compatible" and .ignored.leaked_symbols_removed > 900' --public-header ze_api.h
expect "${PAIRS[3]}" 1 'breaks | any(.name | test("dditable"))'

# named OLD NEW EXIT CONDITION [FLAG...]: as `expect`, for two of PACKAGE/SUITE.
named() {
    local report status=0
    report=$("${DEBFLAVOR:-target/debug/debflavor}" -q abi diff --json "$1" "$2" "${@:5}") || status=$?
    [ "$status" = "$3" ] || fail "$1 exits $status, not $3"
    jq -e "def breaks: [.changes[] | select(.verdict == \"break\")]; $4" <<<"$report" >/dev/null || fail "$1: $4"
    echo "$1${5:+ ${*:5}}: $(jq -r .verdict <<<"$report")"
}

# One of its headers needs another package's.
named librocm-smi64-1/{trixie,sid} 1 '.unread == [] and breaks[0].certain'
expect "rocm trixie sid librocm-smi64-1 librocm-smi-dev" 1 '.unread == []'
named libm4ri-0.0.20200125/{bookworm,trixie} 1 'breaks | any(.subject == "library" and .certain)'
named libicns1/{bookworm,trixie} 1 '.importers | any(.imports | length > 0)' --rdeps
for name in libahp-xc1 libgdm1 libgloo0 libkpublictransport1 libticalcs2-13; do
    named "$name"/{bookworm,trixie} 1 true
done
for name in libkf5bluezqt6 libkf5codecs5 libkf5contacts5 libqt6nfc6 libsensors5; do
    named "$name"/{bookworm,trixie} 0 '.not_checked == []'
done

# A macro that fills a struct sets one more field.
expect "xxhash bookworm trixie libxxhash0 libxxhash-dev" 1 'breaks | map([.name, .certain]) == [["XXH3_INITSTATE", false]]'

# Libraries that kept their soname from bookworm to trixie, and with reason.
while read -r name packages; do
    expect "$name bookworm trixie $packages" 0 '.verdict != "break"'
done <<'EOF_PAIRS'
zlib zlib1g zlib1g-dev
zstd libzstd1 libzstd-dev
lz4 liblz4-1 liblz4-dev
expat libexpat1 libexpat1-dev
seccomp libseccomp2 libseccomp-dev
gmp libgmp10 libgmp-dev
gcrypt libgcrypt20 libgcrypt20-dev
aom libaom3 libaom-dev
clfft libclfft2 libclfft-dev
pugixml libpugixml1v5 libpugixml-dev
leveldb libleveldb1d libleveldb-dev
EOF_PAIRS

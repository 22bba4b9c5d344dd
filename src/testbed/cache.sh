#!/bin/sh
# The cache of prepared testbeds, in the folder $store, for testbed.sh. An entry appears by a rename,
# and is checked against its sum before each use, so neither a kill nor a second run can spoil one.
# shellcheck disable=SC2154 # testbed.sh sets $store, $root and $tarball

digest() {
    sha256sum | cut -c 1-32
}

checksum() {
    cksum | tr ' ' -
}

# keep NAME COMMAND...: keeps what the command prints. A full disk only costs the next run time.
keep() (
    name=$1
    shift
    new=$(mktemp "$store/new.XXXXXX") || return 0
    { "$@" >"$new" && mv "$new" "$store/$name.$(checksum <"$new")"; } || rm -f "$new"
)

# kept NAME: prints the path of that entry, if it is whole.
kept() {
    for entry in "$store/$1".*; do
        [ -f "$entry" ] && [ "$(checksum <"$entry")" = "${entry##*.}" ] && echo "$entry" && return
        rm -f "$entry"
    done
    return 1
}

# Lists go after a day, the rest a week after its last use, and all but the newest 4 GiB of files.
prune() {
    flock "$store" find "$store" -mindepth 1 -maxdepth 1 \
        \( -mtime +6 -o -mtime +0 \( -name 'lists-*' -o -name 'new.*' \) \) -exec rm -rf {} +
    find "$store" -maxdepth 1 -type f ! -name 'new.*' -printf '%T@ %s %f\n' | sort -rn |
        awk '(total += $2) > 4 * 2^30 { print $3 }' | (cd "$store" && xargs -r rm -f)
}

unpack() {
    tar --extract --numeric-owner --exclude='./dev/*' --directory "$1" <"$2"
}

# A record for each file under a folder. No write leaves the time of change as it was.
listing() (
    cd "$1" && find . -xdev -mindepth 1 \( -path ./dev -o -path ./proc -o -path ./sys -o -path ./var/cache/apt \
        -o -path ./var/cache/testbed \) -prune -o -printf '%C@ %s %y %p\0' | sort -z
)

# unpack_base FOLDER: has the tarball in FOLDER/tree, as it was unpacked.
unpack_base() (
    exec 9<"$store"
    flock 9 || return
    [ -f "$1/sum" ] && [ "$(listing "$1/tree" | checksum)" = "$(cat "$1/sum")" ] && touch "$1" && return
    rm -rf "$1" && mkdir -p "$1/tree" && unpack "$1/tree" "$tarball" && listing "$1/tree" | checksum >"$1/sum"
)

# changes BEFORE: a layer, which is a tarball of how the root differs from that listing of it.
changes() (
    cd "$root" && listing . >"$1.now" && cut -zd ' ' -f 3- "$1.now" | sort -z >"$1.paths" &&
        cut -zd ' ' -f 3- "$1" | sort -z | comm -z23 - "$1.paths" | cut -zc 3- >dev/removed &&
        comm -z13 "$1" "$1.now" | cut -zd ' ' -f 4- | sort -z |
        tar --create --numeric-owner --no-recursion ./dev/removed --null --files-from -
)

add_layer() {
    tar --extract --to-stdout --occurrence ./dev/removed <"$1" >"$root/dev/removed"
    xargs -0r chroot "$root" rm -rf -- <"$root/dev/removed"
    unpack "$root" "$1"
}

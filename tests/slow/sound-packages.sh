#!/bin/bash
# `check` raises no error on Debian's own library packages.
#   tests/slow/sound-packages.sh [DEV-PACKAGE...]

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt binutils cmake g++ libclang-dev make pkgconf
cargo build --quiet --package debflavor
binary=${CARGO_TARGET_DIR:-$ROOT/target}/debug/debflavor

# Prints a package, and all that it depends on in its own version.
family() {
    local record version sibling
    echo "$1"
    record=$(apt-cache show --no-all-versions "$1")
    version=$(sed -n 's/^Version: //p' <<<"$record")
    for sibling in $(sed -n 's/^Depends: //p' <<<"$record" | tr ',' '\n' | grep -F "(= $version)" | awk '{ print $1 }'); do
        [[ " ${*:2} " == *" $sibling "* ]] || family "$sibling" "$@"
    done
}

# shellcheck disable=SC2046 # one word for each package
[ $# -gt 0 ] || set -- $(grep -v '^#' tests/hosts/sound-packages.txt)
failed=0
for name; do
    folder=$CACHE/sound/$name
    if [ ! -d "$folder" ]; then
        mkdir -p "$folder.new"
        family "$name" | sort -u | (cd "$folder.new" && xargs apt-get -qq -o APT::Sandbox::User="$(id -un)" download)
        mv "$folder.new" "$folder"
    fi
    "$binary" -C "$folder" --quiet check --no-lintian . >"$folder/report" 2>&1 || {
        cat "$folder/report"
        failed=$((failed + 1))
    }
    echo "$name: $(grep '^Audited' "$folder/report")"
done
echo "$(($# - failed)) passed, $failed failed"
[ "$failed" = 0 ]

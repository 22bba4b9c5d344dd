#!/bin/bash
# `check` raises no error on Debian's own library packages, but for the faults that they are known to have.
#   tests/slow/sound-packages.sh [PATTERN]

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt binutils cmake g++ libclang-dev make pkgconf
cargo build --quiet --package debflavor
binary=${CARGO_TARGET_DIR:-$ROOT/target}/debug/debflavor
mapfile -t families < <(grep -v '^#' tests/hosts/sound-packages.txt | grep -E -- "${1-}")

mkdir -p "$CACHE/sound"
cd "$CACHE/sound"
# shellcheck disable=SC2048,SC2086 # one word for each package
for name in ${families[*]%% :*}; do
    compgen -G "${name}_*.deb" >/dev/null || echo "$name"
done | xargs -r apt-get -qq -o APT::Sandbox::User="$(id -un)" download

failed=0
for family in "${families[@]}"; do
    report=${family%% *}.report debs=() expected=${family#"${family%% :*}"}
    for name in ${family%% :*}; do debs+=("$name"_*.deb); done
    "$binary" --quiet check --no-lintian "${debs[@]}" >"$report" 2>&1 || true
    errors=$(sed -n 's/^error: \([a-z-]*\): .*/\1/p' "$report" | sort -u | xargs)
    if [ "$errors" != "${expected# : }" ] || ! grep -q '^Audited' "$report"; then
        cat "$report"
        echo "UNEXPECTED: ${family%% *} has the errors '$errors'"
        failed=$((failed + 1))
    fi
    echo "${family%% *}: $(grep '^Audited' "$report")"
done
echo "$((${#families[@]} - failed)) passed, $failed failed"
[ "$failed" = 0 ]

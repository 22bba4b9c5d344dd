# shellcheck shell=bash
# For scripts that run in a throwaway root, in a folder that holds debs/.

set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
# shellcheck disable=SC2034 # the scripts use it
TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
DEBS=$PWD/debs
cd "$(mktemp -d)"

apt_get() {
    apt-get -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@" >/dev/null
}

# Installs our packages, with what they depend on.
get() {
    local package files=()
    for package; do files+=("$DEBS/${package}_"*.deb); done
    apt_get install "${files[@]}"
}

# example FLAVOR NAME ARGUMENT...: builds an installed example, and runs it.
example() {
    make -sf /usr/share/libprimula-examples/Makefile FLAVOR="$1" "$2"
    "$1/$2" "${@:3}"
}

# shellcheck shell=bash
# Shared by the scripts in suites/ and slow/. Sourcing it enters the checkout.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/debflavor-tests
mkdir -p "$CACHE"
cd "$ROOT"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_apt() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    (
        flock 9
        as_root apt-get update -qq || echo "apt-get update failed in part; trying the lists at hand" >&2
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends \
            -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null
    ) 9>"$CACHE/apt.lock"
}

# fetch_root FOLDER SUITE OPTION...: mmdebstrap, tried again if a download fails.
fetch_root() {
    local attempt
    need_apt mmdebstrap debian-archive-keyring
    for attempt in 1 2 3; do
        as_root rm -rf --one-file-system "$1"
        as_root mmdebstrap --quiet "${@:3}" "$2" "$1" "$(debian_mirror Debian)" && return
        echo "Attempt $attempt at a root of $2 failed" >&2
    done
    return 1
}

# debian_mirror [LABEL]: prints the Debian mirror that this host's apt uses.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands the field
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: ${1:-Debian}" | sed -n 1p
}

need_primula_tools() {
    need_apt g++ make cmake libtbb-dev libclang-dev clang-15 llvm-spirv-15 ocl-icd-opencl-dev libze-dev
}

# Runs `cargo COMMAND` on primula with every feature. Suites share this, so that it compiles once.
primula_cargo() {
    need_primula_tools
    cargo "$1" --locked -p primula --profile checked --all-features "${@:2}"
}

# Builds CBLAS with the features of primula_cargo, so that primula is not compiled again, and prints its path.
build_cblas() {
    cargo rustc --locked -p primula-cblas --profile checked --crate-type cdylib \
        --features tbb,primula/default,primula/opencl,primula/level-zero,primula/ukernel >&2 &&
        echo "${CARGO_TARGET_DIR:-target}/checked/libprimula_cblas.so"
}

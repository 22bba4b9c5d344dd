# shellcheck shell=sh
# Shared by the tests beside it. Each ends with `finish`.
set -eu

cd "${AUTOPKGTEST_TMP:-$(mktemp -d)}"
passed=0 failed=0 skipped=''

# links SONAME MODULE COMPILER...: a program links the library through pkg-config, and starts.
links() {
    soname=$1 module=$2
    shift 2
    echo 'int main(void) { return 0; }' >link.c
    # shellcheck disable=SC2046 # pkg-config prints several words
    if ! "$@" -o link link.c -Wl,--no-as-needed $(pkg-config --cflags --libs "$module") || ! ./link; then
        fail "no program links $module and starts"
    elif ! readelf -d link | grep -qF "[$soname]"; then
        fail "pkg-config's $module does not link $soname"
    else
        passed=$((passed + 1))
    fi
}

fail() {
    echo "FAIL: $1"
    failed=$((failed + 1))
}

finish() {
    [ "$failed" = 0 ] || exit 1
    if [ "$passed" = 0 ]; then
        echo "SKIP: $skipped"
        exit 77
    fi
}

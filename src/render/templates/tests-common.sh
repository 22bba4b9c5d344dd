# shellcheck shell=sh
# Shared by the tests beside it.
set -eu

cd "${AUTOPKGTEST_TMP:-$(mktemp -d)}"
# `debflavor test --cpu-baseline` has programs start on an emulated processor.
emulator=${DEBFLAVOR_EMULATOR:-}
name_cpu() { [ -z "$emulator" ] || echo "CPU: $QEMU_CPU"; }

# links SONAME MODULE COMPILER...: a program links the library through pkg-config, and starts. MODULE may be a flag.
links() {
    soname=$1 module=$2
    shift 2
    name_cpu
    echo 'int main(void) { return 0; }' >link.c
    case $module in -*) flags=$module ;; *) flags=$(pkg-config --cflags --libs "$module") || true ;; esac
    # shellcheck disable=SC2086 # several words
    if ! "$@" -o link link.c -Wl,--no-as-needed $flags || ! ${emulator:+"$emulator"} ./link; then
        echo "FAIL: no program links $module and starts" && exit 1
    elif ! readelf -d link | grep -qF "[$soname]"; then
        echo "FAIL: pkg-config's $module does not link $soname" && exit 1
    fi
}

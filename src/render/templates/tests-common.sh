# shellcheck shell=sh
# Shared by the tests beside it. Each sets FLAVOR and EXAMPLES, and ends with `finish`.
set -eu

TESTS=$(cd "$(dirname "$0")" && pwd)
cd "${AUTOPKGTEST_TMP:-$(mktemp -d)}"
passed=0 failed=0 skipped='' witness='' backend_vendor='' example_vendor=''
software='@SOFTWARE@'

# require_gpu COMMAND...: skips the test unless the probe finds a GPU.
require_gpu() {
    status=0
    answer=$("$@" 2>&1) || status=$?
    if [ "$1" = ./gpu-probe ] && [ "$status" != 0 ] && [ "$status" != 77 ]; then
        echo "FAIL: the GPU probe ended with status $status: $answer"
        exit 1
    elif [ "$status" != 0 ]; then
        echo "SKIP: ${answer:-$1 finds no GPU}"
        exit 77
    elif [ -n "$answer" ] && ! printf '%s\n' "$answer" | grep -qviE "$software|^ *\$"; then
        echo "SKIP: only a software device: $answer"
        exit 77
    fi
    printf '%s\n' "$answer" | sed 's/^/The probe finds: /'
}

# watch VENDOR API...: from here on, an example must run a kernel on a GPU, under one of these APIs.
watch() {
    backend_vendor=$1
    shift
    apis=$*
    { echo '#include "gpu-witness.c"' && printf '#include "gpu-witness-%s.c"\n' "$@"; } >witness.c
    cc -O2 -shared -fPIC -Wl,-Bsymbolic -I"$TESTS" -o witness.so witness.c -ldl
    witness=$PWD/witness.so
}

build_probe() {
    cc -o gpu-probe "$TESTS/gpu-probe.c" -ldl
}

# has_vendor NAME API VENDOR: whether the next example, which needs this vendor's GPU, can run.
has_vendor() {
    [ -x gpu-probe ] || build_probe
    answer=$(./gpu-probe "$2" "$3") && example_vendor=$3 && return
    echo "$1 is left out: $answer"
    skipped=$answer
    return 1
}

# example NAME EXPECTED ARGUMENT...: it passes if it builds, exits 0 and prints the expected text.
example() {
    name=$1 expected=$2 vendor=${example_vendor:-$backend_vendor} example_vendor='' status=0
    shift 2
    echo "== $name $*"
    if ! make -f "$EXAMPLES/Makefile" FLAVOR="$FLAVOR" "$name"; then
        fail "$name does not build"
        return
    fi
    : >seen
    (
        if [ -n "$witness" ]; then
            export GPU_WITNESS="$PWD/seen" GPU_WITNESS_VENDOR="$vendor" LD_PRELOAD="$witness${LD_PRELOAD:+:$LD_PRELOAD}"
        fi
        cd "$FLAVOR" && exec "./$name" "$@"
    ) >output 2>&1 || status=$?
    if [ "$status" != 0 ]; then
        fail "$name ended with status $status"
    elif [ -n "$expected" ] && ! grep -qF -e "$expected" output; then
        fail "$name exited 0, but did not print \"$expected\""
    elif [ -n "$witness" ] && ! sort -u seen | grep '^GPU: '; then
        others=$(sed -n 's/^OTHER: //p' seen | sort -u | paste -sd ' ')
        fail "$name ran no kernel on a GPU under $(echo "$apis" | sed 's/ / or /g')${others:+, only on $others}"
    else
        passed=$((passed + 1))
    fi
    # An example does not speak for the test.
    grep -a '' output | sed -E 's/^(GPU|SKIP|FAIL):/ &/'
}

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

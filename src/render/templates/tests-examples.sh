# shellcheck shell=sh disable=SC2154
# A test that runs examples sets FLAVOR and EXAMPLES, and ends with `finish`.
passed=0 failed=0 skipped='' witness='' backend_vendor='' example_vendor=''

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
    elif [ -n "$witness" ] && ! sort -u seen | grep "$proof"; then
        others=$(sed -n 's/^OTHER: //p' seen | sort -u | paste -sd ' ')
        fail "$name ran no kernel on $device under $(echo "$apis" | sed 's/ / or /g')${others:+, only on $others}"
    else
        passed=$((passed + 1))
    fi
    # An example does not speak for the test.
    grep -a '' output | sed -E 's/^(GPU|SKIP|FAIL):/ &/'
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

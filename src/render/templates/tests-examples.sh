# shellcheck shell=sh disable=SC2154
# A test that runs examples sets FLAVOR and EXAMPLES, one that runs programs PROGRAMS and DATA. It ends with `finish`.
passed=0 failed=0 skipped='' witness='' backend_vendor='' example_vendor='' plugins=''

# example NAME EXPECTED ARGUMENT...: it passes if it builds, exits 0 and prints the expected text.
example() {
    if make -f "$EXAMPLES/Makefile" FLAVOR="$FLAVOR" "$1"; then
        run "$FLAVOR" . "$@"
    else
        fail "$1 does not build"
        example_vendor=''
    fi
}

# program NAME EXPECTED ARGUMENT...: the same for one that the package's build made.
program() {
    mkdir -p data.d
    [ ! -d "$DATA" ] || cp -RL "$DATA/." data.d
    run data.d "$PROGRAMS" "$@"
}

# run FOLDER HOME NAME EXPECTED ARGUMENT...: runs HOME/NAME in FOLDER, and judges it.
run() {
    folder=$1 home=$2 name=$3 expected=$4 vendor=${example_vendor:-$backend_vendor} example_vendor='' status=0
    shift 4
    echo "== $name $*"
    name_cpu
    # Many a core also looks for its plugins in the current folder.
    [ -z "$plugins" ] || ln -sft "$folder" "$plugins"/*
    : >seen
    (
        if [ -n "$witness" ]; then
            export GPU_WITNESS="$PWD/seen" GPU_WITNESS_VENDOR="$vendor" LD_PRELOAD="$witness${LD_PRELOAD:+:$LD_PRELOAD}"
        fi
        cd "$folder" && exec ${emulator:+"$emulator"} "$home/$name" "$@"
    ) >output 2>&1 || status=$?
    if [ "$status" != 0 ]; then
        cause=$({ grep -aiE 'error|fail|fatal|assert|cannot' output || grep -a . output | tail -n 1; } | head -n 1 |
            sed 's/\x1b\[[0-9;]*m//g' | tr -cd ' -~' | cut -c -200)
        fail "$name ended with status $status${cause:+: $cause}"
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

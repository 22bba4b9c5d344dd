# shellcheck shell=bash
# Shared by the suites of primula's CPU primitives. Source it after tests/lib.sh.

# shellcheck source=tests/runtime/filters.sh
. tests/runtime/filters.sh

# shellcheck disable=SC2034 # the suites use it
ISAS=(avx512_bf16 avx512_vnni avx512 avx2 portable)
need_apt jq
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# Runs a Cargo command that builds the test `cpu`, and prints the program's path.
test_program() {
    "$@" --test cpu --no-run --message-format json-render-diagnostics |
        jq -r 'select(.target.name == "cpu").executable'
}

# Runs a test program on the large problems, and writes the hashes of its results to a file.
digests() {
    local file=$1
    shift
    PRIMULA_TEST_DIGESTS=$WORK/$file only large:: "$@" --quiet
    [ -s "$WORK/$file" ] || fail "there are no hashes"
}

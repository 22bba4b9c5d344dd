# shellcheck shell=bash
# Runs the programs of tests/fixtures/gpu as generated tests would. Call `generate_tests` first.

FIXTURES=$(cd "$(dirname "${BASH_SOURCE[0]}")/../fixtures/gpu" && pwd)

# witnessed STATUS PATTERN API EXAMPLE MODE [VENDOR]: the test ends so, and prints a line that matches.
witnessed() {
    local scratch output status=0
    scratch=$(mktemp -d)
    # shellcheck disable=SC2016 # the inner shell expands them
    output=$(AUTOPKGTEST_TMP=$scratch FLAVOR=built EXAMPLES=$FIXTURES sh -c \
        '. "${0%/*}/common.sh"; watch "${4-}" "$1"; example "$2" Done "$3"; finish' "$TESTS_FOLDER/test" "${@:3}" 2>&1) || status=$?
    rm -rf "$scratch"
    if [ $status != "$1" ] || ! grep -qE -- "$2" <<<"$output" || grep '^GPU: by its own word' <<<"$output"; then
        echo "FAILED: ${*:3} exits $status, and says:"$'\n'"$output" >&2
        return 1
    fi
    echo "${*:3}: exit $status, $(grep -E -- "$2" <<<"$output" | sed 's/^FAIL: //')"
}

# only_kernels_count GPU: under OpenCL, on a host with a GPU of that name.
only_kernels_count() {
    local example mode
    for example in opencl opencl-at-run-time; do
        for mode in kernel child; do witnessed 0 "^GPU: $1" opencl $example $mode; done
        for mode in list copy refused; do witnessed 1 '^FAIL: .* ran no kernel on a GPU under opencl$' opencl $example $mode; done
    done
}

# generate_tests DEBFLAVOR FOLDER: a project there with a back end of its own, whose witness knows every API.
generate_tests() {
    cp -R "$FIXTURES/../greet/." "$2"
    printf '\n[backend.own]\nprobe-command = ["printenv", "MOCK_GPU"]\n' >>"$2/debian/profiles/project.toml"
    echo 'provides = ["own"]' >>"$2/debian/profiles/loud.toml"
    DEBFULLNAME="Test Maintainer" DEBEMAIL=maintainer@example.org "$1" -C "$2" generate >/dev/null
    TESTS_FOLDER=$2/debian/tests
}

# shellcheck shell=bash
# Picks Rust tests by name. Left to itself, a filter that matches nothing would pass.

# require_tests 'FILTER...' COMMAND... fails unless each filter, or none, leaves COMMAND a test to run.
require_tests() {
    local filters filter listed ignored
    read -ra filters <<<"$1"
    shift
    for filter in "${filters[@]:-}"; do
        listed=$("$@" --list "$filter") || return
        ignored=
        [[ " $* " = *" --ignored "* ]] || ignored=$("$@" --list --ignored "$filter") || return
        if [ "$(grep -c ': test$' <<<"$listed")" -le "$(grep -c ': test$' <<<"$ignored")" ]; then
            echo "FAILED: the filter '$filter' leaves no test to run: $*" >&2
            return 1
        fi
    done
}

# only 'FILTER...' COMMAND... runs the tests that match.
only() {
    local filters
    read -ra filters <<<"$1"
    require_tests "$@" && "${@:2}" "${filters[@]}"
}

# shellcheck shell=bash
# Fetches releases from Debian's archive, with an apt state of its own. Source it after tests/lib.sh.

ARCHIVE=$CACHE/archive

suite_apt() {
    local suite=$1 state=$ARCHIVE/apt/$1
    shift
    apt-get -qq -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/$suite.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "$@"
}

# fetch_release NAME SUITE PACKAGE...: the packages' .debs, in $ARCHIVE/NAME/SUITE.
fetch_release() {
    local folder=$ARCHIVE/$1/$2 suite=$2 state=$ARCHIVE/apt/$2
    shift 2
    [ -d "$folder" ] && return
    mkdir -p "$state/lists/partial" "$folder.new"
    echo "deb [check-valid-until=no] $(debian_mirror) $suite main" >"$state/$suite.list"
    suite_apt "$suite" update
    (cd "$folder.new" && suite_apt "$suite" download "$@")
    mv "$folder.new" "$folder"
}

# The pairs that the benchmark times: NAME OLD-SUITE NEW-SUITE PACKAGE...
# shellcheck disable=SC2034 # for the scripts that source this
PAIRS=(
    "dnnl trixie sid libdnnl3.6 libdnnl-dev"
    "cpuinfo bookworm trixie libcpuinfo0 libcpuinfo-dev"
    "clblast bookworm trixie libclblast1 libclblast-dev"
    "ze trixie sid libze1 libze-dev"
)

fetch_pair() {
    fetch_release "$1" "$2" "${@:4}"
    fetch_release "$1" "$3" "${@:4}"
}
